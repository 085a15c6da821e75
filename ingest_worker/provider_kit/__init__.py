"""What providers are built from. `ingest_worker.provider_api` is its public face."""
