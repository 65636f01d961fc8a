"""Adding and removing an agent's channels from chat."""
