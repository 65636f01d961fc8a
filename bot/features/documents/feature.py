"""The reader of attached files, and the tools that read one, query it or hand one back."""

from bot.config import Config
from bot.features.documents import publishing, reading, tool
from bot.features.documents.tables import tools as tables
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    queries = (tables.query_data, tables.chart) if tables.is_installed() else ()
    return Feature(
        file_readers=(reading.read,),
        tools=(tool.read_file, publishing.publish_artifact, *queries),
        turn_context=(tables.hint,),
    )
