"""Tables on real S3 servers."""

import itertools
import random
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from peers.loopback import Reply, forward, serve_reads
from peers.process import CommandFailed
from peers.reference import ReferenceServer, reference_server
from peers.s3 import S3Server, Seaweed
from peers.sastrugi import Sastrugi, settings
from peers.spark import Spark
from peers.values import assert_same_rows

AWKWARD = ["a b", "a+b", "100%", "a%20b", "k=v", "Zürich 雪", "a/b", "x#1?y&z"]
ROWS = pa.table(
    {
        "id": range(len(AWKWARD)),
        "place": AWKWARD,
        "total": [0.5, None, -0.0, 1e300, 4.0, 5.0, 6.0, 7.0],
        "at": pa.array([index * 10**15 + 1 for index in range(len(AWKWARD))], pa.timestamp("us", "UTC")),
    }
)


@pytest.fixture(scope="module")
def vending(minio: S3Server, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ReferenceServer]:
    """A catalog that has MinIO's keys, and gives each client a token for one table's folder."""
    options = [f"{key}={value}" for key, value in minio.properties.items()]
    with reference_server(tmp_path_factory.mktemp("vending"), "vend-ttl=900", *options, warehouse="s3://lake/wh") as it:
        yield it


@pytest.fixture
def keyless(sastrugi: Sastrugi, vending: ReferenceServer, minio: S3Server) -> Sastrugi:
    """The command line, whose only storage credentials are the vended ones."""
    return sastrugi.on(vending.uri, *settings(minio.address))


@pytest.fixture
def name() -> str:
    return f"n{uuid.uuid4().hex[:12]}.t"


def test_main_job_needs_only_vended_credentials(keyless: Sastrugi, name: str) -> None:
    keyless.append(name, ROWS, "--create", "--partition-by", "month(at)")
    found = keyless.scan(name, "--columns", "id,place", "--filter", "total > 4")
    assert_same_rows(found, ROWS.take([3, 5, 6, 7]).select(["id", "place"]))


def test_vended_token_reaches_only_its_own_table(keyless: Sastrugi, name: str) -> None:
    keyless.append(name, ROWS, "--create")
    keyless.run("table", "properties", name, "write.data.path=s3://lake/elsewhere")
    with pytest.raises(CommandFailed) as failure:
        keyless.append(name, ROWS)
    for part in ["s3://lake/elsewhere/", "403 Forbidden: AccessDenied", "a session token from the catalog's config"]:
        assert part in failure.value.stderr
    assert keyless.count(name) == len(ROWS)


def test_pyiceberg_and_sastrugi_read_each_others_appends(
    keyless: Sastrugi, vending: ReferenceServer, minio: S3Server, name: str
) -> None:
    keyless.append(name, ROWS, "--create", "--partition-by", "place")
    table = RestCatalog("vending", uri=vending.uri, **minio.address).load_table(name)
    assert_same_rows(table.scan().to_arrow(), ROWS)
    table.append(ROWS)
    assert_same_rows(keyless.scan(name), pa.concat_tables([ROWS, ROWS]))


def test_awkward_keys_name_the_objects_that_they_do_for_java(
    keyless: Sastrugi, spark: Spark, vending: ReferenceServer, minio: S3Server, name: str
) -> None:
    folder = f"s3://lake/{name}/a b+c%2Fd=é#1"
    columns = [f"--column={column}" for column in ["id=long", "place=string", "total=double", "at=timestamptz"]]
    keyless.run("table", "create", name, *columns, "--partition-by", "place", "--location", folder)
    keyless.append(name, ROWS)
    java = {"io-impl": "RefCatalog$WholeFileIO", "header.X-Iceberg-Access-Delegation": "vended-credentials"}
    spark.add_catalog("vending", {"type": "rest", "uri": vending.uri, **java, **minio.address})
    spark.execute(f"INSERT INTO vending.{name} SELECT * FROM vending.{name}")
    assert_same_rows(keyless.scan(name), pa.concat_tables([ROWS, ROWS]))

    files = set(keyless.scan(name, "--columns", "_file")["_file"].to_pylist())
    assert files == minio.locations(f"{folder}/data")
    assert len(files) == 2 * len(AWKWARD)


