"""An HTTP server in a thread of its own."""

import ipaddress
import socket
import threading
from collections.abc import Callable
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fitgap.errors import FitgapError
from fitgap.serving.routes import Routes, as_json

_GRACE = 10  # seconds for the requests in flight, once it is told to stop


def listen(host: str, port: int) -> socket.socket:
    """Take the port. Clients that come before the server is ready wait in its queue."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise FitgapError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener


def _refusing_in_json(app: ASGIApp, most_bytes: int) -> ASGIApp:
    """Starlette would refuse a request that declares too great a length in plain text."""
    error = f"The request is over the server's --max-megabytes, {most_bytes / 2**20:g}."

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        length = Headers(scope=scope).get("content-length", 0) if scope["type"] == "http" else 0
        answer = JSONResponse({"error": error}, 413) if int(length) > most_bytes else app
        await answer(scope, receive, send)

    return checked


class Server:
    """A running server.

    Attributes:
        url: that of its page.
        is_private: whether only this machine can reach it.
    """

    def __init__(
        self, listener: socket.socket, routes: Routes, most_bytes: int, on_stop: Callable[[], None]
    ) -> None:
        address, port, *_ = listener.getsockname()
        host = f"[{address}]" if ":" in address else address
        self.url, self.is_private = (
            f"http://{host}:{port}",
            ipaddress.ip_address(address).is_loopback,
        )
        # A web page could otherwise reach it, under a name of its own that leads to this machine.
        names = [host, "localhost"] if self.is_private else ["*"]
        app: ASGIApp = Starlette(
            routes=routes.listed(),
            middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=names)],
            exception_handlers={HTTPException: as_json},
            max_body_size=most_bytes,
        )
        app = _refusing_in_json(app, most_bytes)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=_GRACE)
        )
        self._on_stop = on_stop
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def __repr__(self) -> str:
        return f"Server at {self.url}"

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with self:
            threading.Event().wait()

    def stop(self) -> None:
        """Finish the requests in flight, and free the port."""
        self._server.should_exit = True
        self._thread.join()
        self._on_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
