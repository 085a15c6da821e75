"""The one engine behind handoff, continue, switch and merge.

It is deterministic, and uses no model.
"""
