"""The reader of attached documents, and the tools that read a file and hand one over."""

from bot.config import Config
from bot.features.documents import publishing, reading, tool
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        file_readers=(reading.read,), tools=(tool.read_file, publishing.publish_artifact)
    )
