"""Reads the agents' files into the store and the index. Internal."""
