"""What threadline can do, as typed functions: arguments in, and a reply out.

The CLI, MCP, hooks and the viewer call these and only render the result. Nothing here prints or
knows typer. An error names an argument as `--name`, which MCP respells for its tools.
"""
