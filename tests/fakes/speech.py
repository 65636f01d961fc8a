"""A transcription endpoint in OpenAI's form, which goes by a file's name as OpenAI's does."""

from aiohttp import web
from aiohttp.test_utils import TestServer

FORMATS = ("flac", "m4a", "mp3", "mp4", "ogg", "wav", "webm")
OPUS = b"OggS" + bytes(24) + b"OpusHead"


def clip(words, start=OPUS):
    """Bytes that open as a sound file does, and in which this server hears `words`."""
    return start + b"\0says:" + words.encode()


class FakeSpeech:
    key = "dummy-speech-key"

    def __init__(self):
        self.requests = []
        """The model and file name of each."""
        self.failures = []
        """The statuses of the next answers."""
        self.hold = None
        """A `Hold` at which each request waits."""
        app = web.Application(client_max_size=25_000_000)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self._server = TestServer(app, host="127.0.0.1")

    async def __aenter__(self):
        await self._server.start_server()
        return self

    async def __aexit__(self, *error):
        await self._server.close()

    @property
    def url(self):
        return str(self._server.make_url("/v1"))

    async def _transcribe(self, request):
        form = await request.post()
        with form["file"].file as file:
            data = file.read()
        self.requests.append((form["model"], form["file"].filename))
        if self.hold:
            await self.hold.wait()
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"error": {"code": "invalid_api_key"}}, status=401)
        if form["file"].filename.rpartition(".")[2] not in FORMATS:
            return web.json_response({"error": {"message": "Invalid file format."}}, status=400)
        if self.failures:
            return web.json_response({"error": {}}, status=self.failures.pop(0))
        return web.json_response({"text": " " + data.partition(b"says:")[2].decode()})
