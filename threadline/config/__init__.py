"""The settings and the data directory."""
