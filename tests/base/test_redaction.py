import io
import logging

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.base.redaction import RedactingFormatter, Redactor
from bot.cli.shared import log_to_stderr

TOKEN = "xoxb-1234-abcd"


def test_every_occurrence_is_redacted():
    redact = Redactor([TOKEN, "a.c+[d]$\\1"])
    assert redact(f"{TOKEN}, x{TOKEN}x a.c+[d]$\\1") == "[redacted], x[redacted]x [redacted]"


def test_short_placeholders_are_left_alone():
    redact = Redactor(["", "ollama", "  none    "])
    assert redact("none on ollama") == redact.partial("none on ollama") == "none on ollama"


def test_secrets_that_overlap_leave_nothing_showing():
    redact = Redactor(["12345678", "12345678-more", "5678-more-still"])
    assert redact("a 12345678-more-still b") == "a [redacted] b"


def test_a_stream_withholds_what_could_become_a_secret():
    redact = Redactor([TOKEN])
    assert redact.partial("It is xoxb-12") == "It is "
    assert redact.partial("It is xoxb-12!") == "It is xoxb-12!"
    assert redact.partial(f"It is {TOKEN}") == "It is [redacted]"
    assert redact("A box") == "A box"


SECRETS = st.lists(st.text("ab", min_size=8, max_size=11), min_size=1, max_size=3)


@settings(derandomize=True, deadline=None)
@given(secrets=SECRETS, data=st.data())
def test_a_stream_never_shows_what_the_finished_text_hides(secrets, data):
    pieces = st.sampled_from(secrets) | st.text("ab ", max_size=4)
    text = "".join(data.draw(st.lists(pieces, max_size=6)))
    redact = Redactor(secrets)
    finished = redact(text)
    assert not any(secret in finished for secret in secrets)
    for end in range(len(text) + 1):
        assert finished.startswith(redact.partial(text[:end]))


def test_a_log_record_is_redacted_with_its_arguments_and_traceback():
    handler = logging.StreamHandler(output := io.StringIO())
    handler.setFormatter(RedactingFormatter(Redactor([TOKEN]), "%(levelname)s %(message)s"))
    logger = logging.Logger("test")
    logger.addHandler(handler)
    try:
        raise ValueError(TOKEN)
    except ValueError:
        logger.exception("Sent %s", {"token": TOKEN})
    assert output.getvalue().startswith("ERROR Sent {'token': '[redacted]'}\nTraceback")
    assert output.getvalue().endswith("ValueError: [redacted]\n")


def test_the_programs_own_log_is_redacted(monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    log_to_stderr(Redactor([TOKEN]))
    logging.getLogger("bot").warning("Sent %s", TOKEN)
    assert capsys.readouterr().err.endswith("Sent [redacted]\n")
