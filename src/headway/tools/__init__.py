"""Scripts, functions and MCP servers that agents can call."""
