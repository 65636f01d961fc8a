"""The command that applies a changed config."""
