"""What the bot may rely on from any chat platform, through its real SDK."""
