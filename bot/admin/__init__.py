"""What an operator does beside the bot: setting it up and looking after its data."""
