"""Registers the card for a request to an editor, and its buttons."""

from bot.config import Config
from bot.features.edit_requests import requests
from bot.kernel.access import editors
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        subjects={editors.REQUEST: requests.render},
        actions={requests.APPROVE: requests.approve, requests.DECLINE: requests.decline},
    )
