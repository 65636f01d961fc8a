"""`roost init`, `roost doctor` and `roost manifest`. Each imports what it needs when it runs."""

import asyncio
import json
import logging
import os
from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from bot.app import wiring
from bot.base.redaction import Redactor
from bot.base.wording import counted
from bot.cli.shared import ConfigPath, configured, fail
from bot.config import Config, ConfigError
from bot.config.files import find_config
from bot.config.models import Provider
from platforms.errors import Misconfigured, PlatformError
from platforms.registry import LOCAL, example_person, service_secrets, services


def _flag(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, show_default=False)


_NAMES = f"Repeatable. A name may start with its platform, as IDs do: {example_person()}."
_SECRETS = "Secrets (safer in the environment, which is read too)"
_SERVERS = "Other servers"
Text = str | None
Names = list[str] | None


def _with_service_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each secret and address of each service, in place of its `**`."""
    flags = {variable.lower(): _flag(_SECRETS, variable) for variable in service_secrets()}
    for name, spec in services().items():
        flags |= {f"{name}_{key}": _flag(_SERVERS, help) for key, help in spec.addresses.items()}
    signature = Signature.from_callable(command)
    *parameters, _ = signature.parameters.values()
    for name, flag in flags.items():
        annotation = Annotated[Text, flag]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


@_with_service_flags
def init(
    name: Annotated[Text, _flag("Agent", "What it is called.")] = None,
    purpose: Annotated[Text, _flag("Agent", "What it is for.")] = None,
    platform: Annotated[
        Names, _flag("Agent", f"{', '.join(services())}, both or {LOCAL.name}.")
    ] = None,
    channel: Annotated[Names, _flag("Agent", f"A channel of its own. {_NAMES}")] = None,
    busy_channel: Annotated[Names, _flag("Agent", "One where it answers only mentions.")] = None,
    owner: Annotated[Names, _flag("Agent", "A person, or a role.")] = None,
    audience: Annotated[
        Text, typer.Option("--for", help="team or community.", rich_help_panel="Agent")
    ] = None,
    dms: Annotated[Text, _flag("Agent", "Who may DM it: owners, home or everyone.")] = None,
    answers_in: Annotated[
        Text, _flag("Agent", "all channels that the bot is invited to, or only those listed.")
    ] = None,
    timezone: Annotated[Text, _flag("Agent", "Such as Europe/Berlin.")] = None,
    runtime: Annotated[Text, _flag("Model", "api, codex, claude, opencode or demo.")] = None,
    provider: Annotated[Text, _flag("Model", f"One of: {', '.join(get_args(Provider))}.")] = None,
    base_url: Annotated[Text, _flag("Model", "The model server's address.")] = None,
    model: Annotated[Text, _flag("Model", "The model's name.")] = None,
    search: Annotated[bool | None, _flag("Model", "Search the web through the provider.")] = None,
    api_key: Annotated[Text, _flag(_SECRETS, "The model's key, such as OPENAI_API_KEY")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing: take defaults.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Change an existing config.")] = False,
    config: ConfigPath = None,
    **service_flags: Text,
) -> None:
    """Set up an agent: answer a few questions, and get a config.toml and a .env."""
    from bot.admin.setup import init as setup
    from bot.admin.setup.config_files import ConfigFiles
    from bot.admin.setup.interview import Flags
    from bot.admin.setup.questions import Questions, Unanswered

    flags = Flags(
        name=name,
        purpose=purpose,
        platforms=platform or (),
        channels=channel or (),
        busy_channels=busy_channel or (),
        owners=owner or (),
        audience=audience,
        dms=dms,
        answers_in=answers_in,
        timezone=timezone,
        runtime=runtime,
        provider=provider,
        base_url=base_url,
        model=model,
        search=search,
        api_key=api_key,
        service_secrets={name: service_flags[name.lower()] for name in service_secrets()},
    )
    _hide_warnings()
    path = find_config(config, os.environ) or Path.cwd() / "config.toml"
    try:
        files = ConfigFiles(path, os.environ)
        for service, spec in services().items():
            for key in spec.addresses:
                if url := service_flags[f"{service}_{key}"]:
                    files.set(service, key, to=url)
        answered = setup.init(flags, Questions(interactive=not yes), files, force=force)
    except (Unanswered, ConfigError, Misconfigured) as error:
        fail(error, 2)
    except PlatformError as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename or path} cannot be written: {error.strerror}. Try --config PATH.")
    if not answered:
        fail("The model did not answer. Fix that first; `roost doctor` asks it again.")


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Also post in each home channel, then clean up.")
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Check the config, data, chat apps and model, and say how to fix what is wrong."""
    with configured(config) as loaded:
        _hide_warnings()
        failures = asyncio.run(_examine(loaded, live))
    if failures:
        fail(f"\nFound {counted(failures, 'problem')}.")
    typer.echo("\nFound no problems.")


def _hide_warnings() -> None:
    """Hide warnings from the log, since the findings say the same."""
    logging.getLogger().setLevel(logging.ERROR)


async def _examine(config: Config, live: bool) -> int:
    from bot.admin.setup import report
    from bot.admin.setup.doctor import examine

    failures = 0
    redact = Redactor(config.secrets)
    async for finding in examine(config, live=live):
        report.show([finding], redact)
        if not finding.ok:
            failures += 1
    return failures


def manifest(
    name: Annotated[Text, typer.Option(help="Default: the agent's, if there is only one.")] = None,
    request_url: Annotated[
        Text, typer.Option(help="https://HOST/PLATFORM/events, to get events over HTTP.")
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Print the chat app's manifest, as JSON, for a platform that makes apps from one."""
    with configured(config, need_tokens=False) as loaded:
        first, *others = loaded.agents.values()
    in_use_first = (services()[each] for each in (*loaded.platforms, *services()))
    spec = next(each for each in in_use_first if each.has_manifest)
    table = loaded.table_of(spec.name)
    needs_url = request_url is not None or spec.key_needing_server(table)
    if needs_url and not (request_url or "").startswith("https://"):
        fail(f"Give Roost's public address: --request-url https://HOST/{spec.name}/events", 2)
    name = (name or "").strip() or ("Roost" if others else first.name)
    app = wiring.chat_app(loaded, name)
    typer.echo(json.dumps(spec.manifest(table, app, request_url), indent=2))
