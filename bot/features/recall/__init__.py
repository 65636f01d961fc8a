"""Looking back: searching and reading what has been said, for people and for the agent."""
