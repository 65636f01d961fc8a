"""Reads attached PDFs, Office files and HEIC photos, and lets the agent page through files."""
