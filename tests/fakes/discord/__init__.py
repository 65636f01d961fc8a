"""A loopback Discord: one server with its channels, behind the REST API and the gateway."""

from tests.fakes.discord.server import FakeDiscord

__all__ = ["FakeDiscord"]
