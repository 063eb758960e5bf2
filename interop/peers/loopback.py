"""Small HTTP servers of the tests' own."""

import http.client
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# A status, headers and a body. `None` drops the connection.
Reply = tuple[int, list[tuple[str, str]], bytes] | None


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve_reads(answer: Callable[[BaseHTTPRequestHandler], Reply]) -> AbstractContextManager[str]:
    """Answers GET and HEAD at the URL that it gives."""

    class Handler(QuietHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            reply = answer(self)
            if reply is None:
                self.close_connection = True
                return
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in {"content-length": str(len(body)), **{k.lower(): v for k, v in headers}}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

    return serve(Handler)


@contextmanager
def serve(handler: type[QuietHandler]) -> Iterator[str]:
    """Serves on a free port, at the URL that it gives."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forward(request: BaseHTTPRequestHandler, url: str) -> Reply:
    """Passes a request on with its own `Host`, so that its signature still holds."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as upstream:
        upstream.request(request.command, request.path, headers=dict(request.headers))
        reply = upstream.getresponse()
        return (
            reply.status,
            [each for each in reply.getheaders() if each[0].lower() != "transfer-encoding"],
            reply.read(),
        )
