"""Turns a voice clip into the text of its message."""
