"""Tests against the real agents, run by `make test-live`. See docs/architecture.md."""
