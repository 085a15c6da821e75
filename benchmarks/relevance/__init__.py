"""How well search finds the session that answers a query.

The sessions are model-written, the labels model-labelled.
"""
