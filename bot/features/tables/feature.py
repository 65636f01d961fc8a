"""The tools for spreadsheets, which the extra `data` brings, and the hint that points to them."""

from functools import partial

from bot.config import Config
from bot.features.tables import sources, tools
from bot.kernel.feature import Feature, TurnFacts
from bot.kernel.roost import Roost
from store import messages
from store.engine.database import Transaction


def build(config: Config) -> Feature:
    is_installed = tools.is_installed()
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
        return tools.NOT_INSTALLED
    return (
        "Compute any total, count or average with roost_query_data(sql), and draw with "
        f"roost_chart(sql, title). Tables: {', '.join(dict.fromkeys(tables))}."
    )
