"""Keeps the search index of documents current: `knowledge` folders, and attachments."""
