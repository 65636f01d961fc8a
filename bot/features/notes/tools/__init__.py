"""The tools with which the agent reads and changes the note."""
