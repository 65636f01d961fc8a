"""The queue, cards, the prompt, and every change of a run's state."""
