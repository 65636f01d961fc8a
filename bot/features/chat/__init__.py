"""The commands, buttons and tools that every conversation has."""
