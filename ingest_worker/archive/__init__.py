"""Writes history.db. Nothing else does."""
