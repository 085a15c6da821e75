"""Starts the services, finds them and connects to them."""
