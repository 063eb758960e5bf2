"""Sastrugi reads the tables that Spark writes as Spark does, and appends to them."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import Catalog

from peers.iceberg_java import IcebergJava
from peers.readers import SparkReader
from peers.samples import sample_rows
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.sqlite_catalog import open_with_pyiceberg
from peers.values import assert_same_rows

MERGE_ON_READ = ", ".join(f"'write.{command}.mode' = 'merge-on-read'" for command in ("delete", "update", "merge"))
POSITION = ["_file", "_pos", "_spec_id"]
LINEAGE = ["_row_id", "_last_updated_sequence_number"]
every_format = pytest.mark.parametrize("file_format", ["parquet", "avro", "orc"])


@pytest.fixture
def table(namespace: str) -> str:
    return f"ref.{namespace}.t"


def properties(version: int, file_format: str = "parquet", *more: str) -> str:
    settings = [f"'format-version' = '{version}'", f"'write.format.default' = '{file_format}'", *more]
    return f"TBLPROPERTIES ({', '.join(settings)})"


def check_scan(
    sastrugi: Sastrugi, spark: Spark, table: str, extra: Sequence[str] = (), where: str = "", snapshot: int = 0
) -> pa.Table:
    """Compares all columns, and the `extra` ones, of a scan that has rows."""
    version = f"VERSION AS OF {snapshot}" if snapshot else ""
    expected = spark.query(f"SELECT {', '.join(['*', *extra])} FROM {table} {version} WHERE {where or 'true'}")
    assert len(expected) > 0
    location = spark.metadata_location(table)
    options = [*(["--filter", where] if where else []), *(["--snapshot", str(snapshot)] if snapshot else [])]
    columns = ["--columns", ",".join(expected.column_names)] if extra else []
    assert_same_rows(sastrugi.scan(location, *columns, *options), expected, " ".join(options))
    if not snapshot:
        assert sastrugi.count(location, *options) == len(expected)
    return expected


def delete_files(spark: Spark, table: str) -> set[tuple[int, str]]:
    """The content and format of each. Content 1 is positions, and 2 is equality."""
    return {tuple(row) for row in spark.session.sql(f"SELECT content, file_format FROM {table}.delete_files").collect()}


@every_format
def test_every_type(sastrugi: Sastrugi, spark: Spark, table: str, tmp_path: Path, file_format: str) -> None:
    rows = sample_rows(2, without={*SparkReader.lacks, "uuid"})
    pq.write_table(rows, tmp_path / "rows.parquet")
    source = f"SELECT * FROM parquet.`{tmp_path / 'rows.parquet'}`"
    spark.execute(f"CREATE TABLE {table} USING iceberg {properties(2, file_format)} AS {source}")
    scanned = check_scan(sastrugi, spark, table)
    if file_format == "orc":
        # ORC's Java writer moves the last second of 1969, which row 3 is in, into 1970.
        scanned, rows = (each.filter(pc.field("id") != 3) for each in (scanned, rows))
    assert_same_rows(scanned, rows)


def test_every_codec_of_orc(sastrugi: Sastrugi, spark: Spark, table: str) -> None:
    spark.execute(f"CREATE TABLE {table} (id long, text string) USING iceberg {properties(2, 'orc')}")
    for codec in ["none", "zlib", "snappy", "lzo", "lz4", "zstd"]:
        spark.execute(
            f"ALTER TABLE {table} SET TBLPROPERTIES ('write.orc.compression-codec' = '{codec}')",
            f"INSERT INTO {table} SELECT id, concat(repeat('{codec} ', int(id % 300)), id) FROM range(0, 1000, 1, 1)",
        )
    assert len(check_scan(sastrugi, spark, table)) == 6000


@every_format
@pytest.mark.parametrize("version", [2, 3])
def test_row_level_changes(sastrugi: Sastrugi, spark: Spark, table: str, version: int, file_format: str) -> None:
    small = ["'write.parquet.row-group-size-bytes' = '2048'", "'write.parquet.page-row-limit' = '50'"]
    spark.execute(
        f"""CREATE TABLE {table} USING iceberg PARTITIONED BY (part)
            {properties(version, file_format, MERGE_ON_READ, *small)}
            AS SELECT id, int(id % 2) AS part, nullif(concat('row ', id % 97), 'row 5') AS text FROM range(3000)""",
        f"DELETE FROM {table} WHERE id % 7 = 0 OR id BETWEEN 1000 AND 1400",
        f"UPDATE {table} SET text = 'updated' WHERE id % 11 = 0",
        f"""MERGE INTO {table} t USING (SELECT id FROM range(2900, 3100)) s ON t.id = s.id
            WHEN MATCHED AND s.id % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET text = NULL
            WHEN NOT MATCHED THEN INSERT (id, part, text) VALUES (s.id, 2, 'inserted')""",
    )
    assert delete_files(spark, table) == {(1, "PUFFIN" if version == 3 else file_format.upper())}
    # From Avro and ORC files, Spark reads one `_row_id` for many rows.
    extra = POSITION + (LINEAGE if (version, file_format) == (3, "parquet") else [])
    for where in ["", "id >= 2500 AND part = 1", "text <> 'row 9' AND id < 1500"]:
        check_scan(sastrugi, spark, table, extra, where)


def test_lineage_through_an_upgrade_and_rewrites(sastrugi: Sastrugi, spark: Spark, table: str) -> None:
    name = table.removeprefix("ref.")
    spark.execute(
        f"CREATE TABLE {table} USING iceberg {properties(1)} AS SELECT id, 'old' AS text FROM range(0, 100, 1, 2)",
        f"ALTER TABLE {table} SET {properties(2, 'parquet', MERGE_ON_READ)}",
        f"DELETE FROM {table} WHERE id % 10 = 0",
        f"ALTER TABLE {table} SET {properties(3)}",
    )
    assert check_scan(sastrugi, spark, table, LINEAGE)["_row_id"].null_count == 90

    spark.execute(f"INSERT INTO {table} VALUES (100, 'new')", f"UPDATE {table} SET text = 'changed' WHERE id IN (1, 2)")
    assert delete_files(spark, table) == {(1, "PARQUET"), (1, "PUFFIN")}
    before = check_scan(sastrugi, spark, table, LINEAGE)
    assert before["_row_id"].null_count == 0

    spark.execute(
        f"CALL ref.system.rewrite_data_files(table => '{name}', options => map('rewrite-all', 'true'))",
        f"CALL ref.system.rewrite_manifests('{name}')",
    )
    assert_same_rows(check_scan(sastrugi, spark, table, LINEAGE), before)


@every_format
def test_equality_deletes(sastrugi: Sastrugi, spark: Spark, java: IcebergJava, table: str, file_format: str) -> None:
    rows = "SELECT id, nullif(id % 5, 0) AS a, concat('k', id % 3) AS b FROM range"
    spark.execute(f"CREATE TABLE {table} USING iceberg {properties(2)} AS {rows}(60)")
    java.delete_rows_like(table, 5, ["a"], file_format)
    spark.execute(f"INSERT INTO {table} {rows}(60, 90)")
    java.delete_rows_like(table, 61, ["a", "b"], file_format)
    spark.execute(f"INSERT INTO {table} {rows}(90, 120)")

    assert delete_files(spark, table) == {(2, file_format.upper())}
    left = check_scan(sastrugi, spark, table)
    assert len(left) == 120 - 12 - 6
    assert_same_rows(sastrugi.scan(spark.metadata_location(table), "--columns", "id"), left.select(["id"]))


def create_and_evolve(spark: Spark, table: str, version: int, file_format: str = "parquet") -> None:
    """Leaves three schemas and three partition specs, each with rows."""
    spark.execute(
        f"""CREATE TABLE {table} (id int, kind string, ratio float, price decimal(9, 2), gone string, ts timestamp,
                point struct<x: int, y: int>, items array<struct<n: int>>, tags map<string, struct<n: int>>)
            USING iceberg PARTITIONED BY (kind, bucket(2, id)) {properties(version, file_format)}""",
        f"""INSERT INTO {table} VALUES
            (1, 'a', 0.1, -1.25, 'old', timestamp '1969-12-31 23:59:59', (1, 2), array(struct(1)), map('k', struct(2))),
            (2, NULL, NULL, NULL, 'old', NULL, NULL, array(), NULL)""",
        *(
            f"ALTER TABLE {table} {change}"
            for change in [
                "ALTER COLUMN id TYPE bigint",
                "ALTER COLUMN ratio TYPE double",
                "ALTER COLUMN price TYPE decimal(20, 2)",
                "ALTER COLUMN items.element.n TYPE bigint",
                "DROP COLUMN gone",
                "ADD COLUMNS (gone int, point.z string FIRST, tags.value.note string)",
                "ADD PARTITION FIELD days(ts)",
                "DROP PARTITION FIELD kind",
            ]
        ),
        f"""INSERT INTO {table} VALUES (5000000000, 'b', 0.1, 123456789012345678.90, timestamp '2024-02-29 12:00:00',
            ('z', 3, 4), array(struct(5000000000)), map('k', (3, 'note')), 7)""",
        *(
            f"ALTER TABLE {table} {change}"
            for change in [
                "RENAME COLUMN point.x TO swap",
                "RENAME COLUMN point.y TO x",
                "RENAME COLUMN point.swap TO y",
                "RENAME COLUMN ratio TO share",
                "ALTER COLUMN gone FIRST",
                "REPLACE PARTITION FIELD days(ts) WITH truncate(10, price)",
            ]
        ),
        f"INSERT INTO {table} VALUES (8, 4, 'a', -0.0, -0.01, NULL, ('', 5, 6), NULL, map())",
    )


@pytest.mark.parametrize(("version", "file_format"), [(1, "orc"), (2, "parquet"), (3, "avro")])
def test_evolution(sastrugi: Sastrugi, spark: Spark, table: str, version: int, file_format: str) -> None:
    create_and_evolve(spark, table, version, file_format)
    assert len(set(check_scan(sastrugi, spark, table, POSITION)["_spec_id"].to_pylist())) == 3
    for where in ["kind = 'a'", "id = 1 OR id = 5000000000", "gone IS NULL", "point.y = 1", "price < 0"]:
        check_scan(sastrugi, spark, table, where=where)
    for snapshot in spark.query(f"SELECT snapshot_id FROM {table}.snapshots")[0].to_pylist():
        check_scan(sastrugi, spark, table, snapshot=snapshot)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_appending_to_an_evolved_table(
    sastrugi: Sastrugi, spark: Spark, java: IcebergJava, pyiceberg: Catalog, namespace: str, table: str, version: int
) -> None:
    create_and_evolve(spark, table, version)
    if version > 1:
        spark.execute(
            f"ALTER TABLE {table} SET TBLPROPERTIES ({MERGE_ON_READ})",
            f"INSERT INTO {table} SELECT n, id, kind, share, price, ts, point, items, tags"
            f" FROM {table} CROSS JOIN (VALUES 20, 21) AS copies(n) WHERE id = 4",
            f"DELETE FROM {table} WHERE gone = 20",
        )
        assert delete_files(spark, table)
    theirs = spark.query(f"SELECT * FROM {table}")
    ours = theirs.set_column(1, "id", [[100 + index for index in range(len(theirs))]])
    expected = pa.concat_tables([theirs, ours])

    embedded = open_with_pyiceberg(sastrugi)
    embedded.create_namespace("test")
    embedded.register_table("test.rows", spark.metadata_location(table))
    sastrugi.append("test.rows", ours.select(ours.column_names[::-1]))
    pyiceberg.register_table(f"{namespace}.appended", sastrugi.metadata_location("test.rows"))
    appended = f"ref.{namespace}.appended"

    assert_same_rows(check_scan(sastrugi, spark, appended), expected)
    for file in java.data_files(spark.metadata_location(appended)):
        assert file.computed_partitions == [file.partition]

    # Spark commits on top of our snapshot, and numbers its rows after ours.
    spark.execute(f"INSERT INTO {appended} SELECT * FROM {appended} WHERE id = 101")
    final = check_scan(sastrugi, spark, appended, LINEAGE if version == 3 else [])
    assert len(final) == len(expected) + 1
    if version == 3:
        assert len(set(final["_row_id"].drop_null().to_pylist())) == len(final)
