"""The command line: it reads options, calls an operation and prints the reply."""
