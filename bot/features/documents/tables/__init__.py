"""Lets the agent compute over spreadsheets with SQL, and chart the result."""
