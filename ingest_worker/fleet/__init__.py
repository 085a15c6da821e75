"""Ingest across machines: `receiver` is the archive's end, and the rest runs where
the agents do.
"""
