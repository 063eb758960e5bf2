"""The SQL catalog on PostgreSQL."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from peers.postgres import ENCODED_PASSWORD, PASSWORD, Postgres
from peers.process import CommandFailed
from peers.sastrugi import Driver, Sastrugi
from peers.values import assert_same_rows


def test_commit_outcomes_and_lost_connections(driver: Driver, postgres: Postgres) -> None:
    driver.test("postgres_faults::", {"POSTGRES_URL": postgres.url(postgres.new_database())})


@pytest.mark.parametrize("creator", ["sastrugi", "pyiceberg"])
def test_pyiceberg_shares_the_catalog(sastrugi: Sastrugi, postgres: Postgres, tmp_path: Path, creator: str) -> None:
    url = postgres.url(postgres.new_database()).replace("postgres://", "postgresql+psycopg2://")
    ours = sastrugi.on(url, "--warehouse", str(tmp_path))
    rows = pa.table({"id": [1, 2, 3], "note": ["a", None, "雪"]})
    if creator == "sastrugi":
        ours.append("shop.orders", rows[:1], "--create")
    catalog = SqlCatalog("default", uri=url, warehouse=tmp_path.as_uri())
    try:
        if creator == "pyiceberg":
            catalog.create_namespace("shop")
            catalog.create_table("shop.orders", rows.schema).append(rows[:1])
        ours.append("shop.orders", rows[1:2])
        catalog.load_table("shop.orders").append(rows[2:])
        assert_same_rows(catalog.load_table("shop.orders").scan().to_arrow(), rows)
        assert_same_rows(ours.scan("shop.orders"), rows)
    finally:
        catalog.engine.dispose()


@pytest.fixture(scope="module")
def database(postgres: Postgres) -> str:
    return postgres.new_database()


@pytest.mark.parametrize(
    ("user", "host", "query", "refusal"),
    [
        ("lake", "127.0.0.1", "sslmode=disable", None),
        ("encrypted", "127.0.0.1", "sslmode=disable", "no encryption"),
        ("encrypted", "127.0.0.1", "", None),
        ("encrypted", "127.0.0.1", "sslmode=require&channel_binding=require", None),
        ("encrypted", "127.0.0.1", "sslmode=require&sslrootcert={}/stranger.crt", "UnknownIssuer"),
        ("encrypted", "127.0.0.1", "sslmode=verify-ca&sslrootcert={}/ca.crt", None),
        ("encrypted", "127.0.0.1", "sslmode=verify-ca&sslrootcert={}/stranger.crt", "UnknownIssuer"),
        ("encrypted", "127.0.0.1", "sslmode=verify-full&sslrootcert={}/ca.crt", "not valid for name"),
        ("encrypted", "localhost", "sslmode=verify-full&sslrootcert={}/ca.crt", None),
        ("encrypted", "localhost", "sslmode=verify-full", "invalid peer certificate"),
        ("certified", "127.0.0.1", "sslmode=require", "requires a valid client certificate"),
        ("certified", "127.0.0.1", "sslcert={0}/certified.crt&sslkey={0}/certified.key", None),
    ],
)
def test_tls_modes_mean_what_they_do_in_libpq(
    sastrugi: Sastrugi, postgres: Postgres, database: str, user: str, host: str, query: str, refusal: str | None
) -> None:
    client = sastrugi.on(f"{postgres.url(database, user, host)}?{query.format(postgres.certificates)}")
    if refusal:
        with pytest.raises(CommandFailed) as failure:
            client.run("namespace", "create", "shop", "--if-not-exists")
        assert refusal in failure.value.stderr
    else:
        client.run("namespace", "create", "shop", "--if-not-exists")
        assert client.run("namespace", "list") == b"shop\n"


def test_mistakes_are_named_and_the_password_is_not(sastrugi: Sastrugi, postgres: Postgres) -> None:
    url = postgres.url(postgres.new_database())
    for client, command, cause in [
        (sastrugi.on(url, "--set", f"jdbc.password=not {PASSWORD}"), ["ls"], "password authentication failed"),
        (sastrugi.on(postgres.url("missing")), ["ls"], 'database "missing" does not exist'),
        (sastrugi.on(url), ["ls"], "holds no Iceberg catalog"),
        (sastrugi.on(url), ["table", "create", "shop.t", "--column", "id=int"], "no `warehouse`"),
        (sastrugi.on(url), ["namespace", "create", "n" * 256], "too long"),
    ]:
        with pytest.raises(CommandFailed) as failure:
            client.run(*command)
        message = failure.value.stderr
        assert cause in message and PASSWORD not in message and ENCODED_PASSWORD not in message
