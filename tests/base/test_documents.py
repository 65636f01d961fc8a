import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.base import documents
from bot.base.documents import formats, html, office, pdf, plain, sections
from bot.base.refusal import Refusal
from tests.features.documents import samples


def test_sheets_and_slides_read_as_they_show():
    book = samples.xlsx("Old", [["Bed", "Kg"], ["North, upper", 3], ["South", 0.1 + 0.2]], "hidden")
    assert formats.read(book, "misnamed.bin").text == (
        '## Sheet Old (rows: 3, hidden)\n\nBed,Kg\n"North, upper",3\nSouth,0.3'
    )
    assert office.read(samples.pptx("Harvest", "In a group", "Smile"), "a.pptx").text == (
        "## Slide 1\n\nHarvest\n\nIn a group\n\nSpeaker's notes: Smile"
    )
    assert office.read(samples.archive({"main.py": ""}), "code.zip") is None


def test_a_page_loses_what_no_reader_sees_and_keeps_its_own_encoding():
    page = '<meta charset="windows-1251"><nav>Menu</nav><h2>Сахар</h2><script>x()</script>'
    assert html.read(plain.decode(page.encode("cp1251")).text).text == "## Сахар"


def test_what_is_left_out_is_named(monkeypatch):
    scanned = pdf.read(samples.scan(pages=3), max_scans=2)
    assert [number for number, _ in scanned.images] == [1, 2]
    assert "## Page 3\n\n(Not shown: scanned page, page 3.)" in scanned.text
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 10)
    cut = office.read(samples.docx("A very long story"), "a.docx").text
    assert cut.startswith("A very lon\n\n(Not shown: the rest, as it is too long")


def test_an_office_file_that_is_locked_cut_or_too_large_is_refused(monkeypatch):
    whole = samples.docx("word " * 500)
    monkeypatch.setattr(office, "MAX_UNPACKED", 2_000)
    for data, cause in [
        (office.COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "password"),
        (whole[:-30], "damaged"),
        (whole, "unpacks to over"),
    ]:
        with pytest.raises(Refusal, match=cause):
            office.read(data, "a.docx")


def test_passages_stand_under_their_headings():
    text = "---\ntitle: x\n---\n# A\n\n```\n# code\n```\n\nB\n-\n\n### C\n\n## D\n"
    assert [each.heading for each in sections.split(text)] == [
        "",
        "A",
        "A › B",
        "A › B › C",
        "A › D",
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.sampled_from(["# H", "\n", "\r", "\r\n", "\f", "=", "---\n", "ab " * 300, "x" * 900])
    )
)
def test_passages_are_short_and_add_up_to_the_text(pieces):
    text = "".join(pieces)
    found = list(sections.split(text))
    assert "".join(each.text for each in found) == text
    assert all(len(each.text) <= sections.LONGEST for each in found)
    assert all(text.startswith(each.text, each.start) for each in found)
