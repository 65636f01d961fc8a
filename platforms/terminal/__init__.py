"""Chat in a terminal or through a pipe: one person, one channel."""
