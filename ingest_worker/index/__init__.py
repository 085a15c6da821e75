"""Keeps the search index and the vectors level with history.db."""
