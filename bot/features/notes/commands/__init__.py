"""The commands, buttons and forms with which people read and change the note."""
