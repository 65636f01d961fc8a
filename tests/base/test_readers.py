"""Documents read as a person sees them."""

from email.message import EmailMessage
from io import BytesIO

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from bot.base.documents import formats, gaps, kinds
from bot.base.refusal import Refusal
from bot.features.web import reading
from tests.features.documents import samples
from tests.features.documents.samples import placed

pytestmark = pytest.mark.filterwarnings("ignore:SOCKS support")  # From importing trafilatura.


def word(body, **parts):
    return formats.text_of(samples.word(body, **parts), "a.docx")


def pdf(*drawings, annotations=()):
    return formats.text_of(samples.pdf_of(drawings, annotations), "a.pdf")


def run(text, look=""):
    return f"<r><rPr>{look}</rPr><t>{text}</t></r>"


def line(text, settings=""):
    return f"<p><pPr>{settings}</pPr>{run(text)}</p>"


def test_changes_and_comments_show_with_their_authors():
    text = word(
        f'<p>{run("Pay in ")}<commentRangeStart id="0"/>'
        '<del author="Bo"><r><delText>30</delText></r></del>'
        f'<ins author="Bo">{run("9")}</ins><ins author="Bo">{run("0")}</ins>'
        '<r><commentReference id="0"/><footnoteReference id="2"/></r></p>',
        comments=f'<comment id="0" author="Cy">{line("No.")}</comment>',
        footnotes=f'<footnote id="2">{line("Working days.")}</footnote>',
    )
    assert text.startswith("(This file has tracked changes.")
    assert text.endswith(
        "Pay in [deleted by Bo: 30][inserted by Bo: 90] [comment by Cy on “~~30~~90”: No.] "
        "[footnote 1: Working days.]"
    )


def test_clauses_have_the_numbers_that_word_gives_them():
    def clause(text, level, id=1):
        return line(text, f'<numPr><ilvl val="{level}"/><numId val="{id}"/></numPr>')

    forms = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
    levels = "".join(
        f'<lvl ilvl="{n}"><start val="1"/><numFmt val="{style}"/><lvlText val="{form}"/></lvl>'
        for n, (style, form) in enumerate(forms)
    )
    text = word(
        clause("Scope", 0)
        + clause("Work", 1)
        + line("Between.")
        + line("Fees", '<pStyle val="Mine"/>')
        + clause("Late", 1)
        + clause("Fine", 2) * 2
        + clause("Annex", 0, id=2)
        + clause("Map", 0, id=2),
        numbering=f'<abstractNum abstractNumId="7">{levels}</abstractNum>'
        '<num numId="1"><abstractNumId val="7"/></num><num numId="2"><abstractNumId val="7"/>'
        '<lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num>',
        styles='<style styleId="Mine"><basedOn val="Base"/></style><style styleId="Base">'
        '<pPr><numPr><numId val="1"/></numPr><outlineLvl val="0"/></pPr></style>',
    )
    assert " ".join(text.split()) == (
        "1. Scope 1.1 Work Between. # 2. Fees 2.1 Late (i) Fine (ii) Fine 1. Annex 2. Map"
    )


def box(state):
    return f"<r><fldChar><ffData><checkBox>{state}</checkBox></ffData></fldChar></r>"


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (run("10") + run("6", '<vertAlign val="superscript"/>'), "10⁶"),
        (box('<default val="0"/><checked/>') + box('<default val="0"/>'), "☒☐"),
        ('<r><sym font="Wingdings" char="F0FE"/></r>', "☑"),
        (run("old", "<strike/>") + run("aside", "<vanish/>"), "~~old~~[hidden text: aside]"),
        (f"<oMath><f><num>{run('a+b')}</num><den>{run('2')}</den></f></oMath>", "(a+b)/2"),
        (f"<sdt><sdtPr><showingPlcHdr/></sdtPr>{run('Name')}</sdt>", "[not filled in: Name]"),
        (
            f"<r><AlternateContent><Choice><drawing><txbxContent>{line('Once')}</txbxContent>"
            f"</drawing></Choice><Fallback>{run('Once')}</Fallback></AlternateContent></r>",
            "[text box: Once]",
        ),
    ],
)
def test_marks_in_a_paragraph_keep_their_meaning(content, shown):
    assert word(f"<p>{content}</p>") == shown


def test_margins_and_merged_cells_show_and_a_picture_is_named():
    def cell(text, merge=""):
        return f"<tc><tcPr>{merge}</tcPr>{line(text)}</tc>"

    top = cell("North", '<vMerge val="restart"/>') + cell("30", '<gridSpan val="2"/>')
    text = word(
        f"<tbl><tr>{top}</tr><tr>{cell('', '<vMerge/>')}{cell('a|b')}{cell('c')}</tr></tbl>"
        f'{samples.PICTURE}<sectPr><headerReference id="r0"/><footerReference id="r1"/></sectPr>',
        header='<p><r><pict><textpath string="DRAFT"/></pict></r></p>',
        footer=line("IBAN 12"),
    )
    assert text.split("\n\n") == [
        "[page header: DRAFT]",
        "[page footer: IBAN 12]",
        "| North | 30 | (merged: 30) |\n| --- | --- | --- |\n| (merged: North) | a\\|b | c |",
        "(Not shown: picture: The beds)",
    ]
    assert gaps.summary(text) == "Roost did not read 1 picture."


