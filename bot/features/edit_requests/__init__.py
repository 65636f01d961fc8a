"""Cards by which an editor approves a change that someone else asked for."""
