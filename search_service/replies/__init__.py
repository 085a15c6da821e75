"""Turns stored rows into replies, with secrets masked."""
