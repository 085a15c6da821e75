"""Changes the settings file."""
