"""Ranks sessions for a question whose words no one event holds."""
