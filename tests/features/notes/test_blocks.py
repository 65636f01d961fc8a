import pytest

from bot.features.notes.document.blocks import (
    Block,
    NoteError,
    Span,
    check,
    from_json,
    plain,
    to_data,
    to_json,
)
from tests.features.notes.samples import full_note, note, with_text

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def todo(**changes):
    return {"id": ID, "type": "todo", "content": [{"text": "Sow beans"}]} | changes


def test_absent_false_and_null_are_the_same_block():
    spans = [{"text": " Sow ", "bold": False}, {"text": ""}, {"text": "beans\r\n", "href": None}]
    spelled_out = from_json([todo(id=ID.upper(), content=spans, checked=False, level=None)])
    assert spelled_out == from_json([todo()])
    assert to_data(spelled_out) == [todo()]


def test_json_keeps_everything():
    blocks = note("## Été\n\n- [x] **Sow** _[beans](https://example.org)_\n  twice")
    assert from_json(to_json(blocks)) == from_json(to_data(blocks)) == blocks


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("[{", "Invalid JSON"),
        ([todo(id="7")], "0.id"),
        ([todo(), todo()], "same ID"),
        ([todo(type="image")], "0.type"),
        ([todo(type="heading", level=4)], "0.level"),
        ([todo(level=2)], "only a heading"),
        ([todo(type="bullet", checked=True)], "only a todo"),
        ([todo(chekced=True)], "chekced"),
        ([todo(content=[{"text": "a", "href": "javascript:alert(1)"}])], "http, https or mailto"),
        ([todo(content=[{"text": "a", "href": "https://a\nb"}])], "http, https or mailto"),
    ],
)
def test_a_malformed_note_is_refused_with_its_cause(source, cause):
    with pytest.raises(NoteError, match=cause) as refusal:
        from_json(source)
    assert refusal.value.code == "NOTE_INVALID"


def longer(extra):
    first, *rest = full_note()
    return [with_text(first, plain(first) + "x" * extra), *rest]


def striped(count):
    return [Block(type="bullet", content=[Span(text="a", bold=n % 2) for n in range(count)])]


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda extra: [Block(type="bullet", content="a") for _ in range(500 + extra)], "500 bl"),
        (lambda extra: striped(500 + extra), "500 spans"),
        (lambda extra: [Block(type="bullet", content="a" * (20_000 + extra))], "20,000"),
        (longer, "200,000"),
    ],
)
def test_each_limit_can_be_reached_and_is_named_when_passed(make, limit):
    assert check(make(0))
    with pytest.raises(NoteError, match=limit) as refusal:
        check(make(1))
    assert refusal.value.code == "NOTE_LIMIT"
