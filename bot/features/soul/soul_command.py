"""The `soul` command and its controls. Everyone may look, and only owners change anything."""

import asyncio
from dataclasses import replace

from bot.base.documents import plain
from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal
from bot.features.soul import changes
from bot.features.soul import text as soul_text
from bot.features.soul.changes import FILE_NAME
from bot.features.soul.text import MAX_SOUL
from bot.kernel.call import Call, Handler, action, answer, command
from bot.kernel.dispatch import COMMAND_ACTION, first_word
from platforms import events
from platforms.content import (
    Button,
    Field,
    FieldErrors,
    Form,
    Later,
    Menu,
    Option,
    Post,
    Private,
    Response,
    Upload,
)
from platforms.errors import PlatformError
from platforms.parts import length, shorten
from store.engine.transaction import Transaction
from store.features import souls
from store.features.souls import SoulChange

PAGE = 10
MAX_FILE_BYTES = 4 * MAX_SOUL
MAX_REASON = 500
CHANGE_IT = "change its soul"


def _words(call: Call) -> list[Option]:
    return [Option(word, word) for word in VERBS]


@command("soul", "Show or edit the agent's soul", "action", takes_file=True, suggest=_words)
def soul(call: Call) -> Response:
    word, rest = first_word(call.text)
    handler = VERBS.get(word or ("import" if call.files else "show"))
    if handler is None:
        raise Refusal(f"`soul` cannot “{excerpt(word)}”. Use one of: {', '.join(VERBS)}.")
    return handler(replace(call, text=rest))


def _soul_action(words: str = "") -> str:
    """The action of a button that runs `soul` with these words."""
    return action(COMMAND_ACTION, "roost", "soul", words)


def _show(call: Call) -> Response:
    now = changes.within(call.tx, call.agent, call.reach)
    buttons = [Button(word.title(), _soul_action(word)) for word in ("edit", "history", "export")]
    title = f"**{literal(call.agent.name)}'s {FILE_NAME}**"
    return answer(f"{title}\n\n{now.text}", *buttons)


def _export(call: Call) -> Response:
    text = changes.within(call.tx, call.agent, call.reach).text
    post = Post(f"{literal(call.agent.name)}'s soul.", file=Upload(FILE_NAME, f"{text}\n".encode()))
    return Private(post)


def _edit(call: Call) -> Response:
    _require_all_of_it(call)
    now = changes.current(call.tx, call.agent)
    if length(now.text) <= call.platform.limits.form_text:
        field = Field("text", FILE_NAME, "text", now.text)
    else:
        hint = "Too long for a form. Get it with /roost soul export, edit it, and add it here."
        field = Field("file", FILE_NAME, "file", hint=hint)
    reason = Field("reason", "Reason", required=False)
    return Form("Edit the soul", action("save_soul", now.revision), (field, reason))


def save_form(call: Call) -> Response:
    _require_all_of_it(call)
    reason = shorten(call.values.get("reason", "").strip(), MAX_REASON)
    if call.files:
        return _from_file(call, call.files[0], int(call.text), reason)
    try:
        return _save(call.tx, call, int(call.text), call.values.get("text", ""), reason)
    except Refusal as refusal:
        return FieldErrors({"text" if "text" in call.values else "file": refusal.message})


def _import(call: Call) -> Response:
    _require_all_of_it(call)
    revision = changes.current(call.tx, call.agent).revision
    if not call.files:
        fields = (Field("file", FILE_NAME, "file"), Field("reason", "Reason", required=False))
        return Form("Import a soul", action("save_soul", revision), fields)
    return _from_file(call, call.files[0], revision, shorten(call.text, MAX_REASON))


