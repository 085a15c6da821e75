"""What was done to files, and why."""
