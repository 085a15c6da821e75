"""Measures handoffs on anyone's archive, without labels."""
