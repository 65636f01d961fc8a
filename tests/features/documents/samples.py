"""Small documents of each kind."""

import re
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

GREEN_HEIC = Path(__file__).with_name("green.heic").read_bytes()
"""A plain green picture, 96 by 64."""
OFFICE = "http://schemas.openxmlformats.org"
ENCRYPTION = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"


PICTURE = '<p><r><drawing><docPr descr="The beds"/><blip/></drawing></r></p>'
"""For `word`."""


def archive(members):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def relationships(*targets):
    listed = "".join(
        f'<Relationship Id="r{n}" Type="{OFFICE}/officeDocument/2006/relationships/{kind}" '
        f'Target="{target}"/>'
        for n, (kind, target) in enumerate(targets)
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{listed}</Relationships>'


def docx(*paragraphs, table=()):
    def paragraph(text):
        return f"<p><r><t>{text}</t></r></p>"

    rows = ("".join(f"<tc>{paragraph(cell)}</tc>" for cell in row) for row in table)
    body = "".join(map(paragraph, paragraphs))
    body += f"<tbl>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbl>"
    document = (
        f'<document xmlns="{OFFICE}/wordprocessingml/2006/main"><body>{body}</body></document>'
    )
    return archive({"word/document.xml": document})


def xlsx(name, rows, state="visible"):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    data = f"<sheetData>{data}</sheetData>"
    spaces = f'xmlns="{OFFICE}/spreadsheetml/2006/main"'
    spaces += f' xmlns:r="{OFFICE}/officeDocument/2006/relationships"'
    sheet = f'<sheet name="{name}" sheetId="1" state="{state}" r:id="r0"/>'
    return archive(
        {
            "_rels/.rels": relationships(("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": f"<workbook {spaces}><sheets>{sheet}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": relationships(("worksheet", "worksheets/sheet1.xml")),
            "xl/worksheets/sheet1.xml": f"<worksheet {spaces}>{data}</worksheet>",
        }
    )


def pptx(title, grouped, notes):
    from pptx import Presentation

    deck, file = Presentation(), BytesIO()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text = title
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = grouped
    slide.notes_slide.notes_text_frame.text = notes
    deck.save(file)
    return file.getvalue()


def word(body, **parts):
    """A Word file from XML. `parts` are such as comments="<comment…>", with any prefix left out."""

    def part(root, content):
        content = re.sub(r"(<\/?)(?=\w)", r"\1w:", f"<{root}>{content}</{root}>")
        content = re.sub(r' (\w+=")', r" w:\1", content)
        return content.replace(">", f' xmlns:w="{OFFICE}/wordprocessingml/2006/main">', 1)

    members = {f"word/{name}.xml": part(name, content) for name, content in parts.items()}
    links = relationships(*((name, f"{name}.xml") for name in parts))
    document = part("document", f"<body>{body}</body>")
    return archive({"word/document.xml": document, "word/_rels/document.xml.rels": links} | members)


def pdf(text, trailer=""):
    return pdf_of([placed((20, 700, text))], trailer=trailer)


def placed(*texts):
    """What draws each (x, y, text)."""
    return "".join(f"BT /F 9 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in texts)


def pdf_of(drawings, annotations=(), trailer=""):
    """A page for each drawing. It has no table of offsets, which readers work out themselves."""
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    notes = " ".join(f"{n + 3} 0 R" for n in range(len(annotations)))
    first = len(annotations) + 3
    pages = range(first, first + 2 * len(drawings), 2)
    form = f"/AcroForm << /Fields [{notes}] >>" if "/Widget" in "".join(annotations) else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{' '.join(f'{n} 0 R' for n in pages)}] /Count {len(pages)} >>",
        *(f"<< /Type /Annot {each} >>" for each in annotations),
    ]
    for number, drawing in zip(pages, drawings, strict=True):
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {number + 1} 0 R "
            f"/Resources {font} /Annots [{notes}] >>",
            f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n".encode()


def scan(pages=1):
    """A PDF of plain red pictures."""
    import PIL.Image

    first, *rest = [PIL.Image.new("RGB", (60, 80), "red") for _ in range(pages)]
    first.save(file := BytesIO(), "PDF", save_all=True, append_images=rest)
    return file.getvalue()
