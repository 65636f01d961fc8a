"""Reminders: a text that Roost posts at a set time, with no model, notifying those named."""
