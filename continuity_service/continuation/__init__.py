"""Chooses the work that goes on, and plans how the next agent gets it."""
