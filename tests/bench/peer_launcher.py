"""`nanobot gateway`, on a loopback Slack. It runs in the peer's environment, and not in Roost's.

nanobot has no setting for Slack's address, so its client is given one here.
"""

import os
import socket
import sys
from functools import partialmethod

from nanobot.cli.entry import main
from slack_sdk.web.async_client import AsyncWebClient


def only_loopback(call, host_of):
    def checked(*arguments, **options):
        if (host := host_of(*arguments, **options)) not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError(f"The benchmark allows only loopback, and not {host!r}.")
        return call(*arguments, **options)

    return checked


if __name__ == "__main__":
    socket.getaddrinfo = only_loopback(socket.getaddrinfo, lambda host, *_, **__: host)
    socket.socket.connect = only_loopback(socket.socket.connect, lambda _, address: address[0])
    AsyncWebClient.__init__ = partialmethod(
        AsyncWebClient.__init__, base_url=os.environ["SLACK_API_URL"]
    )
    sys.argv = ["nanobot", "gateway"]
    sys.exit(main())
