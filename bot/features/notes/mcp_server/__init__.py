"""The note, its to-dos and search for editors, as an MCP server at `/mcp`."""
