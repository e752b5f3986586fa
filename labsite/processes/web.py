"""The web server, on the listening sockets that `up` hands over: one for HTTP, and one for HTTPS.

Waitress takes in a whole request before giving it a thread, so phones on a slow network hold up
nobody else.
"""

import gc
import json
import logging
import os
import signal
import socket
import sys
import threading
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


def serve(listener: socket.socket, https_listener: socket.socket | None = None) -> None:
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
    if https_listener:
        threading.Thread(target=_serve_https, args=[https_listener], daemon=True).start()
    server.run()


def _serve_https(listener: socket.socket) -> None:
    try:
        from labsite.https import server

        server.serve(application, listener, THREADS)
    except BaseException:
        logging.getLogger(__name__).exception("The HTTPS server has failed.")
    os._exit(1)  # `up` then starts both again.


if __name__ == "__main__":
    serve(*(socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:]))
