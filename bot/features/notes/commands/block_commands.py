"""The commands that change the note a block at a time, and the Add to note shortcut."""

from collections.abc import Sequence

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.notes.commands import drafts, numbers
from bot.features.notes.commands.access import (
    changing_command,
    how_to_type,
    in_quotes,
    open_note,
    parse_nonempty,
    save,
)
from bot.features.notes.commands.confirming import confirm, number_added
from bot.features.notes.commands.mentions import with_names
from bot.features.notes.commands.sharing import is_from_narrower, once_confirmed
from bot.features.notes.document.blocks import MAX_INDENT, Block, Blocks, Span, is_safe_link
from bot.features.notes.document.revisions import Note, Source
from bot.kernel.call import EXPIRED, Call
from platforms.content import Response
from platforms.events import ChatMessage
from store import messages
from store.messages import PostKey


@changing_command("add", "Add text to the end of the note", "text", required=True, everyday=True)
@once_confirmed(command="add")
@with_names
def add(call: Call) -> Response:
    note = open_note(call, to_show=False)
    parsed = parse_nonempty(call.tx, call.text)
    return _append(call, note, "command", parsed.blocks, parsed.notes)


@changing_command("set", "Rewrite block N: give its number, then the text", "text")
@once_confirmed(command="set")
@with_names
def set_block(call: Call) -> Response:
    note = open_note(call)
    typed, text = [*call.text.split(None, 1), "", ""][:2]
    if not text:
        raise Refusal(f"Something is missing. Use it like this: {how_to_type(call, 'set N TEXT')}")
    number, target = numbers.by_number(call, note, typed)
    parsed, old = parse_nonempty(call.tx, text), target.block
    first, *rest = parsed.blocks
    if old is None:
        reason = f"Block {number} was removed after you saw it."
        return drafts.keep(call, text, reason, note.blocks, note.blocks + parsed.blocks)

    # Bare text keeps the block's kind and its tick.
    if first.type == "paragraph" and old.type not in ("table", "rule"):
        new = Block.model_validate(dict(old) | {"content": first.content})
    else:
        new = first.model_copy(update={"id": old.id, "indent": old.indent})
    rest = [b.model_copy(update={"indent": min(b.indent + old.indent, MAX_INDENT)}) for b in rest]
    at = note.blocks.index(old)
    edited = (*note.blocks[:at], new, *rest, *note.blocks[at + 1 :])
    if not target.as_seen and edited != note.blocks:
        reason = f"Block {number} was changed after you saw it."
        return drafts.keep(call, text, reason, note.blocks, edited)
    saved = save(call, note, "command", edited, to_do=f"rewrite {in_quotes(old)}")
    numbers.saw(call, [(number, new)])
    quotations = [numbers.quotation(block) for block in (new, *rest)]
    return confirm(saved, f"Rewrote block {number}", quotations, parsed.notes)


@changing_command("remove", "Remove block N", "n", required=True)
def remove(call: Call) -> Response:
    note = open_note(call)
    number, target = numbers.by_number(call, note, call.text)
    gone = target.unchanged(call)
    rest = tuple(block for block in note.blocks if block != gone)
    saved = save(call, note, "command", rest, to_do=f"remove {in_quotes(gone)} from the note")
    return confirm(saved, f"Removed block {number}", [numbers.quotation(gone)])


def _text_to_share(call: Call) -> str:
    """The text of the shortcut's message, which only its author may take to a wider place."""
    if (message := call.message) is None:
        return ""
    if not (message.own or message.author.is_bot or message.author.id == call.caller.id.native):
        raise Refusal(
            "Not all of the note's readers can see this conversation, so only that message's "
            "author can add it. Ask them to.",
            FORBIDDEN,
        )
    return _whole_text(call, message)


@once_confirmed(_text_to_share, control="note_add")
def add_message(call: Call) -> Response:
    """Add a chat message to the note, with a link to it if all the note's readers can follow it."""
    note, message = open_note(call), call.message
    if message is None:
        raise Refusal(EXPIRED)
    # The platform has already turned its own bold into Markdown's.
    parsed = parse_nonempty(call.tx, _whole_text(call, message), star_is_bold=False)
    *blocks, last = parsed.blocks
    link = call.platform.link(message.place, message.id)
    if is_safe_link(link) and not (call.confirmed or is_from_narrower(call)):
        source = (Span(text=" ("), Span(text="source", href=link), Span(text=")"))
        if last.type in ("code", "table", "rule"):
            blocks.append(last)
            last = Block(type="paragraph", content=())
        last = Block.model_validate(dict(last) | {"content": last.content + source})
    remarks = (*parsed.notes, "Its files were left out.") if message.files else parsed.notes
    return _append(call, note, "message", (*blocks, last), remarks)


def _whole_text(call: Call, message: ChatMessage) -> str:
    """A message's text. The agent's own answer may span several posts, so it is read as stored."""
    post = PostKey(call.conversation.platform, message.place.channel, message.id)
    stored = messages.behind(call.tx, post)
    if stored and stored.role == "agent" and stored.text and call.can_see(stored.conversation_id):
        return stored.text
    return message.text


def _append(
    call: Call, note: Note, source: Source, blocks: Blocks, remarks: Sequence[str]
) -> Response:
    saved = save(call, note, source, note.blocks + blocks)
    which = number_added(call, note, blocks)
    return confirm(saved, f"Added {which}", [numbers.quotation(each) for each in blocks], remarks)
