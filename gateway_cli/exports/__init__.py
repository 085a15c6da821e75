"""Writes sessions in the formats that other tools read."""
