"""Writes the newest release's `names.json`: all that it offers and that its user docs show.

It also writes `granted.json`: what its Slack manifest and its Discord invitation ask for.
Run it in a checkout of the release, as `make_data.py` is run.
"""

import json
import re
import tomllib
from pathlib import Path

import typer

from bot import cli
from platforms.discord.setup import PERMISSIONS
from platforms.slack.setup import EVENTS, OPTIONAL_SCOPES, SCOPES
from tests.test_manual import FEATURES, MANUAL

VERSION = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]


def is_shown(name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", MANUAL)


def listed(page, after):
    """The names in the first column of the table that follows these words."""
    table = re.search(r"(?m)(^\|.*\n)+", Path("docs", page).read_text().partition(after)[2])[0]
    return [
        name for row in table.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1])
    ]


names = {
    "cli": {
        name: {
            spelling: "flag" if getattr(each, "is_flag", False) else "value"
            for each in command.params
            for spelling in each.opts
            if is_shown(spelling) or each.required
        }
        for name, command in typer.main.get_command(cli.app).commands.items()
    },
    "environment": listed("configuration.md", "## Environment"),
    "commands": [f"{each.spec.group} {each.spec.name}" for each in FEATURES.commands],
    "tools": [each.name for each in FEATURES.tools if is_shown(each.name)],
    "editor_tools": listed("note.md", "## From an editor"),
}
Path(__file__).with_name(VERSION).joinpath("names.json").write_text(
    json.dumps(names, indent=1) + "\n"
)
granted = {"scopes": [*SCOPES, *OPTIONAL_SCOPES], "events": EVENTS, "permissions": [*PERMISSIONS]}
Path(__file__).with_name(VERSION).joinpath("granted.json").write_text(
    json.dumps(granted, indent=1) + "\n"
)
