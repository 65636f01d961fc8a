"""Every table says what purge and export do with it."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import JSON, String

from bot.admin.data import exporting
from store import erasure
from store.engine import schema
from store.fates import Keep, Pages, Records
from store.traces import Traces

TABLES = schema.metadata().tables
FATES = {model.__tablename__: fate for model, fate in erasure.declared()}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_declares_its_fate(name):
    assert name in FATES, "Declare it below the table. CONTRIBUTING.md shows how."
    fate, columns = FATES[name], TABLES[name].columns
    personal = f"{fate.people.replace(':', ' ')} {fate.words}".split()
    listed = [*personal, *f"{fate.quotes} {fate.shared} {fate.plain}".split()]
    texts = {
        each.name
        for each in columns
        if isinstance(getattr(each.type, "impl", each.type), String | JSON)
        and not (each.foreign_keys or each.name == "id")
    }
    assert texts - set(listed) == set(), "Say what these columns hold."
    assert set(listed) <= set(columns.keys())
    assert len(listed) == len(set(listed))

    assert (fate.user and fate.before) or fate.message or fate.session or fate.run
    if fate.words or any(named for _, named in fate.named):
        assert not isinstance(fate.user, Keep), "A person's name and words must go with them."
    if isinstance(fate.export, Pages):
        assert fate.export.writer in (*exporting.WRITERS, *exporting.WRITTEN_APART)
    if isinstance(fate.export, Records):
        assert set(fate.export.columns.split()) <= set(columns.keys())


def test_every_rule_names_real_columns():
    given = {"user": "slack:U1", "before": datetime.now(UTC), "message": [1], "session": ["a"]}
    for occasion, value in (given | {"run": ["a"]}).items():
        for change in erasure.changes(occasion, value):
            assert set(getattr(change.rule, "columns", "").split()) <= {*change.model.model_fields}


def test_a_name_is_found_however_it_is_escaped_and_no_other_is_touched():
    traces = Traces(["Ada", "a_b"], ["Water the *ferns* at noon, and then rest"], ["Ada King"])
    assert traces.without_any({"Ada": ["Ada, Adam, Ada King, **a\\_b**", 1]}) == {
        "Ada": ["someone, Adam, Ada King, **someone**", 1]
    }
    assert traces.without_mentions("Ada asked @Ada") == "Ada asked @someone"
    assert traces.without_any("Failed: water the \\*ferns\\* at noon…") == "(erased)"
    assert not traces.are_in("Water the roses")
