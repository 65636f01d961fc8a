"""The loop that claims queued runs and executes them."""
