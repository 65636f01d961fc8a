"""Files that the agent makes from Markdown."""

from io import BytesIO

import docx
import pptx
import pytest

from bot.base.documents import formats
from bot.base.documents.writing import slides, word
from bot.base.refusal import Refusal
from tests.fakes.model import Call
from tests.features.documents import samples
from tests.harness.team import on_slack

MEMO = """# Spring plan

Sow **early**, as [the guide](https://example.org/guide) says.

1. Dig
   - North bed
2. Sow

| Crop | Kg |
|---|--:|
| Kale | 3 |
"""


async def publish(team, **arguments):
    """The file may be posted before the reply, so wait for the reply itself."""
    team.model.on("Send it", Call("publish_artifact", **arguments), "Sent.")
    await team.say("Send it")
    await team.post("Sent.")


def posted(chat, place=None):
    return {name: data for post in chat.posts(place) for name, data in post.files.items()}


async def test_markdown_becomes_a_word_file_without_secrets(team, chat, model):
    await team.start()
    await publish(team, path="memo.docx", name="Memo", content=f"{MEMO}\n{model.key}")
    await team.settled()

    memo = docx.Document(BytesIO(posted(chat)["Memo.docx"]))
    assert [(each.style.name, each.text) for each in memo.paragraphs[:5]] == [
        ("Heading 1", "Spring plan"),
        ("Normal", "Sow early, as the guide says."),
        ("List Paragraph", "Dig"),
        ("List Paragraph", "North bed"),
        ("List Paragraph", "Sow"),
    ]
    assert "1. Dig\n\n - North bed\n\n2. Sow" in formats.text_of(posted(chat)["Memo.docx"], "")
    assert memo.paragraphs[1].hyperlinks[0].url == "https://example.org/guide"
    assert [cell.text for cell in memo.tables[0].rows[1].cells] == ["Kale", "3"]
    assert model.key not in memo.element.xml
    assert not any("new file" in post.text for post in chat.posts())


@on_slack
async def test_a_revision_says_that_it_is_a_new_file(team):
    await team.start()
    await team.ask("Read this", files={"contract.docx": samples.docx("Pay in 30 days.")})
    await publish(team, path="revised.docx", content="Pay in 60 days.")
    await team.post("revised.docx is a new file, made from text. It has none of the original's")


@on_slack
async def test_a_format_that_cannot_be_made_is_never_faked(team, chat):
    workdir = team.folder / "shed"
    workdir.mkdir()
    (workdir / "memo.docx").write_text(MEMO)
    await team.start(workdir=str(workdir))
    for name in ("memo.PDF", "memo.doc", "logo.png"):
        refused = await team.use("publish_artifact", path="memo.md", name=name, content=MEMO)
        assert "cannot make" in refused["message"]
    assert "not a real .docx" in (await team.use("publish_artifact", path="memo.docx"))["message"]
    await team.settled()
    assert not posted(chat)


def test_an_outline_becomes_a_deck_and_what_does_not_fit_runs_on():
    points, rows = [f"Point {n}" for n in range(20)], [f"Row {n}" for n in range(20)]
    outline = "# Harvest\n\nAutumn\n\n## Points\n\nNotes: Smile\n\n"
    outline += "".join(f"- {point}\n" for point in points)
    outline += "\n## Rows\n\n| Bed |\n|-|\n" + "".join(f"| {row} |\n" for row in rows)
    deck = pptx.Presentation(BytesIO(slides.write(outline)))
    cover, *rest = deck.slides

    assert [shape.text for shape in cover.shapes] == ["Harvest", "Autumn"]
    assert [slide.shapes.title.text for slide in rest] == ["Points", "Points", "Rows", "Rows"]
    assert rest[0].notes_slide.notes_text_frame.text == "Smile"
    assert "\n".join(slide.placeholders[1].text for slide in rest[:2]).split("\n") == points
    tables = [[cell.text for cell in slide.shapes[1].table.iter_cells()] for slide in rest[2:]]
    assert tables[0] + tables[1][1:] == ["Bed", *rows] and tables[1][0] == "Bed"
    shapes = [shape for slide in rest for shape in slide.shapes]
    assert all(shape.top + shape.height <= deck.slide_height for shape in shapes)


@pytest.mark.parametrize("write", [word.write, slides.write])
def test_no_figure_is_changed_or_dropped_as_markdown(write):
    made = write("# Size\n\nIt is 2*3*4, or *about* that.")
    if write is word.write:
        text = docx.Document(BytesIO(made)).paragraphs[-1].text
    else:
        text = formats.text_of(made, "deck.pptx")
    assert "It is 2*3*4, or about that." in text
    with pytest.raises(Refusal, match="Line 3 has more cells"):
        write("| a | b |\n|---|---|\n| 1 | 2 | 3 |")
