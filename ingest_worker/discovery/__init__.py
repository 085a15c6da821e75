"""Finds the agents' files that are new or have changed."""
