"""Automations: prompts that run at set times."""
