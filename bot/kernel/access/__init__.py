"""Who sees what, who may do what, and finding people and channels by name."""
