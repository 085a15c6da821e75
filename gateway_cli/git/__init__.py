"""Asks git about a work tree, without changing it."""
