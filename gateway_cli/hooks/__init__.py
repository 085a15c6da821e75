"""What runs when an agent fires a hook."""
