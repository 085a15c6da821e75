"""Turns sessions into plans of files that an agent can resume."""
