"""What executes a turn: a model API, a coding agent or the demo guide."""
