import json

import pytest
from pydantic import TypeAdapter, ValidationError

from bot.features.notes.document.blocks import NoteError, to_data
from bot.features.notes.document.rendering import render
from bot.features.notes.tools.patch import Edit, apply
from tests.features.notes.samples import note

EDITS = TypeAdapter(list[Edit])
NOTE = note("- [ ] beans\n- peas")
BEANS, PEAS = to_data(NOTE)
KALE = {"type": "bullet", "content": [{"text": "kale"}]}


def edit(id, before, after, after_id=None):
    return {"id": id, "old": before, "new": after, "afterId": after_id}


def patched(*edits):
    return apply(NOTE, EDITS.validate_python(edits))


def test_edits_apply_in_order_and_a_new_block_needs_no_uuid():
    result = patched(
        edit(BEANS["id"], BEANS | {"checked": False}, BEANS | {"checked": True}),
        edit("new", None, KALE, PEAS["id"]),
        edit(None, None, {"type": "bullet", "content": "leeks"}, "new"),
        edit(PEAS["id"], PEAS, None),
        {"old": None, "new": {"type": "heading", "content": [{"text": "Sow"}]}},
    )
    assert render(result) == "# Sow\n\n- [x] beans\n- kale\n- leeks"
    assert result[1].id == BEANS["id"]


def test_insertions_after_one_block_keep_their_order():
    def item(text):
        return {"type": "bullet", "content": text}

    result = patched(
        edit("a", None, item("a"), BEANS["id"]),
        edit(None, None, item("under a") | {"indent": 1}, "a"),
        edit(None, None, item("b"), BEANS["id"]),
        edit(None, None, item("first")),
        edit(None, None, item("second")),
    )
    assert render(result) == "- first\n- second\n- [ ] beans\n- a\n  - under a\n- b\n- peas"


def test_a_block_moves_by_deletion_and_insertion():
    assert patched(edit(PEAS["id"], PEAS, None), edit(PEAS["id"], None, PEAS)) == NOTE[::-1]


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        (edit(PEAS["id"], KALE, None), "NOTE_CONFLICT"),
        (edit(BEANS["id"], BEANS | {"checked": True}, None), "NOTE_CONFLICT"),
        (edit("gone", KALE, None), "NOTE_CONFLICT"),
        (edit(None, None, KALE, "gone"), "NOTE_CONFLICT"),
        (edit(PEAS["id"], None, KALE), "NOTE_CONFLICT"),
        (edit(PEAS["id"], PEAS, BEANS), "NOTE_INVALID"),
        (edit(BEANS["id"], BEANS, BEANS, PEAS["id"]), "NOTE_INVALID"),
        (edit(None, KALE, None), "NOTE_INVALID"),
        (edit(PEAS["id"], None, None), "NOTE_INVALID"),
        (edit(None, None, {"type": "table", "content": "no table"}), "NOTE_INVALID"),
    ],
)
def test_one_wrong_edit_refuses_the_patch_and_is_named(wrong, code):
    with pytest.raises(NoteError, match="Edit 2") as refusal:
        patched(edit(None, None, KALE), wrong)
    assert refusal.value.code == code


def test_a_forgotten_after_is_not_a_deletion():
    with pytest.raises(ValidationError, match="new"):
        patched({"id": PEAS["id"], "old": PEAS})


def test_a_patch_has_one_to_a_hundred_edits():
    assert len(patched(*[edit(None, None, KALE)] * 100)) == 102
    for count in (0, 101):
        with pytest.raises(NoteError, match="1 to 100"):
            patched(*[edit(None, None, KALE)] * count)


def test_the_schema_is_small():
    schema = EDITS.json_schema()
    assert list(schema["$defs"]["Edit"]["properties"]) == ["id", "old", "new", "afterId"]
    assert {"type": "null"} in schema["$defs"]["Edit"]["properties"]["afterId"]["anyOf"]
    assert len(json.dumps(schema)) < 1300
