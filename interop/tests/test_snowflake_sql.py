"""Sessions and the loader on fakesnow, with Snowflake's own connector reading the result."""

import uuid
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pytest
from snowflake.connector.cursor import SnowflakeCursor

from peers.fakesnow import Fakesnow
from peers.process import CommandFailed
from peers.sastrugi import Driver
from peers.snowflake_client import SnowflakeClient, tuples

AWKWARD = ["it's", 'say "hi"', "back\\slash\\", "\\'; DROP TABLE t; --", "$$ $1", "two\nlines", "\\N", "", "?", "雪"]


@pytest.fixture
def ours(fakesnow: Fakesnow) -> SnowflakeClient:
    return SnowflakeClient(fakesnow, f"DB_{uuid.uuid4().hex[:8].upper()}")


@pytest.fixture
def official(fakesnow: Fakesnow, ours: SnowflakeClient) -> Iterator[SnowflakeCursor]:
    with fakesnow.connect(ours.database) as connection:
        yield connection.cursor()


def fetch(cursor: SnowflakeCursor, sql: str) -> list[Any]:
    cursor.execute(sql)
    return list(cursor.fetchall())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def test_a_query_gives_what_the_connector_gives(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    select = """SELECT 1::NUMBER(9,0), -12345678901234567890.12::NUMBER(38,2), 0.1::FLOAT, 'x', TRUE, NULL::VARCHAR,
        '0001-01-01'::DATE, '23:59:59.999999'::TIME, '1969-12-31 23:59:58.5'::TIMESTAMP_NTZ,
        '2024-01-31 10:00:00+02:00'::TIMESTAMP_TZ, PARSE_JSON('[1]')"""
    assert tuples(ours.sql(select)) == fetch(official, select)
    assert ours.sql("SELECT 1.5::NUMBER(5,1) AS n WHERE FALSE").schema.types == [pa.decimal128(5, 1)]


def test_bound_text_stays_text(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    inserts = [["INSERT INTO s.t VALUES (?, ?)", str(at), text] for at, text in enumerate(AWKWARD)]
    select = "SELECT note FROM s.t ORDER BY n"
    read = ours.sql("CREATE SCHEMA s", "CREATE TABLE s.t (n INT, note VARCHAR)", *inserts, select)
    assert tuples(read) == fetch(official, select) == [(text,) for text in AWKWARD]


def test_a_transaction_spans_calls_and_ends_with_its_session(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    ours.sql("CREATE SCHEMA s", "CREATE TABLE s.t (n INT)")
    for n, ending in enumerate(["ROLLBACK", "COMMIT", "SELECT 1"]):
        ours.sql("BEGIN", f"INSERT INTO s.t VALUES ({n})", ending)
    assert fetch(official, "SELECT n FROM s.t") == [(1,)]


def test_an_error_has_its_kind_and_code(ours: SnowflakeClient) -> None:
    with pytest.raises(CommandFailed, match=r"NotFound: the statement failed: 002003 \(42S02\)"):
        ours.sql("SELECT * FROM nowhere.nothing")


def test_a_load_creates_its_table_and_keeps_every_value(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    columns = {
        "id": pa.array([-(2**63), 2**63 - 1, None]),
        "small": pa.array([0, 255, None], pa.uint8()),
        "huge": pa.array([0, 2**64 - 1, None], pa.uint64()),
        "price": pa.array([Decimal("-0.01"), Decimal("9" * 36 + ".99"), None], pa.decimal128(38, 2)),
        "ratio": pa.array([0.1, -1e300, None]),
        "ok": pa.array([True, False, None]),
        "note": pa.array(["", "\\N", None]).dictionary_encode(),
        "raw": pa.array([b"\x00\xff", b"", None]),
        "day": pa.array([date(1, 1, 1), date(9999, 12, 31), None]),
        "at": pa.array([time(0), time(23, 59, 59, 999999), None]),
        "local": pa.array([datetime(1969, 12, 31, 23, 59, 59, 1), datetime(2024, 2, 29), None]),
        "instant": pa.array(
            [datetime(2024, 1, 31, 23, 30, tzinfo=UTC), datetime(1900, 1, 1, tzinfo=UTC), None],
            pa.timestamp("us", "Asia/Tokyo"),
        ),
    }
    rows, is_null = pa.table(columns), lambda name: f"{quoted(name.upper())} IS NULL"
    assert ours.load("append", "fresh.t", rows)["loaded"] == 3
    assert tuples(ours.sql("SELECT * FROM fresh.t ORDER BY id NULLS LAST")) == tuples(rows)
    # The connector reads fakesnow's NULL timestamps as 1970, so SQL has to say that they are NULL.
    assert fetch(official, f"SELECT COUNT(*) FROM fresh.t WHERE {' AND '.join(map(is_null, columns))}") == [(1,)]
    assert fetch(official, "SELECT * FROM fresh.t WHERE id IS NOT NULL ORDER BY id") == tuples(rows)[:2]
    assert [column.name for column in official.description] == [name.upper() for name in columns]


def test_json_text_becomes_a_variant(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    ours.load("append", "s.t", pa.table({"v": pa.array(['{"a": [7]}'], pa.json_())}))
    assert fetch(official, "SELECT v:a[0]::INT FROM s.t") == [(7,)]


def test_a_replacement_takes_exactly_its_partitions(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    def visits(*rows: tuple[int, str]) -> pa.Table:
        times = [datetime.fromisoformat(at) for _, at in rows]
        return pa.table({"id": [n for n, _ in rows], "at": pa.array(times, pa.timestamp("us"))})

    def ids() -> list[int]:
        return [n for (n,) in fetch(official, "SELECT id FROM s.t ORDER BY id")]

    last_moment = "23:59:59.999999"
    old = [f"2024-01-30T{last_moment}", "2024-01-31", f"2024-01-31T{last_moment}", "2024-02-01", "2024-02-05"]
    ours.load("append", "s.t", visits(*enumerate(old)))
    day, empty_day = ["at", "2024-01-31", "2024-02-01"], ["at", "2024-02-05", "2024-02-06"]

    assert ours.load("replace", "s.t", visits((10, "2024-01-31T12:00")), [day])["deleted"] == 2
    assert ids() == [0, 3, 4, 10]
    with pytest.raises(CommandFailed, match="row 2 lies outside"):
        ours.load("replace", "s.t", visits((11, "2024-01-31"), (12, "2024-02-01")), [day])
    assert tuples(ours.read("s.t", [day])) == [(10, datetime(2024, 1, 31, 12))]

    ours.load("replace", "s.t", visits((13, "2024-01-31")), [day, empty_day])
    assert ids() == [0, 3, 13]
    ours.load("replace", "s.t", visits((3, "2030-01-01")), [["id", "3"], ["id", "0"]])
    assert ids() == [3, 13]
    ours.load("replace-all", "s.t", visits((20, "2000-01-01")))
    assert ids() == [20]


def test_awkward_names_and_values_round_trip(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    # fakesnow itself fails on a single quote in the name of a table or of a text column.
    table, text, number = quoted('a"b\\c$d;e\nf'), 'g"h\\i$j;k\nl', "m'n\"o\\p$q;r\ns"
    rows = pa.table({text: AWKWARD, number: range(len(AWKWARD))})
    ours.load("append", f"s.{table}", rows)
    for at, value in enumerate(AWKWARD):
        report = ours.load("replace", f"s.{table}", pa.table({text: [value], number: [at + 100]}), [[text, value]])
        assert report["deleted"] == 1

    expected = [(value, at + 100) for at, value in enumerate(AWKWARD)]
    assert fetch(official, f"SELECT * FROM s.{table} ORDER BY 2") == expected
    assert [column.name for column in official.description] == [text, number]
    read = ours.read(f"s.{table}", [[text, value] for value in AWKWARD[:4]])
    assert (read.column_names, sorted(tuples(read))) == ([text, number], sorted(expected[:4]))


def test_an_existing_table_is_never_altered(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    official.execute("CREATE SCHEMA s")
    official.execute("""CREATE TABLE s.t (source VARCHAR DEFAULT 'unknown', "lower" INT, id INT NOT NULL)""")
    report = ours.load("append", "s.t", pa.table({"id": [1], "extra": ["x"], "lower": [2]}))
    assert report["warnings"] == ["column extra was dropped, since the table lacks it"]

    with pytest.raises(CommandFailed, match="cannot load"):
        ours.load("replace-all", "s.t", pa.table({"id": [5, None]}))
    assert fetch(official, "SELECT * FROM s.t") == [("unknown", 2, 1)]


def test_a_load_of_many_files_leaves_none_in_its_stage(ours: SnowflakeClient, official: SnowflakeCursor) -> None:
    count = 100_000
    assert ours.load("append", "s.t", pa.table({"id": range(count)}))["files"] > 2
    assert fetch(official, "SELECT COUNT(DISTINCT id), SUM(id) FROM s.t") == [(count, sum(range(count)))]
    [stage] = fetch(official, f"SHOW STAGES IN SCHEMA {ours.database}.s")
    assert fetch(official, f"LIST @s.{stage[1]}") == []


def test_a_load_that_goes_wrong_at_any_step_leaves_the_old_rows(
    ours: SnowflakeClient, official: SnowflakeCursor, driver: Driver
) -> None:
    steps = ["describe", "use", "create", "put", "upload", "begin", "delete", "copy", "commit"]
    tables = [f"{way}_{step}" for way in ["refused", "lost", "dropped"] for step in steps]
    official.execute("CREATE SCHEMA faults")
    for table in tables:
        official.execute(f"CREATE TABLE faults.{table} AS SELECT * FROM (VALUES (1), (2)) AS old (id)")

    assert driver.test("snowflake_loads::", ours.env) == 3

    for table in tables:
        # A COMMIT whose answer is lost has landed, and was reported as unknown.
        expected = [(9,)] if table == "lost_commit" else [(1,), (2,)]
        assert fetch(official, f"SELECT id FROM faults.{table} ORDER BY id") == expected, table
        # This would conflict with a transaction that was left open.
        official.execute(f"DELETE FROM faults.{table}")
