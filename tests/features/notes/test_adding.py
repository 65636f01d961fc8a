import pytest

from bot.features.notes.document.rendering import render
from bot.features.notes.tools.adding import add
from tests.features.notes.samples import note

PLAN = "## Beds\n\n- peas\n\n## **Tools**\n\n- hoe"


@pytest.mark.parametrize(
    ("text", "under", "expected"),
    [
        ("### North\n\n- kale", "Beds", PLAN.replace("peas", "peas\n\n### North\n\n- kale")),
        ("## Beds\n\n- kale", "beds:", PLAN.replace("peas", "peas\n- kale")),
        ("- hoe", "Beds", PLAN.replace("peas", "peas\n- hoe")),
        ("- rake", "## **Tools**", f"{PLAN}\n- rake"),
        ("# Ideas\n\n- pond", "Ideas", f"{PLAN}\n\n# Ideas\n\n- pond"),
        ("- pond", "`v2` ideas", f"{PLAN}\n\n## `v2` ideas\n\n- pond"),
        ("## Ideas", "Ideas", f"{PLAN}\n\n## Ideas"),
        ("## Ideas\n\n- pond", None, f"{PLAN}\n\n## Ideas\n\n- pond"),
    ],
)
def test_text_lands_under_its_heading_once(text, under, expected):
    once = add(None, note(PLAN), text, under).blocks
    assert render(once) == expected
    assert add(None, once, text, under).blocks == once
