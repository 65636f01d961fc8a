"""Stores what the platforms report. Each event is committed before it is acknowledged."""
