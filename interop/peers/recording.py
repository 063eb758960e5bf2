"""A server that records what a REST client sends."""

import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer


@dataclass(frozen=True)
class Arrived:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@contextmanager
def recording_catalog(prefix: str = "", tls: ssl.SSLContext | None = None) -> Iterator[tuple[str, list[Arrived]]]:
    """A server that agrees to everything, and gives each list a second page."""
    arrived: list[Arrived] = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            arrived.append(Arrived(self.command, f"http://{headers['host']}{self.path}", headers, body))
            token = "next +/= page" if self.path.endswith("pageToken=") else None
            reply = json.dumps({"overrides": {"prefix": prefix}, "next-page-token": token}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_DELETE = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/iceberg", arrived
        finally:
            server.shutdown()
