"""The tools for spreadsheets, which the extra `data` brings, and the hint that points to them."""

from functools import partial
from importlib.util import find_spec

from bot.config import Config
from bot.features.tables import sources, tools
from bot.kernel.feature import Feature, TurnFacts
from bot.kernel.roost import Roost
from store import messages
from store.engine.database import Transaction

NOT_INSTALLED = (
    "You cannot compute over spreadsheets. If exact totals are wanted, say that an owner can "
    "install Roost again with the extra `data`: `uv tool install --reinstall '.[data]'`."
)


def build(config: Config) -> Feature:
    is_installed = all(map(find_spec, ("duckdb", "vl_convert")))
    offered = (tools.query_data, tools.chart) if is_installed else ()
    return Feature(tools=offered, turn_context=(partial(_hint, is_installed),))


def _hint(is_installed: bool, roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """Tell the model, in a turn that brings a spreadsheet, not to add it up by eye."""
    files = messages.attachments(tx, [message.id for message in turn.batch])
    tables = [
        sources.table_name(file.name)
        for file in files
        if file.name.lower().endswith(sources.SUFFIXES) and not file.problem
    ]
    if not tables:
        return ""
    if not is_installed:
        return NOT_INSTALLED
    return (
        "Compute any total, count or average with roost_query_data(sql), and draw with "
        f"roost_chart(sql, title). Tables: {', '.join(dict.fromkeys(tables))}."
    )
