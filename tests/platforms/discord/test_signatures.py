"""Recognising a post whose signature has changed since it was sent."""

import pytest

from platforms.content import Post, Signature
from platforms.discord.outgoing import message_body, without_signature


@pytest.mark.parametrize("footer", ["", "Revision 1 · 1 block"])
def test_a_signed_post_can_be_read_as_the_unsigned_one(footer):
    signed = Post("Sow.\nWater.", footer=footer, signature=Signature("Moss", ""))
    unsigned = Post("Sow.\nWater.", footer=footer)
    assert without_signature(message_body(signed)["content"]) == message_body(unsigned)["content"]
