"""history.db: its format and how to read it. Only the ingest worker writes it."""
