"""Registers the offer of a new channel, its buttons, and the `channels` command."""

from bot.config import Config
from bot.features.channels import changing, listing, offering
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(listing.channels,),
        actions={
            offering.ADD: changing.add_button,
            listing.REMOVE: changing.remove_menu,
            listing.PAGE: listing.page_button,
        },
        unlisted_channel=(offering.offer,),
    )
