"""A Slack on loopback: Web API, Socket Mode, signed HTTP requests, files and canvases."""

from tests.fakes.slack.fake import FakeSlack

__all__ = ["FakeSlack"]
