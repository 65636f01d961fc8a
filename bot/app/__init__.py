"""Wiring: opens the database, builds a Roost from its config and keeps it running."""
