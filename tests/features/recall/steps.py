"""Reading a transcript as the model gets it."""

import re
from collections import namedtuple

Line = namedtuple("Line", "id name text")
_LINE = re.compile(r"^\+?(m\d+)(?: \d\d-\d\d)?(?: \d\d:\d\d)? ([^:\n]+): (.*)", re.MULTILINE)


def lines_in(transcript):
    """The first line of each message."""
    return [Line(*found) for found in _LINE.findall(transcript)]
