"""The product: agents, their conversations and their runs."""
