"""The per-agent queue, and a run from its claim to its ending."""
