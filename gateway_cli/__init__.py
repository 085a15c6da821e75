"""The `threadline` command. Its flags and JSON are public; its Python modules are internal."""