def test_file_of_several_parts_is_read_by_pyiceberg(
    keyless: Sastrugi, vending: ReferenceServer, minio: S3Server, name: str
) -> None:
    noise = random.Random(1)
    rows = pa.table({"noise": [noise.randbytes(1 << 16) for _ in range(300)]})
    keyless.append(name, rows, "--create", "--property", "write.parquet.compression-codec=uncompressed")
    scan = RestCatalog("vending", uri=vending.uri, **minio.address).load_table(name).scan()
    assert [task.file.file_size_in_bytes > 16 << 20 for task in scan.plan_files()] == [True]
    assert_same_rows(scan.to_arrow(), rows)


def test_table_is_read_by_its_url_and_a_wrong_key_is_explained(sastrugi: Sastrugi, minio: S3Server, name: str) -> None:
    keyed = sastrugi.on(sastrugi.catalog, "--warehouse", "s3://lake/embedded", *settings(minio.properties))
    keyed.append(name, ROWS, "--create")
    folder = f"s3a://lake/embedded/{name.replace('.', '/')}"
    assert_same_rows(keyed.scan(folder), ROWS)
    with pytest.raises(CommandFailed) as failure:
        keyed.count(folder, "--set", "s3.secret-access-key=hunter2")
    for part in [folder, "403", "an access key from the storage properties"]:
        assert part in failure.value.stderr
    assert "hunter2" not in failure.value.stderr


def test_pyiceberg_and_sastrugi_share_a_table_on_seaweedfs(sastrugi: Sastrugi, seaweed: Seaweed, name: str) -> None:
    properties = {"prefix": "lake", **seaweed.s3.properties}
    ours = sastrugi.on(seaweed.uri, *settings(properties))
    ours.append(name, ROWS, "--create", "--partition-by", "id")
    table = RestCatalog("seaweed", uri=seaweed.uri, **properties).load_table(name)
    assert_same_rows(table.scan().to_arrow(), ROWS)
    table.append(ROWS)
    assert_same_rows(ours.scan(name), pa.concat_tables([ROWS, ROWS]))


HUNDRED = pa.table({"id": range(10_000), "part": [row % 100 for row in range(10_000)]})


@pytest.fixture(scope="module")
def hundred_files(binary: Path, minio: S3Server, tmp_path_factory: pytest.TempPathFactory) -> Sastrugi:
    """An embedded catalog whose table `far.t` has a hundred files on MinIO."""
    options = ("--warehouse", "s3://lake/hundred", *settings(minio.properties))
    sastrugi = Sastrugi(binary, str(tmp_path_factory.mktemp("hundred")), options)
    sastrugi.append("far.t", HUNDRED, "--create", "--partition-by", "part")
    return sastrugi


def test_cold_scan_asks_once_for_each_file(hundred_files: Sastrugi, minio: S3Server) -> None:
    """With `-s`, this also prints the time of the whole command, with and without 50 ms added to each request."""
    for delay in [0, 0.05]:
        requests: list[tuple[str, str]] = []

        def answer(
            request: BaseHTTPRequestHandler, delay: float = delay, log: list[tuple[str, str]] = requests
        ) -> Reply:
            log.append((request.command, request.path))
            time.sleep(delay)
            return forward(request, minio.endpoint)

        with serve_reads(answer) as proxy:
            start = time.monotonic()
            rows = hundred_files.scan("far.t", "--set", f"s3.endpoint={proxy}")
            print(f"{delay * 1000:.0f} ms added: {len(requests)} requests in {time.monotonic() - start:.3f} s")
        assert_same_rows(rows, HUNDRED)
        # The metadata file, the manifest list, one manifest and the data files.
        assert len(requests) == len(set(requests)) == 103
        assert all(method == "GET" and "?" not in path for method, path in requests)


def test_scan_survives_a_third_of_its_requests_failing(hundred_files: Sastrugi, minio: S3Server) -> None:
    turns = itertools.count()
    mishaps: list[Reply] = [(429, [], b""), (503, [], b"<html>busy</html>"), None]

    def answer(request: BaseHTTPRequestHandler) -> Reply:
        third, rest = divmod(next(turns), 3)
        return forward(request, minio.endpoint) if rest else mishaps[third % 3]

    with serve_reads(answer) as proxy:
        assert_same_rows(hundred_files.scan("far.t", "--set", f"s3.endpoint={proxy}"), HUNDRED)
    assert next(turns) > 150
