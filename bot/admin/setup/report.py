"""Prints findings."""

from collections.abc import Iterable

import typer

from bot.base.redaction import Redactor
from platforms.setup import Finding


def show(findings: Iterable[Finding], redact: Redactor) -> None:
    for finding in findings:
        mark, colour = ("ok", "green") if finding.ok else ("FAIL", "red")
        if finding.ok and finding.fix:
            mark, colour = "warn", "yellow"
        line = printable(redact(f"{finding.subject}: {finding.detail}"))
        typer.echo(f"{typer.style(f'{mark:4}', colour)}  {line}")
        if finding.fix:
            typer.echo(f"      {printable(redact(finding.fix))}")


def printable(text: str) -> str:
    """Make text one line with no control codes, since names come from other people."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
