"""Carries out the plans that port, prune and restore sessions."""
