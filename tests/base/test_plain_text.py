import pytest

from bot.base.documents import plain
from bot.features.web import reading

PRICE = "€30 – it’s"
pytestmark = pytest.mark.filterwarnings("ignore:SOCKS support")  # From importing trafilatura.


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["", PRICE, "a +AGE- b", "a " * 150_000 + PRICE], ids=len)
def test_unicode_is_read_exactly_and_without_doubt(text, encoding):
    decoded = plain.decode(text.encode(encoding))
    assert (decoded.text, decoded.doubt) == (text, "")


@pytest.mark.parametrize("media_type", ["text/plain", "text/html"])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [("ISO-8859-1", "cp1252"), ("us-ascii", "cp1252"), ("latin1", "utf-8-sig"), ("no", "utf-8")],
)
def test_a_page_reads_as_in_a_browser(media_type, label, encoding):
    page = reading.read("https://example.org", media_type, label, PRICE.encode(encoding))
    assert (page.document.text, page.guessed_encoding) == (PRICE, None)


def test_a_page_may_name_its_own_encoding():
    data = f'<meta charset="iso-8859-1"><p>{PRICE}</p>'.encode("cp1252")
    assert reading.read("https://example.org", "text/html", None, data).document.text == PRICE


def test_a_page_that_is_not_in_the_encoding_it_names_is_marked_as_a_guess():
    data = f"Café {PRICE} due".encode("cp1252")
    page = reading.read("https://example.org", "text/plain", "utf-8", data)
    assert (page.document.text, page.guessed_encoding) == (f"Café {PRICE} due", "windows-1252")


def test_a_file_with_too_few_letters_to_go_by_names_the_guess():
    decoded = plain.decode("Möhren;3 €\r\nPeas;2".encode("cp1252"))
    assert f"guessed to be {decoded.encoding}" in decoded.doubt
