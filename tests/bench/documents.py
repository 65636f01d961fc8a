"""What it costs to read a long PDF with its layout, beside taking its bare text as 0.2.0 did."""

import resource

from bot.base import sandbox
from bot.base.documents import pdf
from tests.bench.report import slowdown
from tests.features.documents import samples

PROSE = "The tenant shall keep the garden and its fences in good order, and pay for the water used"


def bare_text(data):
    import pypdfium2

    return [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data)]


async def processor_time(function, data):
    """The least of five child processes, each from its start."""
    spent = []
    for _ in range(5):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        await sandbox.run(function, data)
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(spent)


async def long_pdf():
    prose = [(50, 750 - 12 * n, PROSE) for n in range(35)]
    table = [(x, 300 - 12 * n, f"{n * x:,}.00") for n in range(10) for x in (50, 200, 300, 400)]
    data = samples.pdf_of([samples.placed(*prose, *table)] * 100)
    assert pdf.read(data).text.count("| 450.00 | 1,800.00 | 2,700.00 | 3,600.00 |") == 100
    seconds, bare = [await processor_time(each, data) for each in (pdf.read, bare_text)]
    yield slowdown("Reading a 100-page PDF, processor time", seconds, 3, **{"bare text": bare})
