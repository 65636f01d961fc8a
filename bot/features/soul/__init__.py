"""The agent's soul and memory."""
