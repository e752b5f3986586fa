"""The HTTPS server. Waitress has no TLS, so Uvicorn serves the same application beside it."""

import asyncio
import socket
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import uvicorn
from a2wsgi import WSGIMiddleware
from django.conf import settings

from labsite.https import certificates

# As in Waitress: how long a connection may be silent, and how much of a body stays in memory.
IDLE_SECONDS, MEMORY_BYTES = 120, 512 * 1024
# Of about 4 kB each. A slow phone holds no thread while it fetches a photo.
RESPONSE_CHUNKS = 4096
CLOSE = [(b"connection", b"close")]


class WholeRequests:
    """Takes in a whole request before giving it a thread, as Waitress does."""

    def __init__(self, application: Any, threads: int) -> None:
        def with_body(environ: Any, start_response: Any) -> Any:
            scope = environ["asgi.scope"]
            whole = {"wsgi.input": scope["body"], "CONTENT_LENGTH": str(scope["body_length"])}
            return application(environ | whole, start_response)

        self.threads = WSGIMiddleware(with_body, threads, RESPONSE_CHUNKS)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with SpooledTemporaryFile(MEMORY_BYTES) as body:
            # The application refuses a body that is too long, without reading it.
            length = int(dict(scope["headers"]).get(b"content-length", 0))
            if length <= settings.SMEARLAB_MAX_BODY_BYTES:
                if not await _read_into(body, receive):
                    await send({"type": "http.response.start", "status": 408, "headers": CLOSE})
                    return await send({"type": "http.response.body"})
                length = body.tell()
                body.seek(0)
            await self.threads(scope | {"body": body, "body_length": length}, receive, send)


async def _read_into(body: IO[bytes], receive: Any) -> bool:
    """False if the client left or fell silent."""
    message: dict[str, Any] = {"more_body": True}
    while message.get("more_body") and body.tell() <= settings.SMEARLAB_MAX_BODY_BYTES:
        try:
            message = await asyncio.wait_for(receive(), IDLE_SECONDS)
        except TimeoutError:
            return False
        if "body" not in message:
            return False
        body.write(message["body"])
    return True


def serve(application: Any, listener: socket.socket, threads: int) -> None:
    config = uvicorn.Config(
        WholeRequests(application, threads),
        ssl_certfile=certificates.server_file(),
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        limit_concurrency=400,
    )
    # Or a phone that left the network before it asked for anything would be waited for forever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # Windows' default loop cannot take over a socket that an earlier server listened on.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(uvicorn.Server(config).serve([listener]))
