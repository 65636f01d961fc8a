"""Roost's MCP client, as the official conformance suite drives it: `make conformance`."""
