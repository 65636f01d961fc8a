import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer


class Site:
    """A web server on loopback. `pages` maps a path to a response's arguments, or to a handler."""

    def __init__(self):
        self.pages = {}
        self.requests = []

    async def answer(self, request):
        self.requests.append(request.path_qs)
        page = self.pages.get(request.path, {"status": 404})
        return await page(request) if callable(page) else web.Response(**page)

    def html(self, path, title, body):
        markup = (
            f"<html><head><title>{title}</title></head><body><nav><a href=/shop>Shop</a></nav>"
            f"<article><h1>{title}</h1>{body}</article><footer>Footer text</footer></body></html>"
        )
        self.pages[path] = {"text": markup, "content_type": "text/html"}
        return self.url + path


async def serve_site():
    site, application = Site(), web.Application()
    application.router.add_route("*", "/{path:.*}", site.answer)
    async with TestServer(application, handler_cancellation=True) as server:
        site.port = server.port
        site.host = f"127.0.0.1:{server.port}"
        site.url = f"http://{site.host}"
        yield site


site = pytest.fixture(serve_site, name="site")
other_site = pytest.fixture(serve_site, name="other_site")
