"""Ways to put an entry in a file and take it out again.

They change text, and never touch the disk.
"""
