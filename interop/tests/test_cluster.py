"""The cluster with an outside Flight SQL client, over TLS, and writing a table that another engine reads."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from peers.certificates import make_certificates
from peers.cluster import cluster
from peers.duck import Duck
from peers.process import CommandFailed
from peers.readers import DuckReader
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows

SECRET = {"SASTRUGI_CLUSTER_SECRET": "f00dcafe"}
ORDERS = pa.table({"id": range(600), "shelf": [id // 100 for id in range(600)]})
# It shuffles, so the workers connect to each other.
TOTALS = "SELECT id % 2 AS odd, sum(id) AS total FROM shop.orders GROUP BY 1 ORDER BY 1"
EXPECTED = {"odd": [0, 1], "total": [89700, 90000]}


@pytest.fixture
def cli(sastrugi: Sastrugi) -> Sastrugi:
    sastrugi.append("shop.orders", ORDERS, "--create", "--partition-by", "shelf")
    return replace(sastrugi, env=SECRET)


@pytest.mark.filterwarnings("ignore:Cannot disable autocommit")
def test_adbc_queries_and_writes_through_flight_sql(cli: Sastrugi, tmp_path: Path) -> None:
    header = "adbc.flight.sql.rpc.call_header.sastrugi-"
    with cluster(cli, tmp_path, workers=2) as servers:
        uri = servers.url.replace("http://", "grpc://")
        options = {f"{header}secret": SECRET["SASTRUGI_CLUSTER_SECRET"], f"{header}label": "from%20ADBC"}
        with dbapi.connect(uri, db_kwargs=options) as connection, connection.cursor() as cursor:
            cursor.execute(TOTALS)
            assert cursor.fetch_arrow_table().to_pydict() == EXPECTED

            cursor.adbc_statement.set_sql_query("USE shop; INSERT INTO orders SELECT id + 600, shelf FROM orders")
            assert cursor.adbc_statement.execute_update() == 600
            cursor.execute("DELETE FROM shop.orders WHERE id % 2 = 1")
            assert cursor.fetchall() == [(600,)]

            # 120 MB in a few batches, which the driver takes only in pieces.
            cursor.execute("SELECT arrow_cast(repeat('x', 200000 + id % 2), 'Utf8View') FROM shop.orders")
            assert [len(text) for (text,) in cursor.fetchall()] == [200_000] * 600
            with pytest.raises(dbapi.Error, match="shop.missing"):
                cursor.execute("SELECT * FROM shop.missing")

        with dbapi.connect(uri) as stranger, stranger.cursor() as cursor, pytest.raises(dbapi.Error, match="secret"):
            cursor.execute(TOTALS)
    assert cli.count("shop.orders") == 600
    assert all('label="from ADBC"' in log.read_text() for log in servers.logs)


def test_every_connection_takes_tls_and_checks_the_authority(cli: Sastrugi, tmp_path: Path) -> None:
    make_certificates(tmp_path, "localhost")
    tls = [f"--tls-certificate={tmp_path}/localhost.crt", f"--tls-key={tmp_path}/localhost.key"]
    trusting, doubting = (f"--ca-certificate={tmp_path}/{name}.crt" for name in ["ca", "stranger"])

    with cluster(cli, tmp_path, 2, [*tls, trusting], host="localhost") as servers:
        assert cli.sql(TOTALS, "--coordinator", servers.url, trusting).to_pydict() == EXPECTED
        assert servers.files_read() == [0, 3, 3]
        for url, options, cause in [
            (servers.url, [doubting], "invalid peer certificate"),
            (servers.url.replace("localhost", "127.0.0.1"), [trusting], "not valid for name"),
            (servers.url.replace("https", "http"), [], "no answer from the coordinator"),
        ]:
            with pytest.raises(CommandFailed, match=cause):
                cli.sql(TOTALS, "--coordinator", url, *options)

    with (
        cluster(cli, tmp_path, 1, [*tls, doubting], host="localhost") as servers,
        pytest.raises(CommandFailed, match="no worker.*invalid peer certificate"),
    ):
        cli.sql(TOTALS, "--coordinator", servers.url, trusting)


def test_another_engine_reads_what_workers_wrote(cli: Sastrugi, duck: Duck, tmp_path: Path) -> None:
    with cluster(cli, tmp_path, workers=2) as servers:
        script = """
            CREATE TABLE shop.copy PARTITIONED BY (bucket(4, id)) AS SELECT * FROM shop.orders WHERE id % 3 = 0;
            MERGE INTO shop.copy t USING shop.orders s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *
        """
        cli.sql(script, "--coordinator", servers.url)
        here, *there = servers.files_written()
        assert here == 0 and all(there)
    assert_same_rows(DuckReader(duck).read(cli.metadata_location("shop.copy")), ORDERS, "DuckDB")
