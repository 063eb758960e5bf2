"""The SQL that Spark 3.5 lacks, against DuckDB or stated rows: ATTACH, named catalogs, defaults, variants, WKT."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog

from peers.duck import Duck
from peers.process import CommandFailed
from peers.recording import recording_catalog
from peers.reference import ReferenceServer, reference_server
from peers.s3 import S3Server
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows


def test_attached_catalogs_join_and_each_keeps_its_own_files(
    sastrugi: Sastrugi, reference: ReferenceServer, duck: Duck, namespace: str, tmp_path: Path
) -> None:
    remote = f"ref.{namespace}"
    duck.execute(f"CREATE TABLE {remote}.t AS SELECT range AS id, 'n' || range AS name FROM range(5)")
    attach = f"ATTACH '{reference.uri}' AS ref; ATTACH '{tmp_path}/side' AS side (warehouse '{tmp_path}/tables')"
    sastrugi.sql(
        f"""{attach}; CREATE SCHEMA side.s; CREATE TABLE side.s.odd AS SELECT id FROM {remote}.t WHERE id % 2 = 1;
        CREATE TABLE {remote}.joined AS SELECT name FROM {remote}.t JOIN side.s.odd USING (id)"""
    )
    assert_same_rows(duck.query(f"FROM {remote}.joined"), pa.table({"name": ["n1", "n3"]}))
    local = sastrugi.on(tmp_path / "side").metadata_location("s.odd")
    assert_same_rows(duck.scan(local), pa.table({"id": [1, 3]}))
    assert {it.relative_to(tmp_path).parts[0] for it in tmp_path.rglob("*.parquet")} == {"tables"}
    assert list(Path(reference.warehouse.removeprefix("file://"), namespace, "joined").rglob("*.parquet"))
    assert not Path(sastrugi.catalog).exists()
    assert sastrugi.sql(f"{attach}; DETACH ref; SHOW CATALOGS")["catalog"].to_pylist() == ["default", "side"]


def test_a_write_to_a_named_catalog_goes_to_that_catalogs_warehouse(
    sastrugi: Sastrugi, duck: Duck, tmp_path: Path
) -> None:
    config, far = tmp_path / "config.toml", str(tmp_path / "far")
    config.write_text(f'[catalog.far-side]\nuri = "far"\nwarehouse = "{tmp_path}/far-tables"\n')
    cli = replace(sastrugi, options=("--warehouse", f"{tmp_path}/near-tables"), env={"SASTRUGI_CONFIG": str(config)})
    cli.sql(
        """CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS id; CREATE SCHEMA far_side.s;
        CREATE TABLE far_side.s.t AS SELECT id + 1 AS id FROM s.t; INSERT INTO far_side.s.t VALUES (3);
        UPDATE far_side.s.t SET id = 4 WHERE id = 3"""
    )
    for catalog, folder, expected in [(sastrugi.catalog, "near-tables", [1]), (far, "far-tables", [2, 4])]:
        metadata = sastrugi.on(catalog).metadata_location("s.t")
        assert_same_rows(duck.scan(metadata), pa.table({"id": expected}))
        files = duck.query(f"SELECT file_path FROM iceberg_metadata('{metadata}')")["file_path"].to_pylist()
        assert files and all(f"{tmp_path}/{folder}/s/t/" in it for it in [metadata, *files])


@pytest.mark.parametrize(
    ("option", "header"),
    [
        ("", "vended-credentials"),
        ("(access_delegation 'remote-signing')", "remote-signing"),
        ("(access_delegation 'none')", None),
    ],
)
def test_attach_asks_for_the_access_delegation_that_it_is_given(
    sastrugi: Sastrugi, option: str, header: str | None
) -> None:
    # The server has no tables, so only the request matters.
    with recording_catalog() as (uri, arrived), pytest.raises(CommandFailed):
        sastrugi.sql(f"ATTACH '{uri}' AS c {option}; SELECT * FROM c.s.t")
    loads = [it for it in arrived if "/tables/t" in it.url]
    assert {it.headers.get("x-iceberg-access-delegation") for it in loads} == {header}


def test_an_attached_catalog_works_on_vended_credentials_or_on_its_own(
    sastrugi: Sastrugi, minio: S3Server, namespace: str, tmp_path: Path
) -> None:
    def attach(delegation: str, secret: str) -> str:
        given = minio.properties | {"s3.secret-access-key": secret}
        options = "".join(f", \"{key}\" '{value}'" for key, value in given.items())
        return f"ATTACH '{server.uri}' AS c (access_delegation '{delegation}'{options})"

    options = [f"{key}={value}" for key, value in minio.properties.items()]
    with reference_server(tmp_path, "vend-ttl=900", *options, warehouse="s3://lake/attached") as server:
        table, right, wrong = f"c.{namespace}.t", minio.properties["s3.secret-access-key"], "not-the-secret"
        vended = attach("vended-credentials", wrong)
        sastrugi.sql(f"{vended}; CREATE SCHEMA c.{namespace}; CREATE TABLE {table} AS SELECT 1 AS id")
        sastrugi.sql(f"{attach('none', right)}; INSERT INTO {table} SELECT id + 1 FROM {table}")
        with pytest.raises(CommandFailed, match="403") as refused:
            sastrugi.sql(f"{attach('none', wrong)}; SELECT * FROM {table}")
        assert wrong not in refused.value.stderr
        read = RestCatalog("c", uri=server.uri, **minio.address).load_table(f"{namespace}.t").scan().to_arrow()
        assert_same_rows(read, pa.table({"id": [1, 2]}))


def test_names_fold_in_a_catalog_that_is_attached_as_upper(
    sastrugi: Sastrugi, reference: ReferenceServer, pyiceberg: Catalog, namespace: str
) -> None:
    sales, rows = f"{namespace}_sales", pa.table({"ID": [1, 2], "TOTAL": [10, 20], "lower": ["a", "b"]})
    pyiceberg.create_namespace(sales.upper())
    pyiceberg.create_table(f"{sales.upper()}.ORDERS", rows.schema).append(rows)
    attach = f"ATTACH '{reference.uri}' AS sf (identifier_case 'upper'); ATTACH '{reference.uri}' AS exact"

    found = sastrugi.sql(f'{attach}; SELECT id, "lower" FROM sf.{sales}.orders WHERE total > 10')
    assert_same_rows(found, pa.table({"ID": [2], "lower": ["b"]}))
    sastrugi.sql(f"{attach}; USE sf.{sales}; UPDATE orders SET total = id; CREATE TABLE sums AS SELECT id FROM orders")
    assert_same_rows(pyiceberg.load_table(f"{sales.upper()}.SUMS").scan().to_arrow(), rows.select(["ID"]))
    both = f'sf.{sales}.orders a JOIN exact."{sales.upper()}"."ORDERS" b ON a."ID" = b."TOTAL"'
    assert sastrugi.sql(f"{attach}; SELECT a.lower FROM {both} ORDER BY 1")["lower"].to_pylist() == ["a", "b"]
    for unfolded in (f"SELECT * FROM exact.{sales}.orders", f"SELECT a.id FROM {both}"):
        with pytest.raises(CommandFailed, match="exit 1: .*(orders|a.id)"):
            sastrugi.sql(f"{attach}; {unfolded}")


def test_defaults_and_changes_that_join_leave_duckdbs_rows(sastrugi: Sastrugi) -> None:
    duck, merge_on_read = Duck(), "'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read'"
    create = "CREATE TABLE s.t (id INT NOT NULL, qty INT DEFAULT 7, note VARCHAR DEFAULT 'it''s')"
    source = "CREATE TABLE s.u AS SELECT * FROM (VALUES (1, 10), (3, NULL), (5, 50), (NULL, 0)) v(id, qty)"
    duck.execute("CREATE SCHEMA s", create, source)
    sastrugi.sql(f"CREATE SCHEMA s; {create} TBLPROPERTIES ('format-version' = '3', {merge_on_read}); {source}")
    for statement in [
        "INSERT INTO s.t (id) VALUES (1), (2), (3), (4)",
        "INSERT INTO s.t VALUES (5, NULL, DEFAULT), (6, DEFAULT, 'given')",
        "ALTER TABLE s.t ADD COLUMN tier INT DEFAULT 2",
        "UPDATE s.t SET qty = t.qty + u.qty, tier = tier + 1 FROM s.u WHERE t.id = u.id",
        "UPDATE s.t SET qty = (SELECT max(qty) FROM s.u WHERE u.id = t.id + 1) WHERE id % 2 = 0",
        "UPDATE s.t SET qty = DEFAULT WHERE qty IS NULL AND id > 4",
        "DELETE FROM s.t WHERE id NOT IN (SELECT id FROM s.u)",
        "DELETE FROM s.t USING s.u WHERE t.qty > u.qty AND u.id = 1",
    ]:
        count = duck.connection.execute(statement).fetchall()
        assert [tuple(row.values()) for row in sastrugi.sql(statement).to_pylist()] == count, statement
        expected = duck.query("FROM s.t")
        assert_same_rows(sastrugi.sql("SELECT * FROM s.t"), expected, statement)
        assert_same_rows(duck.scan(sastrugi.metadata_location("s.t")), expected, f"DuckDB after {statement}")
    assert sorted(expected["id"].to_pylist()) == [2, 3, 5, 6]


DOCUMENTS: list[Any] = [
    {"a": {"b": [1, 2, {"c": "deep"}]}, "n": 7, "s": "é"},
    {"a": {"b": [-5]}, "n": 2**40, "s": None},
    {"a": "no object", "odd key": True},
    [10, 20],
]


def test_variant_paths_give_what_duckdb_finds_in_the_same_table(
    sastrugi: Sastrugi, reference: ReferenceServer, duck: Duck, namespace: str
) -> None:
    cli, table = sastrugi.on(reference.uri), f"{namespace}.t"
    values = ", ".join(f"({at}, '{json.dumps(it)}')" for at, it in enumerate(DOCUMENTS))
    cli.sql(
        f"""CREATE TABLE {table} (id INT, v VARIANT) TBLPROPERTIES ('format-version' = '3');
        INSERT INTO {table} SELECT column1, parse_json(column2) FROM (VALUES {values}, (9, NULL))"""
    )
    # Ours, and then the path and type with which DuckDB finds it in the variant's JSON.
    paths = [
        ("v:a.b[0]::int", "$.a.b[0]", "int"),
        ("v:a.b[2].c::string", "$.a.b[2].c", "text"),
        ("v:n::bigint", "$.n", "bigint"),
        ("v:s::string", "$.s", "text"),
        ("variant_get(v, '$[1]', 'int')", "$[1]", "int"),
        ('v:"odd key"::boolean', '$."odd key"', "boolean"),
    ]
    ours = ", ".join(f"{path} AS p{at}" for at, (path, _, _) in enumerate(paths))
    theirs = ", ".join(f"(v::JSON ->> '{path}')::{kind} AS p{at}" for at, (_, path, kind) in enumerate(paths))
    expected = duck.query(f"SELECT id, {theirs} FROM ref.{table}")
    assert all(0 < column.null_count < len(column) for column in expected.columns[1:])
    assert_same_rows(cli.sql(f"SELECT id, {ours} FROM {table}"), expected)
    assert cli.sql(f"SELECT id FROM {table} WHERE v:a.b[0]::int < 0")["id"].to_pylist() == [1]
    printed = cli.run("sql", f"SELECT v, v:a AS a FROM {table} WHERE id < 3 ORDER BY id", "--format", "jsonl")
    assert [json.loads(line) for line in printed.splitlines()] == [{"v": it, "a": it["a"]} for it in DOCUMENTS[:3]]


SHAPES = [
    "POINT (1.5 -2)",
    "POINT Z (1 2 3)",
    "LINESTRING EMPTY",
    "POLYGON ((0 0, 4 0, 4 4, 0 0), (1 1, 2 1, 2 2, 1 1))",
    "GEOMETRYCOLLECTION (POINT (0.25 1), MULTILINESTRING ((0 0, 1 1), (2 2, 3 3)))",
]


def test_geometry_prints_as_the_wkt_that_duckdb_gives_whoever_wrote_it(
    sastrugi: Sastrugi, reference: ReferenceServer, duck: Duck, namespace: str
) -> None:
    cli, table = sastrugi.on(reference.uri), f"{namespace}.t"
    values = f"(VALUES {', '.join(f'({at}, {it!r})' for at, it in enumerate(SHAPES))}, (9, NULL)) s(id, wkt)"
    cli.sql(
        f"""CREATE TABLE {table} (id INT, g GEOMETRY) TBLPROPERTIES ('format-version' = '3');
        INSERT INTO {table} SELECT id, st_geomfromtext(wkt) FROM {values}"""
    )
    duck.execute(f"INSERT INTO ref.{table} SELECT id + 10, wkt::GEOMETRY FROM {values}")
    expected = duck.query(f"SELECT id, ST_AsText(g) AS g FROM ref.{table} ORDER BY id")
    assert expected["g"].to_pylist() == [*SHAPES, None] * 2
    printed = cli.run("sql", f"SELECT * FROM {table} ORDER BY id", "--format", "jsonl")
    assert [json.loads(line) for line in printed.splitlines()] == expected.to_pylist()
    assert_same_rows(cli.sql(f"SELECT id, st_astext(g) AS g FROM {table}"), expected)
