"""One private page of what the agent is doing, and of what waits for the person who looks."""
