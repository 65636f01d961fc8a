"""Reading back what was said before an agent came, and checking what a DM may read."""
