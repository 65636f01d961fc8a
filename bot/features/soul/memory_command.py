"""The `memory` command and its controls: people see, and delete, what the agent has saved."""

from dataclasses import replace

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import counted, excerpt, literal
from bot.features.soul import memory as facts
from bot.kernel.access import editors
from bot.kernel.call import EXPIRED, Call, action, answer, command
from bot.kernel.dispatch import first_word
from platforms.content import Button, Menu, Option, Post, Private, Response
from platforms.parts import shorten
from store.features import memories
from store.features.memories import Memory, memory_id

PAGE = 20


@command("memory", "List what the agent remembers, or: memory delete ID", "action")
def memory(call: Call) -> Response:
    word, rest = first_word(call.text)
    if word in ("delete", "forget", "remove"):
        return delete(replace(call, text=rest))
    if word not in ("", "list", "show"):
        raise Refusal(
            "Use `memory` to list the facts, or `memory delete ID`. To add one, ask the agent."
        )
    return _list(call, 0)


def more_button(call: Call) -> Response:
    return _list(call, int(call.text))


def _audiences(call: Call) -> frozenset[str]:
    """Whose facts an answer may show. Those about the caller are for their eyes alone."""
    if call.public and not call.conversation.person:
        return call.reach.sources
    return call.reach.sources | {memories.about(call.caller.id)}


def _list(call: Call, start: int) -> Private:
    kept = memories.kept(call.tx, call.agent.id, _audiences(call))
    own = list(filter(memories.is_personal, kept))
    groups = facts.by_place(kept, call.conversation.audience).values()
    kept = [fact for some in (own, *reversed(groups)) for fact in some]
    given = {fact.id for some in groups for fact in facts.within_budget(some)}
    if not (page := kept[start : start + PAGE]):
        name = literal(call.agent.name)
        return answer(f"{name} remembers nothing here. Ask it to save a fact.")
    lines = []
    for fact in page:
        line = f"- `{memory_id(fact)}` {literal(fact.text)}"
        if memories.is_personal(fact):
            line += " (about you, wherever you ask)"
        elif fact.audience != call.conversation.audience:
            line += " (the team's)" if facts.is_shared(fact) else " (private)"
        if fact.id not in given and not memories.is_personal(fact):
            line += " (recalled only when it comes up)"
        lines.append(line)
    title = f"{literal(call.agent.name)} remembers {counted(len(kept), 'fact')} here:"
    options = tuple(Option(shorten(fact.text, 70), memory_id(fact)) for fact in page)
    more = (Button("More", action("more_memory", start + PAGE)),) if kept[start + PAGE :] else ()
    menu = Menu("Delete a fact", action("delete_memory"), options)
    return Private(Post("\n".join([title, *lines]), buttons=more, menus=(menu,)))


def _fact_to_change(call: Call, verb: str) -> Memory | None:
    """Find the fact that the call names, and refuse if the caller may not change it."""
    fact = facts.named(call.tx, call.agent, _audiences(call), call.value or call.text)
    if fact and facts.is_shared(fact) and not call.agent.has_member(call.caller):
        raise Refusal("Only a member can change the team's facts.", FORBIDDEN)
    if fact and facts.is_shared(fact):
        editors.require(call, f"{verb} the fact “{excerpt(fact.text)}”")
    return fact


def delete(call: Call) -> Response:
    fact = _fact_to_change(call, "delete")
    if fact is None or fact.forgotten:
        raise Refusal("No such fact is remembered here. `memory` lists each with its ID.")
    facts.drop(call.tx, fact, by_person=True)
    return answer(f"Forgotten: {literal(fact.text)}")


def restore_button(call: Call) -> Response:
    fact = _fact_to_change(call, "bring back")
    if fact is None or not fact.forgotten:
        raise Refusal(EXPIRED)
    facts.restore(call.tx, fact)
    return answer(f"Remembered again: {literal(fact.text)}")
