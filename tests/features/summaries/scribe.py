"""A scripted model that summarises by keeping marked lines, and only those that it was given."""

import re

from sqlmodel import select

from store.summaries import Summary

FILLER = "The beds by the north wall get little sun, so we talked it over at length. " * 8


def is_for_summary(request):
    return request.system.startswith("You keep the running summary")


def summarise(request):
    """Keep each rule, finding and task. A later line with the same name replaces an earlier."""
    kept = dict(re.findall(r"\b((?:RULE|FOUND|TASK) \w+): ([^.\n]*)\.", request.prompt))
    return "\n".join(["Summary.", *(f"{name}: {text}." for name, text in kept.items())])


def take_notes(model):
    model.default = lambda request: "Noted."
    model.on(is_for_summary, summarise, times=None)


def turns(model):
    return [request for request in model.requests if not is_for_summary(request)]


def summary_requests(model):
    return list(filter(is_for_summary, model.requests))


async def summary_at_rest(team):
    """Wait until no summary is due, and return the text of the only one."""

    def at_rest(tx):
        rows = tx.exec(select(Summary)).all()
        return all(row.state in ("ready", "failed") for row in rows) and [rows]

    [rows] = await team.stored(at_rest)
    return rows[0].text if rows else ""


async def talk_until(team, condition, place=None):
    for _ in range(40):
        if condition():
            return None
        reply = await team.ask(FILLER * 3, place)
        if condition():
            return reply
    raise AssertionError("The conversation never got there.")


async def roll_over(team, place=None):
    """Talk until a request begins a new session, and return that request."""
    before = len(turns(team.model))

    def has_begun_anew():
        news = turns(team.model)[before:]
        return news and not any(entry.kind == "assistant" for entry in news[-1].entries)

    await talk_until(team, has_begun_anew, place)
    return turns(team.model)[-1]
