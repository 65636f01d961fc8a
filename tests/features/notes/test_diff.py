from bot.features.notes.document.diff import diff, summary
from tests.features.notes.samples import edited, note

OLD = note("# Garden\n- [ ] beans\n- peas\n- kale")


def test_a_diff_shows_only_what_changed():
    new = edited(OLD, "# Our garden\n- [x] beans\n- kale\n\nWater\ndaily")
    assert summary(OLD, new) == (
        "added 1 paragraph, changed 1 heading, ticked 1 to-do, removed 1 bullet"
    )
    assert diff(OLD, new).splitlines() == [
        "@@ block 1 changed @@",
        "- # Garden",
        "+ # Our garden",
        "@@ block 2 ticked @@",
        "- • [ ] beans",
        "+ • [x] beans",
        "@@ block 3 removed @@",
        "- • peas",
        "@@ block 4 added @@",
        "+ Water",
        "+ daily",
    ]


def test_a_move_is_one_change():
    new = (OLD[3], *OLD[:3])
    assert (summary(OLD, new), diff(OLD, new)) == (
        "moved 1 bullet",
        "@@ block 1 moved @@\n  • kale",
    )


def test_the_same_note_has_no_changes():
    assert (summary(OLD, OLD), diff(OLD, OLD)) == ("no changes", "")
