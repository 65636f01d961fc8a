"""Slack, Discord and the terminal behind one protocol. Knows nothing of agents or runs."""
