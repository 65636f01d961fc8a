"""An agent's MCP servers, offered to every runtime as tools of Roost's."""
