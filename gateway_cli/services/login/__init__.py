"""Keeps the worker running from login."""
