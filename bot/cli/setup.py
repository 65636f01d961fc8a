"""`roost init`, `roost doctor` and `roost manifest`. Each imports what it needs when it runs."""

import asyncio
import json
import logging
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.base.redaction import Redactor
from bot.base.wording import counted
from bot.cli.shared import ConfigPath, configured, fail
from bot.config import Config, ConfigError
from bot.config.files import find_config
from platforms.errors import Misconfigured, PlatformError


def _flag(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, show_default=False)


_NAMES = "Repeatable. A name may start with slack: or discord:."
_SECRETS = "Secrets (safer in the environment, which is read too)"
_SERVERS = "Other servers"
Text = str | None
Names = list[str] | None


def init(
    name: Annotated[Text, _flag("Agent", "What it is called.")] = None,
    purpose: Annotated[Text, _flag("Agent", "What it is for.")] = None,
    platform: Annotated[Names, _flag("Agent", "slack, discord, both or terminal.")] = None,
    channel: Annotated[Names, _flag("Agent", f"A channel of its own. {_NAMES}")] = None,
    busy_channel: Annotated[Names, _flag("Agent", "One where it answers only mentions.")] = None,
    owner: Annotated[Names, _flag("Agent", "A person, or a Discord role.")] = None,
    runtime: Annotated[Text, _flag("Model", "api, codex, claude, opencode or demo.")] = None,
    provider: Annotated[Text, _flag("Model", "openai, anthropic or openai-compatible.")] = None,
    base_url: Annotated[Text, _flag("Model", "The model server's address.")] = None,
    model: Annotated[Text, _flag("Model", "The model's name.")] = None,
    slack_bot_token: Annotated[Text, _flag(_SECRETS, "SLACK_BOT_TOKEN")] = None,
    slack_app_token: Annotated[Text, _flag(_SECRETS, "SLACK_APP_TOKEN")] = None,
    slack_signing_secret: Annotated[Text, _flag(_SECRETS, "SLACK_SIGNING_SECRET")] = None,
    discord_token: Annotated[Text, _flag(_SECRETS, "DISCORD_TOKEN")] = None,
    api_key: Annotated[Text, _flag(_SECRETS, "OPENAI_API_KEY or ANTHROPIC_API_KEY")] = None,
    slack_api_url: Annotated[Text, _flag(_SERVERS, "Slack's Web API.")] = None,
    discord_api_url: Annotated[Text, _flag(_SERVERS, "Discord's REST API.")] = None,
    discord_gateway_url: Annotated[Text, _flag(_SERVERS, "Discord's gateway.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing: take defaults.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Change an existing config.")] = False,
    config: ConfigPath = None,
) -> None:
    """Set up an agent: answer a few questions, and get a config.toml and a .env."""
    from bot.admin.setup import init as setup
    from bot.admin.setup.draft import Draft
    from bot.admin.setup.interview import Flags
    from bot.admin.setup.questions import Questions, Unanswered

    flags = Flags(
        name=name,
        purpose=purpose,
        platforms=platform or (),
        channels=channel or (),
        busy_channels=busy_channel or (),
        owners=owner or (),
        runtime=runtime,
        provider=provider,
        base_url=base_url,
        model=model,
        secrets={
            "--slack-bot-token": slack_bot_token,
            "--slack-app-token": slack_app_token,
            "--slack-signing-secret": slack_signing_secret,
            "--discord-token": discord_token,
            "--api-key": api_key,
        },
    )
    addresses = {
        ("slack", "api_url"): slack_api_url,
        ("discord", "api_url"): discord_api_url,
        ("discord", "gateway_url"): discord_gateway_url,
    }
    _leave_logs_out()
    path = find_config(config, os.environ) or Path.cwd() / "config.toml"
    try:
        draft = Draft(path, os.environ)
        for keys, url in addresses.items():
            if url:
                draft.set(*keys, to=url)
        answered = setup.init(flags, Questions(interactive=not yes), draft, force=force)
    except (Unanswered, ConfigError, Misconfigured) as error:
        fail(error, 2)
    except PlatformError as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename or path} cannot be written: {error.strerror}. Try --config PATH.")
    if not answered:
        fail("The model did not answer. Mend that first; `roost doctor` asks it again.")


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Also post in each home channel, then clean up.")
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Check the config, data, chat apps and model, and say how to fix what is wrong."""
    with configured(config) as loaded:
        _leave_logs_out()
        failures = asyncio.run(_examine(loaded, live))
    if failures:
        fail(f"\nFound {counted(failures, 'problem')}.")
    typer.echo("\nFound no problems.")


def _leave_logs_out() -> None:
    """What they would warn of is a finding too."""
    logging.getLogger().setLevel(logging.ERROR)


async def _examine(config: Config, live: bool) -> int:
    from bot.admin.setup import report
    from bot.admin.setup.doctor import examine

    failures, redact = 0, Redactor(config.secrets)
    async for finding in examine(config, live=live):
        report.show([finding], redact)
        failures += not finding.ok
    return failures


def manifest(
    name: Annotated[Text, typer.Option(help="Default: the agent's, if there is only one.")] = None,
    request_url: Annotated[
        Text, typer.Option(help="https://HOST/slack/events, in place of Socket Mode.")
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Print the Slack app's manifest, as JSON."""
    from bot.admin.setup.services import slack_manifest

    with configured(config, need_tokens=False) as loaded:
        first, *others = loaded.agents.values()
    needs_url = request_url is not None or loaded.slack.transport == "http"
    if needs_url and not (request_url or "").startswith("https://"):
        fail("Give Roost's public address: --request-url https://HOST/slack/events", 2)
    name = (name or "").strip() or ("Roost" if others else first.name)
    typer.echo(json.dumps(slack_manifest(loaded, name, request_url), indent=2))