def test_a_slide_shows_its_charts_data_and_whether_it_is_hidden():
    deck, figures = pptx.Presentation(), CategoryChartData(number_format="0%")
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.element.set("show", "0")
    figures.categories = ["Q1", "Q2"]
    figures.add_series("Share", (None, 0.25))
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    deck.save(file := BytesIO())
    text = formats.text_of(file.getvalue(), "a.pptx")
    assert text.startswith("## Slide 1 (hidden") and text.endswith("--- |\n| Share | Q2 | 25% |")


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 612 0 cm\n", "0 -1 1 0 0 792 cm\n"])
def test_a_pdfs_table_keeps_its_columns_from_page_to_page(turn):
    by_column = placed((50, 500, "Party"), (50, 488, "Acme Ltd"), (50, 476, "Birch"))
    by_column += placed((200, 500, "Paid out"), (260, 488, "200.00"))
    by_column += placed((300, 500, "Paid in"), (365, 476, "75.00"))
    text = pdf(turn + by_column, turn + placed((50, 500, "Cedar"), (370, 500, "9.00")))
    assert [each for each in text.splitlines() if each.startswith("| ") and "---" not in each] == [
        "| Party | Paid out | Paid in |",
        "| Acme Ltd | 200.00 |  |",
        "| Birch |  | 75.00 |",
        "| Cedar |  | 9.00 |",
    ]


def test_columns_of_prose_are_read_one_after_the_other():
    lines = [
        (x, 700 - 11 * n, f"Line {n} of the column at {x}") for x in (50, 300) for n in range(6)
    ]
    assert pdf(placed(*lines)).splitlines()[2:] == [text for *_, text in lines]


def test_a_pdf_shows_what_was_filled_in_struck_out_and_noted():
    text = pdf(
        placed((50, 700, "Name:"), (50, 600, "Agreed"), (50, 500, "Pay in 30 days"))
        + "77.5 502.5 m 87.5 502.5 l S",
        annotations=[
            "/Subtype /Widget /FT /Tx /T (who) /V (Dana) /Rect [100 695 300 712]",
            "/Subtype /Widget /FT /Btn /T (ok) /V /Yes /AS /Yes /Rect [100 598 110 608]"
            " /AP << /N << /Yes 1 0 R >> >>",
            "/Subtype /Highlight /T (Cy) /Contents (Too soon) /Rect [50 498 66 508]"
            " /QuadPoints [50 508 66 508 50 498 66 498]",
        ],
    )
    assert "Name:  [who: Dana]\nAgreed  ☒" in text
    assert text.endswith("Pay in ~~30~~ days\n\n[highlight by Cy on “Pay”: Too soon]")


def test_a_picture_beside_a_pdfs_text_is_named_until_its_page_is_seen():
    picture = "q {0} 0 0 {0} 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n".format
    text = pdf(placed((20, 700, "word " * 25)) + picture(300) + picture(20))
    assert gaps.summary(text) == "Roost did not read 1 picture."
    assert gaps.summary(text, pages_seen=[1]) == ""


def test_mail_is_read_with_its_attachments():
    mail, earlier = EmailMessage(), EmailMessage()
    mail["From"], mail["Subject"], earlier["Subject"] = "Zoë <z@example.org>", "Grüße", "Before"
    earlier.set_content("Café", charset="iso-8859-1")
    mail.set_content("Open this in a browser.")
    mail.add_alternative("<p>Pay <b>€30</b></p>", subtype="html", cte="base64")
    for name, data in [("a.docx", samples.docx("Terms")), ("b.zip", samples.archive({"b": ""}))]:
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    mail.add_attachment(earlier)
    text = formats.text_of(mail.as_bytes(), "Saved.EML")
    assert text.split("\n\n") == [
        "From: Zoë <z@example.org>\nSubject: Grüße",
        "Pay **€30**",
        *("## Attachment: a.docx", "Terms", "## Attachment: b.zip"),
        "(Not shown: enclosed file: it is an archive. Unpack it, and send the files that matter)",
        *("## Attached mail", "Subject: Before", "Café"),
    ]


