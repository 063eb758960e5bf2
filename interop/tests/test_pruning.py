"""Other engines prune on the metrics and partitions that Sastrugi writes, and lose no row by it.

While an engine reads, the files that it should skip are taken away: it fails if it opens one.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

from peers.iceberg_java import IcebergJava
from peers.readers import Condition, Operator, Reader
from peers.samples import ORDERED, TRANSFORMS, create_table, in_pairs, partition_by, partition_sources, sample_rows
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows

NO_METRICS = "--property=write.metadata.metrics.default=none"
# PyIceberg has no literal of these types.
NO_LITERAL = {("pyiceberg", "ts_ns"), ("pyiceberg", "tstz_ns")}


@contextmanager
def taken_away(locations: Collection[str]) -> Iterator[None]:
    files = [Path(location.removeprefix("file://")) for location in set(locations)]
    moved = [file.rename(file.with_suffix(".away")) for file in files]
    try:
        yield
    finally:
        for file, away in zip(files, moved, strict=True):
            away.rename(file)


def file_of_each_row(sastrugi: Sastrugi) -> list[str]:
    return list(sastrugi.scan("test.rows", "--columns", "id,_file").sort_by("id")["_file"].to_pylist())


def check(reader: Reader, table: str, rows: pa.Table, condition: Condition, skipped: Collection[str]) -> None:
    expected = condition.select(rows)
    assert len(expected) > 0, f"{condition} tests nothing"
    with taken_away(skipped):
        assert_same_rows(reader.read(table, condition), expected, str(condition))


# Row 2 is the lower bound of its file, and row 5 the upper bound of the next, cut short where it is a string.
@pytest.mark.parametrize(("version", "operator", "row"), [(1, "<=", 2), (2, "=", 5), (3, ">=", 5)])
def test_engines_prune_on_bounds(
    sastrugi: Sastrugi, reader: Reader, version: int, operator: Operator, row: int
) -> None:
    rows = sample_rows(version, without=reader.lacks).slice(0, 8)
    table = create_table(sastrugi, in_pairs(rows), version)
    files = file_of_each_row(sastrugi)
    for column in [name for name in rows.column_names if name in ORDERED]:
        condition = Condition(column, operator, rows[column][row])
        if (reader.name, column) in NO_LITERAL:
            continue
        if (reader.name, column) == ("spark", "uuid"):
            # Java writes the same unsigned bounds, but compares UUIDs as signed numbers: it would lose row 5.
            check(reader, table, rows, Condition(column, "=", rows[column][3]), files[4:])
            continue
        needed = {files[index] for index in condition.select(rows)["id"].to_pylist()}
        skipped = set(files) - needed
        if (reader.name, column) == ("duckdb", "bytes"):
            # The last file has no upper bound, since its greatest value is all ones, and DuckDB then ignores the lower.
            skipped.discard(files[7])
        assert skipped
        check(reader, table, rows, condition, skipped)


def test_engines_prune_on_counts(sastrugi: Sastrugi, reader: Reader) -> None:
    rows = sample_rows(2).select(["id", "i32", "f64", "text"])
    table = create_table(sastrugi, [rows.slice(0, 8), rows.slice(8)], 2)
    values, *_, nulls = file_of_each_row(sastrugi)
    check(reader, table, rows, Condition("text", "IS NULL"), [values])
    check(reader, table, rows, Condition("i32", "IS NOT NULL"), [nulls])
    # DuckDB makes no use of NaN counts.
    check(reader, table, rows, Condition("f64", "isnan"), [] if reader.name == "duckdb" else [values])


def probe_row(engine: str, transform: str, column: str) -> int | None:
    """The row to look for. Row 2 is negative, or before 1970, which is where transforms go wrong.

    The exceptions are faults of the engines: `test_metrics.py` shows that Java computes the partitions that we do.
    """
    match engine, transform, column:
        case "duckdb", "month" | "day", "ts" | "tstz" | "ts_ns":
            return 5  # It rounds a timestamp before 1970 towards 1970, and so prunes the file that has it.
        case "duckdb", "truncate", "dec9":
            return 5  # It fails with an internal error on a negative literal.
        case "duckdb", "bucket", "uuid":
            return None  # It looks in another bucket than Java and PyIceberg do.
        case "pyiceberg", "identity", "f64":
            return None  # It rounds a partition's double to a float.
        case "pyiceberg", "identity", "uuid":
            return None  # It finds no UUID equal to a partition's.
    return None if (engine, column) in NO_LITERAL else 2


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_engines_prune_on_partitions(
    sastrugi: Sastrugi, reader: Reader, java: IcebergJava, transform: str, version: int
) -> None:
    rows = sample_rows(version, without=reader.lacks)
    if (reader.name, transform, version) == ("pyiceberg", "identity", 3):
        # PyIceberg cannot parse a manifest with Avro's type timestamp-nanos.
        rows = rows.drop_columns(["ts_ns", "tstz_ns"])
    sources = partition_sources(transform, rows)
    rows = rows.select(["id", *sources])
    table = create_table(sastrugi, [rows], version, partition_by(transform, rows), NO_METRICS)
    assert_same_rows(reader.read(table), rows)
    if transform == "void":
        return

    partitions = {file.path: file.partition for file in java.data_files(table)}
    files = file_of_each_row(sastrugi)
    # Each version takes a third of the columns, and version 3 its own types too.
    for column in [name for index, name in enumerate(sources) if index % 3 == version - 1 or name.endswith("_ns")]:
        row = probe_row(reader.name, transform, column)
        if row is None:
            continue
        wanted = partitions[files[row]][column]
        skipped = {path for path, partition in partitions.items() if partition[column] not in (wanted, None)}
        if reader.name == "spark" and transform in ("year", "month", "day", "hour"):
            # Before 1970 Java also reads the next partition, where its old releases put such rows.
            skipped -= {files[row + 1], files[row + 2]}
        assert skipped
        check(reader, table, rows, Condition(column, "=", rows[column][row]), skipped)


def test_an_engine_that_cannot_prune_is_noticed(sastrugi: Sastrugi, reader: Reader) -> None:
    rows = sample_rows(2).select(["id", "i32"]).slice(0, 4)
    table = create_table(sastrugi, in_pairs(rows), 2, NO_METRICS)
    *_, last = file_of_each_row(sastrugi)
    with taken_away([last]), pytest.raises(Exception, match=Path(last).name):
        reader.read(table, Condition("i32", "=", rows["i32"][0]))
