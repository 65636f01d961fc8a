"""Has its author confirm any text that a command or form takes from a narrower place to the note.

The text waits as a draft, which holds the call as it was made. Confirming makes that call again.
"""

from collections.abc import Callable
from dataclasses import replace

from bot.base.refusal import Refusal
from bot.base.wording import fenced
from bot.features.notes import readers
from bot.features.notes.commands import drafts
from bot.features.notes.commands.access import CHANGE_IT, GROUP, open_note, require_editor
from bot.kernel.access import editors
from bot.kernel.call import EXPIRED, Call, Handler, KeptInput, action
from platforms.content import FieldErrors, Post, Private, Response, Upload
from platforms.parts import shorten
from store.features import notes
from store.features.notes import NoteDraft

SHOWN = 1_500
WAITING = "It waits for you to confirm that the note's readers may see it."


class _Waiting(KeptInput):
    command: str
    action: str


def once_confirmed(
    new_text: Callable[[Call], str] = lambda call: call.text,
    *,
    command: str = "",
    control: str = "",
) -> Callable[[Handler], Handler]:
    """Hold back the handler of a `command` or a `control`, if `new_text` gives any to confirm."""

    def guard(handler: Handler) -> Handler:
        def guarded(call: Call) -> Response:
            if not needs_confirming(call):
                return handler(call)
            open_note(call, to_show=False)
            if not (text := call.roost.redact(new_text(call))):
                return handler(call)
            return ask(call, text, command, control)

        return guarded

    return guard


def needs_confirming(call: Call) -> bool:
    """An editor is asked only after the author has confirmed."""
    return not (call.confirmed or call.approved) and is_from_narrower(call)


def is_from_narrower(call: Call) -> bool:
    return readers.is_narrower(call.tx, call.agent, call.conversation)


def ask(call: Call, text: str, command: str, control: str = "") -> Private:
    """Keep the call as a draft, and show its author the text to confirm."""
    if call.conversation.setting != "channel":
        require_editor(call, CHANGE_IT)  # None can be asked here.
    waiting = _Waiting.of(call, command=command, action=control and action(control, call.text))
    draft = NoteDraft(
        agent_id=call.agent.id,
        author=call.caller.id,
        text=text,
        reason=WAITING,
        request=call.roost.redact(waiting.model_dump_json()),
        kept_at=call.tx.now,
    )
    notes.add_draft(call.tx, draft)
    question = "Put this in the note? People who cannot read this conversation will see it."
    post = Post(f"{question}\n\n{fenced(shorten(text, SHOWN))}", buttons=drafts.buttons(draft))
    if len(text) > SHOWN:
        file = Upload("draft.md", f"{text}\n".encode())
        post = replace(post, footer="This is only the start. The file has it all.", file=file)
    return Private(post)


def confirm_button(call: Call) -> Response:
    """Make the call that a draft holds. If it is refused now, the draft stays."""
    draft = drafts.own_draft(call, call.text)
    if not draft.request:
        raise Refusal(EXPIRED)
    waiting = _Waiting.model_validate_json(draft.request)
    notes.delete_draft(call.tx, draft)
    again = replace(waiting.given_to(call), confirmed=True)
    command = (GROUP, waiting.command) if waiting.command else None
    response = editors.run_or_ask(again, command=command, action=waiting.action)
    if isinstance(response, FieldErrors):
        raise Refusal(" ".join(response.errors.values()))
    return response
