"""Packs: what earlier sessions know about a new task."""
