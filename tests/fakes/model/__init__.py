"""A scripted model on loopback that speaks the OpenAI and Anthropic APIs."""

from tests.fakes.model.request import Request
from tests.fakes.model.script import Call, Cutoff, Drop, Fail, Garbled, Hold, Think
from tests.fakes.model.server import FakeModel

__all__ = ["Call", "Cutoff", "Drop", "Fail", "FakeModel", "Garbled", "Hold", "Request", "Think"]
