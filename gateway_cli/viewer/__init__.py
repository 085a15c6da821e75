"""The web viewer, and the HTML files that are made from its templates."""
