"""Bringing each platform to the state that the database wants, exactly once."""
