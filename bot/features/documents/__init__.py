"""Reads attached documents, lets the agent page through files, and hands files back."""
