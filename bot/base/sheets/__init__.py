"""Reads and writes spreadsheets. All of it is to be called through `sandbox.run`."""
