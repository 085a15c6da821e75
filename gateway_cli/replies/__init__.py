"""The forms of a reply that every front end shares: its JSON, and the words for its values."""
