"""The settings that a conversation can choose in chat."""
