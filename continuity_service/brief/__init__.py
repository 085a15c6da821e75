"""The stand-up: what happened in a period."""
