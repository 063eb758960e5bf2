"""MinIO behind a proxy that delays each request, as a stand-in for object storage. Both listen on loopback."""

import asyncio
import io
import json
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import fastavro
from pyarrow import fs

from peers.process import free_port
from peers.s3 import KEY, REGION, SECRET, minio_server

DELAY = 0.030


class FarStore:
    def __init__(self, near: str) -> None:
        self.port, self.near_port = free_port(), int(near.rpartition(":")[2])
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.files = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, region=REGION, endpoint_override=near)
        self.requests = self.bytes = 0

    def take_traffic(self) -> str:
        """What has been asked for since the last call. Bytes are those of replies, with their headers."""
        traffic = f"{self.requests} requests, {self.bytes / 2**20:.1f} MiB"
        self.requests = self.bytes = 0
        return traffic

    def copy_of(self, metadata: Path) -> str:
        """Copies a table to the bucket, unless it is there, and gives the location of its metadata file."""
        folder = metadata.parents[1]
        remote = f"s3://lake/{folder.name}"
        moved = partial(re.sub, f"file:(//)?{re.escape(str(folder))}", remote)
        location = f"{remote}/metadata/{metadata.name}"
        if self.files.get_file_info(location.removeprefix("s3://")).is_file:
            return location

        def put(path: Path, content: bytes | None = None) -> int:
            with self.files.open_output_stream(f"lake/{path.relative_to(folder.parent)}") as target:
                return int(target.write(path.read_bytes() if content is None else content))

        with ThreadPoolExecutor(8) as uploads:
            list(uploads.map(put, folder.rglob("*.parquet")))
        table = json.loads(metadata.read_text())
        [snapshot] = [each for each in table["snapshots"] if each["snapshot-id"] == table["current-snapshot-id"]]
        manifest_list = Path(urlsplit(snapshot["manifest-list"]).path)
        with edited(manifest_list) as (manifests, new_list):
            for manifest in manifests:
                path = Path(urlsplit(manifest["manifest_path"]).path)
                with edited(path) as (entries, new_manifest):
                    for entry in entries:
                        entry["data_file"]["file_path"] = moved(entry["data_file"]["file_path"])
                manifest["manifest_length"] = put(path, new_manifest.getvalue())
                manifest["manifest_path"] = moved(manifest["manifest_path"])
        put(manifest_list, new_list.getvalue())
        put(metadata, moved(metadata.read_text()).encode())
        return location

    async def serve(self, client_in: asyncio.StreamReader, client_out: asyncio.StreamWriter) -> None:
        """Only reads pass through, so a request is its headers alone."""
        server_in, server_out = await asyncio.open_connection("127.0.0.1", self.near_port, limit=1 << 20)

        async def reply() -> None:
            with suppress(ConnectionError):
                while chunk := await server_in.read(1 << 20):
                    self.bytes += len(chunk)
                    client_out.write(chunk)
                    await client_out.drain()
            client_out.close()

        replies = asyncio.create_task(reply())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while request := await client_in.readuntil(b"\r\n\r\n"):
                self.requests += 1
                await asyncio.sleep(DELAY)
                server_out.write(request)
        server_out.close()
        await replies


@contextmanager
def edited(avro: Path) -> Iterator[tuple[list[Any], io.BytesIO]]:
    """The records of an Avro file, and where the file will be once the block has changed them."""
    with avro.open("rb") as source:
        reader = fastavro.reader(source)
        records, header = list(reader), dict(reader.metadata)
    schema, codec, result = json.loads(header.pop("avro.schema")), header.pop("avro.codec"), io.BytesIO()
    yield records, result
    fastavro.writer(result, schema, records, codec, sync_interval=64_000, metadata=header)


@contextmanager
def far_store(folder: Path) -> Iterator[FarStore]:
    with TemporaryDirectory(prefix="minio-", dir=folder) as scratch, minio_server(Path(scratch)) as minio:
        store, loop = FarStore(minio.endpoint), asyncio.new_event_loop()
        proxy = loop.run_until_complete(asyncio.start_server(store.serve, "127.0.0.1", store.port, backlog=2048))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            yield store
        finally:
            loop.call_soon_threadsafe(proxy.close)
