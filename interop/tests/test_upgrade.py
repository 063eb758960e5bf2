"""After `sastrugi upgrade`, Spark reads the same rows, with row ids, and no position delete file is left."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from peers.players import Player
from peers.reference import ReferenceServer
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.values import assert_same_rows

COLUMNS = ["id", "region", "_row_id", "_last_updated_sequence_number"]


def rows(ids: range) -> pa.Table:
    return pa.table({"id": list(ids), "region": [f"r{number % 2}" for number in ids]})


def delete_files(spark: Spark, table: str, branch: str) -> list[tuple[str, str | None]]:
    """The format and data file of each. Spark cannot show a partitioned table's `delete_files` as of a branch."""
    java, files = spark.java_table(f"ref.{table}"), []
    for manifest in java.snapshot(branch).deleteManifests(java.io()):
        reader = spark.jvm.org.apache.iceberg.ManifestFiles.readDeleteManifest(manifest, java.io(), java.specs())
        live = reader.iterator()
        while live.hasNext():
            file = live.next()
            files.append((file.format().name(), file.referencedDataFile()))
        reader.close()
    return files


def assert_upgraded(ours: Sastrugi, spark: Spark, table: str, branch: str, expected: pa.Table) -> None:
    found = spark.query(f"SELECT {', '.join(COLUMNS)} FROM ref.{table} VERSION AS OF '{branch}'")
    assert_same_rows(found.select(["id", "region"]), expected, branch)
    assert len(set(found["_row_id"].drop_null().to_pylist())) == len(expected)
    assert_same_rows(ours.scan(table, "--ref", branch, "--columns", ",".join(COLUMNS)), found, branch)
    left = delete_files(spark, table, branch)
    assert {kind for kind, _ in left} <= {"PUFFIN"}
    assert len({data_file for _, data_file in left}) == len(left)


@pytest.mark.parametrize("granularity", ["file", "partition"])
@pytest.mark.parametrize("writer", ["spark", "sastrugi"])
def test_position_deletes_become_vectors_on_every_branch(
    sastrugi: Sastrugi,
    spark: Spark,
    reference: ReferenceServer,
    namespace: str,
    tmp_path: Path,
    writer: str,
    granularity: str,
) -> None:
    ours, table = sastrugi.on(reference.uri), f"{namespace}.t"
    modes = "".join(f", 'write.{it}.mode' = 'merge-on-read'" for it in ("delete", "update"))
    spark.execute(
        f"CREATE TABLE ref.{table} (id long, region string) USING iceberg PARTITIONED BY (region) "
        f"TBLPROPERTIES ('format-version' = 2, 'write.delete.granularity' = '{granularity}'{modes})"
    )
    player = Player(spark if writer == "spark" else ours, table, tmp_path)
    player.append(rows(range(100)))
    player.append(rows(range(100, 200)))
    player.delete("id IN (0, 1, 50, 199) OR id BETWEEN 90 AND 110")
    ours.run("branch", "create", table, "side")
    player.update(["id = 1000"], "id IN (2, 150)")
    before = {it: spark.query(f"SELECT * FROM ref.{table} VERSION AS OF '{it}'") for it in ("main", "side")}
    assert [len(it) for it in before.values()] == [175, 175]
    count = 4 if granularity == "file" else 2
    assert [kind for kind, _ in delete_files(spark, table, "side")] == ["PARQUET"] * count

    ours.run("upgrade", table, "--to", "3")
    for branch, expected in before.items():
        assert_upgraded(ours, spark, table, branch, expected)
        assert len(delete_files(spark, table, branch)) == 4

    spark.execute(f"DELETE FROM ref.{table} WHERE id = 3")
    assert_upgraded(ours, spark, table, "main", before["main"].filter(pc.field("id") != 3))


@pytest.mark.parametrize(("version", "count"), [(1, 0), (1, 10), (2, 0), (2, 10)])
def test_tables_without_deletes_get_row_ids(
    sastrugi: Sastrugi, spark: Spark, reference: ReferenceServer, namespace: str, version: int, count: int
) -> None:
    ours, table = sastrugi.on(reference.uri), f"{namespace}.t"
    columns = "(id long, region string)"
    spark.execute(f"CREATE TABLE ref.{table} {columns} USING iceberg TBLPROPERTIES ('format-version' = {version})")
    if count:
        spark.execute(f"INSERT INTO ref.{table} SELECT id, concat('r', id % 2) FROM range({count})")
    ours.run("upgrade", table, "--to", "3")
    head = spark.java_table(f"ref.{table}").currentSnapshot()
    assert (head.firstRowId(), head.addedRows()) == (0, count)
    assert_upgraded(ours, spark, table, "main", rows(range(count)))
