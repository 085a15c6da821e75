"""Finds the events and sessions that match a search."""