@pytest.mark.parametrize(
    ("data", "name", "advice"),
    [
        (
            kinds.COMPOUND_FILE + bytes(16) + "WordDocument".encode("utf-16-le"),
            "a.doc",
            "Save it as .docx",
        ),
        (
            kinds.COMPOUND_FILE + bytes(16) + "WordDocument".encode("utf-16-le"),
            "a.docx",
            "old Word file",
        ),
        (kinds.ZIP + bytes(26) + b"mimetypeapplication/vnd.oasis.opendocument.text", "a", ".docx"),
        (samples.archive({"a.txt": "Beans"}), "a.zip", "Unpack it"),
    ],
    ids=["doc", "misnamed", "odt", "zip"],
)
def test_a_format_that_is_not_read_is_refused_with_what_to_send(data, name, advice):
    with pytest.raises(Refusal, match=advice):
        formats.text_of(data, name)


def test_a_log_loses_its_colours_and_a_guessed_encoding_is_said():
    log = b"\x1b[1;32mINFO\x1b[0m ok\r\n" * 30 + b"up\0\r"
    assert formats.text_of(log, "a.log") == "INFO ok\n" * 30 + "up\n"
    short = formats.text_of(b"\x1b[1;32mINFO\x1b[0m ok\0\r\nup\r", "a.log")
    assert short == "INFO ok\nup\n" or "is a guess" in gaps.summary(short)
    assert "is a guess" in gaps.summary(formats.text_of("Café £30".encode("cp1252"), "a.txt"))


def page(body):
    markup = f"<html><body>{body}</body></html>".encode()
    return reading.read("https://example.org", "text/html", "utf-8", markup)


def test_no_post_of_a_long_thread_is_out_of_reach():
    def post(n):
        return "".join(
            f"<p>Post {n}, thought {m}, on how kale is best sown.</p>" for m in range(130)
        )

    replies = "".join(f'<div class="comment">{post(n)}</div>' for n in range(1, 9))
    thread = page(f"<article>{post(0)}</article><aside>{replies}</aside>")
    assert all(f"Post {n}, thought 129" in thread.document.text for n in range(9))
    assert not thread.main_end
    article = page(f"<article>{post(0)}</article><footer>Up to 10<sup>6</sup> seeds</footer>")
    assert "10⁶ seeds" in article.document.text[article.main_end :] and article.main_end > 5_000


def test_a_page_that_its_script_fills_in_says_so():
    prose = "<p>Kale is sown in spring, and again in late summer.</p>" * 9
    for body, is_said in [("Wait", True), (f"{prose}<p>Loading…</p>", True), (prose, False)]:
        text = page(f"{body}<script>go()</script>").document.text
        assert ("needs JavaScript" in gaps.summary(text)) == is_said


def rectangles(*boxes):
    return (
        "0.5 g "
        + "".join(f"{x} {y} {width} {height} re " for x, y, width, height in boxes)
        + "f 0 g\n"
    )


def dot(x, y):
    return (
        f"{x} {y} m {x} {y + 1} {x + 1} {y + 2} {x + 2} {y + 2} c "
        f"{x + 3} {y + 2} {x + 4} {y + 1} {x + 4} {y} c "
        f"{x + 4} {y - 1} {x + 3} {y - 2} {x + 2} {y - 2} c "
        f"{x + 1} {y - 2} {x} {y - 1} {x} {y} c f\n"
    )


def picture(x, y):
    return f"q 60 0 0 20 {x} {y} cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 00> EI Q\n"


GRID = [(x, y, width, 14) for x, width in ((50, 90), (140, 40)) for y in (400, 414, 428)]
ROUNDED = "55 380 m 195 380 l 198 380 200 382 200 385 c 200 450 l 50 450 l 50 380 l S\n"


@pytest.mark.parametrize(
    ("drawing", "unread"),
    [
        ("100 300 m 150 380 l 200 340 l 250 420 l S", "diagram"),
        ("100 300 m 150 380 l S 150 380 m 200 340 l S", "diagram"),
        ("100 300 m 150 300 l 150 340 l 200 340 l 200 400 l S", "diagram"),
        ("200 300 m 260 300 l 260 333 233 360 200 360 c f", "diagram"),
        (rectangles((100, 300, 20, 50), (130, 300, 20, 90)), "diagram"),
        (rectangles((100, 300, 50, 9), (130, 315, 120, 9), (200, 330, 70, 9)), "diagram"),
        (dot(100, 300) + dot(140, 350), "diagram"),
        (picture(300, 200) + picture(400, 200), "picture"),
        (picture(50, 740) + "500 730 m 520 770 l 540 730 l f", None),
        (rectangles(*GRID) + "50 400 m 180 400 l 50 400 m 50 442 l S " + ROUNDED, None),
        (dot(40, 503) + rectangles((50, 498, 200, 11), (50, 486, 120, 11)), None),
    ],
)
def test_a_pdf_names_its_charts_and_not_its_logos_rules_or_bullets(drawing, unread):
    prose = "Sales rose in each quarter of the year, as the figure on this page shows."
    text = pdf(f"{drawing}\n{placed((50, 500, prose), (50, 488, prose))}")
    assert gaps.summary(text) == (f"Roost did not read 1 {unread}." if unread else "")
    assert gaps.summary(text, pages_seen=[1]) == ""
