"""The web server, on a listening socket that `up` hands over.

Waitress takes in a whole request before giving it a thread, so phones on a slow network hold up
nobody else.
"""

import gc
import json
import signal
import socket
import sys
from importlib import import_module
from typing import Any

from django.conf import settings
from django.urls import get_resolver
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.utilities import RequestEntityTooLarge

from labsite.oversize import too_large
from labsite.wsgi import application

THREADS = 8


class TooLarge(RequestEntityTooLarge):
    def to_response(self, ident: str | None = None) -> Any:
        return "413 Content Too Large", [("Content-Type", "application/json")], self.body.encode()


class Parser(HTTPRequestParser):
    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        if isinstance(self.error, RequestEntityTooLarge):
            self.error = TooLarge(json.dumps(too_large()))
            self.expect_continue = False  # Waitress would invite the body that it has refused.
        return consumed


class Channel(HTTPChannel):
    parser_class = Parser


def serve(listener: socket.socket) -> None:
    get_resolver().check()  # Imports the views now, so the first visitor does not wait for that.
    import_module("scipy.special")  # Nor the first slide to be opened for this.
    # Requests make many short-lived objects, and collecting them would walk all of Django's too.
    gc.freeze()
    gc.set_threshold(50_000)
    behind_proxy: dict[str, Any] = {
        "trusted_proxy": settings.SMEARLAB_PROXY,
        "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-proto"},
    }
    server: Any = create_server(
        application,
        sockets=[listener],
        threads=THREADS,
        ident="Smearlab",
        connection_limit=400,
        asyncore_use_poll=True,
        recv_bytes=256 * 1024,
        max_request_body_size=settings.SMEARLAB_MAX_BODY_BYTES + 1,
        **(behind_proxy if settings.SMEARLAB_URL else {}),
    )
    server.channel_class = Channel
    signal.signal(signal.SIGTERM, lambda *signal_and_frame: sys.exit())
    server.run()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
