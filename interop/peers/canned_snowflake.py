"""A server of Snowflake's session protocol that gives every statement one reply, for comparing two clients."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from peers.fakesnow import Fakesnow


@dataclass
class Canned:
    # It is reached just as fakesnow is.
    address: Fakesnow
    # The `data` of the reply.
    data: Mapping[str, Any] = field(default_factory=dict)
    # What GET gives, by path.
    chunks: dict[str, bytes] = field(default_factory=dict)


@contextmanager
def canned_snowflake() -> Iterator[Canned]:
    login = {"token": "t", "masterToken": "m", "sessionId": 1, "parameters": [{"name": "TIMEZONE", "value": "UTC"}]}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("content-length", 0)))
            data = canned.data if "query-request" in self.path else login
            self.reply(json.dumps({"success": True, "code": None, "message": None, "data": data}).encode())

        def do_GET(self) -> None:
            self.reply(canned.chunks[self.path])

        def reply(self, body: bytes) -> None:
            self.send_response_only(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        canned = Canned(Fakesnow(server.server_port))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield canned
        finally:
            server.shutdown()
