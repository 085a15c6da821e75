"""Answers questions about history from the store and the index. Internal."""
