"""The files of a repository's brain, in the data directory or in the repository."""
