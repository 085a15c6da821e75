"""Finds damage, and writes nothing. The search service reports it, and the worker repairs it."""
