import pytest

from bot.runs.silence import asks_for_silence


@pytest.mark.parametrize(
    ("answer", "silent"),
    [
        ("ROOST_NO_UPDATE", True),
        ("Checked the notes.\r\n\r\nROOST_NO_UPDATE.\r\n", True),
        ("**ROOST\\_NO\\_UPDATE**", True),
        ("```text\nROOST_NO_UPDATE\n```", True),
        ("ROOST_NO_UPDATE\nBut the pond has frozen.", False),
        ("The pond has frozen, so this is no ROOST_NO_UPDATE", False),
        ("", False),
    ],
)
def test_only_the_last_line_counts(answer, silent):
    assert asks_for_silence(answer) is silent
