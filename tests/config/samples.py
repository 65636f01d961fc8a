"""Values that the config tests share."""

TOKENS = {
    "SLACK_BOT_TOKEN": "xoxb-1111-bot",
    "SLACK_APP_TOKEN": "xapp-1-2222-app",
    "DISCORD_TOKEN": "discord.3333.token",
    "OPENAI_API_KEY": "openai-4444-key",
}
