"""Reading back what was said before an agent came."""
