"""A scripted model on loopback that speaks the API of each provider that Roost has."""

from tests.fakes.model.request import Request
from tests.fakes.model.script import Call, Cite, Cutoff, Drop, EarlyEnd, Fail, Garbled, Hold, Think
from tests.fakes.model.server import FakeModel

__all__ = [
    "Call",
    "Cite",
    "Cutoff",
    "Drop",
    "EarlyEnd",
    "Fail",
    "FakeModel",
    "Garbled",
    "Hold",
    "Request",
    "Think",
]