def _from_file(call: Call, file: events.File, seen: int, reason: str) -> Later:
    name = excerpt(file.name)
    if file.size > MAX_FILE_BYTES:
        raise Refusal(f"{name} is too large. A soul has at most {MAX_SOUL:,} characters.")

    async def read() -> Private:
        try:
            decoded = await asyncio.to_thread(plain.decode, await call.platform.download(file))
            if not decoded.is_text:
                return answer(f"{name} is not text. Save it as Markdown and send it again.")
            saved = await call.roost.db.write(_save, call, seen, decoded.text, reason)
            return answer(f"{saved.post.text} {decoded.doubt}".strip())
        except PlatformError as error:
            return answer(f"{name} could not be downloaded: {error} Send it again.")
        except Refusal as refusal:
            return answer(refusal.message)

    return Later(read)


def _save(tx: Transaction, call: Call, seen: int, typed: str, reason: str) -> Private:
    """Save what was made from revision `seen`, keeping any change made since."""
    agent, written = call.agent, soul_text.tidy(typed)
    changes.check(written)
    now = changes.current(tx, agent)
    following = souls.find(tx, agent.id, seen + 1)
    text = soul_text.merged(following.before, written, now.text) if following else written
    if text is None:
        raise Refusal("Those lines changed while you edited. Copy your text and edit again.")
    changes.check(text)
    name = call.caller.label
    saved = changes.save(tx, agent, call.conversation, text, "edit", reason, author_name=name)
    if saved == now:
        return answer("Nothing changed.")
    return answer("Saved. It applies from the next turn.")


def _require_all_of_it(call: Call) -> None:
    """Refuse to replace a soul whose lessons its caller may not read, and so would lose."""
    call.require_owner(CHANGE_IT)
    if not call.own_reach.has_note:
        raise Refusal("Part of the soul belongs to the main channel. Join it first.", FORBIDDEN)


def _require_home(call: Call) -> None:
    """Refuse to show the history where main cannot be read, since it quotes the lessons."""
    if not call.reach.has_note:
        fix = f"Use {call.slash('soul')}" if call.own_reach.has_note else "Ask there"
        raise Refusal(f"The soul's history belongs to the main channel. {fix}.", FORBIDDEN)


def _history(call: Call) -> Response:
    _require_home(call)
    before = _number(call.text) if call.text else None
    page = souls.history(call.tx, call.agent.id, PAGE, before)
    if not page:
        return answer("No changes yet. The soul is as the config's `purpose` made it.")
    lines = [
        f"- Revision {change.revision}, {change.made_at.astimezone(call.agent.zone):%F %H:%M}"
        f"{' (undone)' if change.undone_by else ''}: {changes.headline(call.agent, change)}"
        for change in page
    ]
    options = tuple(Option(f"Revision {c.revision}", f"diff {c.revision}") for c in page)
    oldest = page[-1].revision
    older = (Button("Older", _soul_action(f"history {oldest}")),) if oldest > 1 else ()
    menu = Menu("Show a change", _soul_action(), options)
    return Private(Post("\n".join(lines), buttons=older, menus=(menu,)))


def _number(text: str) -> int:
    if (number := typed_number(text, "r")) is None:
        raise Refusal("Give a revision's number. `/roost soul history` lists them.")
    return number


def _change(call: Call) -> SoulChange:
    """Find the change that the call names, or else the newest."""
    _require_home(call)
    tx, id = call.tx, call.agent.id
    change = souls.find(tx, id, _number(call.text)) if call.text else souls.latest(tx, id)
    if change is None:
        raise Refusal("There is no such change. `/roost soul history` lists them.")
    return change


def _diff(call: Call) -> Response:
    return Private(changes.show(call.roost, call.agent, _change(call)))


def undo(call: Call) -> Response:
    call.require_owner(CHANGE_IT)
    change, name = _change(call), call.caller.label
    changes.undo(call.tx, call.agent, call.conversation, change, name)
    return None if call.public else answer("That change is undone.")


VERBS: dict[str, Handler] = {
    "show": _show,
    "edit": _edit,
    "history": _history,
    "diff": _diff,
    "undo": undo,
    "export": _export,
    "import": _import,
}
