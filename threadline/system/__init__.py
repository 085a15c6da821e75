"""Clocks, logs, folders, git's files and shell lines."""
