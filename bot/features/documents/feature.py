"""The reader of attached documents, and the tool that reads on in them."""

from bot.config import Config
from bot.features.documents import reading, tool
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(file_readers=(reading.read,), tools=(tool.read_file,))
