"""The reference REST catalog: Iceberg Java checks and applies every request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from peers.jvm import JVM_OPTIONS, class_path
from peers.process import free_port, is_listening, server


@dataclass(frozen=True)
class ReferenceServer:
    uri: str
    warehouse: str
    log: Path


@contextmanager
def reference_server(folder: Path, *options: str, warehouse: str | None = None) -> Iterator[ReferenceServer]:
    """Serves a warehouse, by default inside `folder`. `java/RefCatalog.java` lists the `NAME=VALUE` options."""
    port, log = free_port(), folder / "server.log"
    warehouse = warehouse or f"file://{folder / 'warehouse'}"
    command = ["java", *JVM_OPTIONS, "-cp", class_path(), "RefCatalog", str(port), warehouse, *options]
    with server(command, log, lambda: is_listening(port)):
        yield ReferenceServer(f"http://127.0.0.1:{port}", warehouse, log)
