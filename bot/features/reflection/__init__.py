"""The agent looks back over its home conversations, and learns from them."""
