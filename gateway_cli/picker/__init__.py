"""The full-screen picker: find a session as you type, and choose what to do with it."""
