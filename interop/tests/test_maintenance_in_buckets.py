"""Maintenance on object stores, whose own listings show what it has deleted."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.table import StaticTable

from peers.azurite import CONTAINER
from peers.s3 import S3Server
from peers.sastrugi import Sastrugi, settings
from peers.values import assert_same_rows

PLACES = ["a b", "a+b", "100%", "k=v", "Zürich 雪", "x.parquet"]
ROWS = pa.table({"id": range(60), "place": PLACES * 10})


@dataclass(frozen=True)
class Bucket:
    ours: Sastrugi
    # The folder of the namespace `shop`.
    folder: str
    locations: Callable[[str], set[str]]
    read: Callable[[str], pa.Table]


def on_s3(sastrugi: Sastrugi, server: S3Server, folder: str) -> Bucket:
    ours = sastrugi.on(sastrugi.catalog, "--warehouse", f"s3://lake/{folder}", *settings(server.properties))

    def read(table: str) -> pa.Table:
        return StaticTable.from_metadata(ours.metadata_location(table), server.properties).scan().to_arrow()

    return Bucket(ours, f"s3://lake/{folder}/shop", server.locations, read)


@pytest.fixture(params=["minio", "azurite"])
def bucket(request: pytest.FixtureRequest, sastrugi: Sastrugi) -> Bucket:
    """PyIceberg reads the tables on MinIO. Those on Azurite are read by Sastrugi."""
    server, folder = request.getfixturevalue(request.param), uuid.uuid4().hex
    if request.param == "minio":
        return on_s3(sastrugi, server, folder)
    ours = sastrugi.on(sastrugi.catalog, "--warehouse", f"{CONTAINER}/{folder}", *settings(server.properties))
    return Bucket(ours, f"{CONTAINER}/{folder}/shop", server.locations, ours.scan)


def live_files(ours: Sastrugi, table: str) -> set[str]:
    files = pa.ipc.open_stream(ours.run("inspect", table, "files", "--format", "arrow")).read_all()
    return set(files["file_path"].to_pylist())


def without(rows: pa.Table, *ids: int) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(ids))))


def test_every_action_keeps_the_rows_and_deletes_only_what_is_due(bucket: Bucket) -> None:
    ours, data = bucket.ours, f"{bucket.folder}/t/data"
    ours.append("shop.t", ROWS[:30], "--create", "--partition-by=place", "--property=write.delete.mode=merge-on-read")
    ours.append("shop.t", ROWS[30:])
    ours.run("delete", "shop.t", "--filter", "id IN (1, 2, 33)")
    # As a prefix of keys, `t` also matches this table's folder.
    ours.append("shop.t2", ROWS, "--create")
    neighbours = bucket.locations(f"{bucket.folder}/t2")

    for command, *options in (
        ["upgrade", "--to", "3"],
        ["compact"],
        ["rewrite-manifests", "--all"],
        ["analyze"],
        ["expire", "--older-than", "now"],
    ):
        ours.run(command, "shop.t", *options)
        assert_same_rows(bucket.read("shop.t"), without(ROWS, 1, 2, 33), command)
    kept = live_files(ours, "shop.t")
    assert len(kept) == len(PLACES)
    assert bucket.locations(data) == kept

    # A table that is dropped leaves its files, here in the folder of the other.
    ours.append("shop.gone", ROWS, "--create", "--partition-by=place", f"--property=write.data.path={data}")
    ours.run("table", "drop", "shop.gone")
    ours.run("clean", "shop.t")
    assert len(bucket.locations(data)) == 2 * len(PLACES)
    ours.run("clean", "shop.t", "--older-than", "now")
    assert bucket.locations(data) == kept

    ours.run("erase", "shop.t", "--filter", "id = 4", "--yes")
    assert_same_rows(bucket.read("shop.t"), without(ROWS, 1, 2, 4, 33))
    assert bucket.locations(data) == live_files(ours, "shop.t")
    assert len(kept - bucket.locations(data)) == 1
    ours.run("verify", "shop.t", "--deep")
    assert bucket.locations(f"{bucket.folder}/t2") == neighbours


def test_the_markers_of_folders_are_no_files(sastrugi: Sastrugi, minio: S3Server) -> None:
    """Hadoop and the clouds' consoles make an empty object for a folder, with a slash at the end of its key."""
    bucket = on_s3(sastrugi, minio, uuid.uuid4().hex)
    bucket.ours.append("shop.t", ROWS, "--create", "--partition-by=place")
    for folder in ["", "data/place=emptied/", "data/place=y.parquet/", "data/ab12/"]:
        assert minio.put("s3", quote(f"{bucket.folder.removeprefix('s3:/')}/t/{folder}"))

    assert bucket.ours.sql("CALL system.remove_orphan_files('shop.t', now())").to_pylist() == []
    bucket.ours.run("erase", "shop.t", "--filter", "id = 4", "--yes")
    assert_same_rows(bucket.read("shop.t"), without(ROWS, 4))
