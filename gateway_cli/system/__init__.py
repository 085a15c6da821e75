"""Programs, folders and shells on this machine."""
