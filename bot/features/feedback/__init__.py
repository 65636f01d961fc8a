"""What people think of the agent's answers, in figures and in their own words."""
