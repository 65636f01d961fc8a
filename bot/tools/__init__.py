"""What an agent can ask of Roost."""
