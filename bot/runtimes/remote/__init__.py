"""A runtime on a connected machine, and the link that reaches it."""
