"""Threads, leases, checkpoints, handoffs and the brain.

It reads history through the search service. Internal.
"""
