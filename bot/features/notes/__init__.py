"""The shared note: one document that an agent and its people edit together."""
