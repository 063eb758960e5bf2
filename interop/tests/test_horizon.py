"""The Horizon stand-in in front of Iceberg Java's catalog and MinIO. PyIceberg reads what went through it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.rest import RestCatalog

from peers.horizon import URI, horizon_server
from peers.process import CommandFailed
from peers.reference import ReferenceServer, reference_server
from peers.s3 import S3Server
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows

AWKWARD = "it's \"\\$;\n"


@pytest.fixture(scope="module")
def behind(minio: S3Server, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ReferenceServer]:
    options = [f"{key}={value}" for key, value in minio.properties.items()]
    with reference_server(tmp_path_factory.mktemp("behind"), "vend-ttl=900", *options, warehouse="s3://lake/sf") as it:
        yield it


def rows(*pairs: tuple[int, str]) -> pa.Table:
    return pa.table({"ID": [pair[0] for pair in pairs], "NOTE": [pair[1] for pair in pairs]})


@pytest.mark.parametrize(("version", "mode"), [("2", "copy-on-write"), ("2", "merge-on-read"), ("3", "merge-on-read")])
def test_every_kind_of_change_applies_exactly_once(
    sastrugi: Sastrugi, behind: ReferenceServer, minio: S3Server, tmp_path: Path, version: str, mode: str
) -> None:
    name = f"shop.t{version}_{mode[0]}"
    modes = [f"--property=write.{verb}.mode={mode}" for verb in ["delete", "update", "merge"]]
    pq.write_table(rows((3, "merged"), (4, "new")), tmp_path / "changes.parquet")
    expected = rows((1, "updated"), (3, "merged"), (4, "new"), (5, AWKWARD))

    with horizon_server(behind.uri) as horizon:
        ours = replace(sastrugi.on(URI), env=horizon.env)
        ours.run(
            "table", "create", name, "--column=id=long", "--column=note=string", "--format-version", version, *modes
        )
        ours.append(name, rows((1, "a"), (2, "b"), (3, "c"), (5, AWKWARD)).rename_columns(["id", "note"]))
        ours.run("update", name, "--assign", "note = 'updated'", "--filter", "id = 1")
        ours.run("delete", name, "--filter", "id = 2")
        ours.run("merge", name, tmp_path / "changes.parquet", "--on", "id")
        ours.run("alter", name, "add-column", "total", "int")
        ours.append(f"{name}_copy", ours.scan(name, "--columns", "id,note"), "--create")
        with pytest.raises(CommandFailed, match="no branches"):
            ours.run("tag", "create", name, "v1")
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(ours.count, [name] * 8)) == [4] * 8

    assert {"quick commit 409", "quick commit 500"} <= set(horizon.refusals)
    assert "unsupported" not in horizon.refusals
    catalog = RestCatalog("behind", uri=behind.uri, **minio.properties)
    table, copy = catalog.load_table(name.upper()), catalog.load_table(f"{name}_copy".upper())
    assert (len(table.snapshots()), len(table.schemas()), len(copy.snapshots())) == (4, 2, 1)
    assert_same_rows(table.scan().to_arrow(), expected.append_column("TOTAL", pa.nulls(4, pa.int32())))
    assert_same_rows(copy.scan().to_arrow(), expected)
