"""The list of commands, and help on each."""
