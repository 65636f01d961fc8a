"""Holds an agent, and each of its members, to what they may spend in a day."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import NamedTuple

from bot.base.wording import dollars, excerpt, literal
from bot.config import prices
from bot.kernel import posts
from bot.kernel.access import refusing
from bot.kernel.agents import Agent
from bot.kernel.choices import Choices
from platforms.content import Post
from store import receipts, spending, tallies
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.spending import Counted, Spent
from store.tables import Run

WARN_AT = 0.8
OWNERS_RESERVE = 0.1
"""The last part of a day's limit, which only answers to owners' own messages may use."""


class _Limit(NamedTuple):
    key: str
    used: float
    most: float
    used_words: str
    most_words: str


def midnight(tx: Transaction, agent: Agent) -> datetime:
    return datetime.combine(tx.now.astimezone(agent.zone).date(), time(), agent.zone)


def used_today(tx: Transaction, agent: Agent, person: str | None = None) -> Spent:
    return spending.total(tx, Counted(agent.id, midnight(tx, agent), person))


def is_limited(agent: Agent) -> bool:
    config = agent.config
    return bool(config.daily_tokens or config.daily_dollars or config.person_daily_tokens)


def why_spent(tx: Transaction, agent: Agent, person: str, *, owners_chat: bool) -> str | None:
    """The notice for work that may not start or go on today, if it may not."""
    again = f"Retry after midnight in {literal(agent.config.timezone)}"
    for limit in _limits(tx, agent):
        spent = f"{literal(agent.name)} has used today's {limit.most_words}"
        if owners_chat and limit.used >= limit.most:
            return f"{spent}. {again}, or raise `{limit.key}`."
        if not owners_chat and limit.used >= limit.most * (1 - OWNERS_RESERVE):
            return (
                f"{spent}, less the owners' reserve. "
                f"{again}, or ask an owner to raise `{limit.key}`."
            )
    share = agent.config.person_daily_tokens
    if not share or not person or owners_chat or used_today(tx, agent, person).tokens < share:
        return None
    if refusing.is_owner(tx, agent, person):
        return None
    return f"You have used your {share:,} tokens with {literal(agent.name)} for today. {again}."


def why_run_is_spent(tx: Transaction, agent: Agent, run: Run) -> str | None:
    return why_spent(tx, agent, run.requester, owners_chat=run.kind == CHAT and run.by_owner)


def why_unpriced(agent: Agent, choices: Choices) -> str | None:
    """The notice for a model that was chosen in chat, and that `daily_dollars` cannot count."""
    model = prices.model_of(agent.config, choices.runtime, choices.model)
    if not agent.config.daily_dollars or model.has_price:
        return None
    which = excerpt(model.name) if model.name else "the runtime's default model"
    return (
        f"The price of {which} is unknown, so `daily_dollars` cannot limit it. "
        "Choose another model here."
    )


def is_news(tx: Transaction, agent: Agent, person: str, notice: str) -> bool:
    """Count a member's refusal, and return whether it is today's first with this notice."""
    return tallies.count(tx, person, notice, midnight(tx, agent) + timedelta(days=1)) == 1


def has_been_refused(tx: Transaction, agent: Agent, member: str) -> bool:
    """Whether a member can get no answer today, and has been told so."""
    notice = why_spent(tx, agent, member, owners_chat=False)
    return bool(notice and tallies.times(tx, member, notice))


def warn(tx: Transaction, agent: Agent) -> None:
    """Tell the owners, once a day, of each limit that is nearly reached."""
    for limit in _limits(tx, agent):
        receipt = f"{limit.key.removeprefix('daily_')}:{agent.id}:{midnight(tx, agent):%F}"
        is_near = limit.used >= limit.most * WARN_AT
        if is_near and receipts.first_time(tx, f"{receipt}:{limit.most}"):
            text = (
                f"{literal(agent.name)} has used {limit.used_words} of today's "
                f"{limit.most_words} (`{limit.key}`)."
            )
            if not posts.tell_owners(tx, agent, text):
                posts.show(tx, agent.main(tx), Post(text))


def _limits(tx: Transaction, agent: Agent) -> Iterator[_Limit]:
    tokens, money = agent.config.daily_tokens, agent.config.daily_dollars
    if not tokens and not money:
        return
    used = used_today(tx, agent)
    if tokens:
        yield _Limit("daily_tokens", used.tokens, tokens, f"{used.tokens:,}", f"{tokens:,} tokens")
    if money:
        yield _Limit("daily_dollars", used.dollars, money, dollars(used.dollars), dollars(money))
