"""The MCP shim."""
