"""Threads: which sessions are one piece of work, with its checkpoints and its lease."""
