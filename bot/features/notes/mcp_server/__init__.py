"""The note, its to-dos and search for MCP clients, as an MCP server at `/mcp`."""
