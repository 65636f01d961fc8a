"""The least that a Slack bot can do: ask the model and post its answer. It stores nothing."""

import asyncio
import os

import aiohttp
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def main():
    env = os.environ
    async with aiohttp.ClientSession() as http:
        client = AsyncWebClient(env["SLACK_BOT_TOKEN"], env["SLACK_API_URL"])
        app = AsyncApp(client=client)

        @app.event("message")
        async def answer(event, say):
            async with http.post(
                f"{env['MODEL_URL']}/chat/completions",
                headers={"Authorization": f"Bearer {env['OPENAI_API_KEY']}"},
                json={
                    "model": "test-model",
                    "messages": [{"role": "user", "content": event["text"]}],
                },
            ) as response:
                [choice] = (await response.json())["choices"]
            await say(choice["message"]["content"], thread_ts=event.get("thread_ts"))

        await AsyncSocketModeHandler(app, env["SLACK_APP_TOKEN"]).start_async()


if __name__ == "__main__":
    asyncio.run(main())
