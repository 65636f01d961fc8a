"""A short introduction in each new home channel."""
