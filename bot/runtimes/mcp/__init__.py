"""A client for the MCP servers that an agent is configured with."""
