"""Tells the agent where it is, what it can read from there, and how people control Roost."""
