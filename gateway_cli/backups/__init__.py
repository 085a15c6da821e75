"""Copies a data directory, and puts a copy back. The services' own checks judge every copy."""
