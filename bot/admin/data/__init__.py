"""Backing up, restoring, exporting and purging what Roost has stored."""
