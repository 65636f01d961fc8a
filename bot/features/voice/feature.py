"""The reader of voice clips."""

from bot.config import Config
from bot.features.voice import clips
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(file_readers=(clips.read,))
