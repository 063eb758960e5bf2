"""Spark reads the same rows and lineage after each kind of maintenance, and agrees on metadata tables, changes and
statistics."""

from pathlib import Path

import pyarrow as pa
import pytest

from peers.metadata_tables import METADATA_TABLES, comparable
from peers.players import Player
from peers.reference import ReferenceServer
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.values import assert_same_rows


@pytest.fixture
def ours(sastrugi: Sastrugi, reference: ReferenceServer) -> Sastrugi:
    return sastrugi.on(reference.uri)


def rows(ids: range) -> pa.Table:
    columns = {"id": list(ids), "region": [f"r{it % 2}" for it in ids]}
    return pa.table(columns | {"score": [None if it % 7 == 0 else it * 37 % 101 / 4 for it in ids]})


def spark_table(spark: Spark, table: str, folder: Path, version: int, mode: str = "merge-on-read") -> Player:
    """Two appends, a delete and an update, all by Spark."""
    modes = "".join(f", 'write.{it}.mode' = '{mode}'" for it in ("delete", "update"))
    spark.execute(
        f"CREATE TABLE ref.{table} (id long, region string, score double) USING iceberg PARTITIONED BY (region) "
        f"TBLPROPERTIES ('format-version' = {version}{modes})"
    )
    player = Player(spark, table, folder)
    player.append(rows(range(100)))
    player.append(rows(range(100, 200)))
    player.delete("id IN (0, 1, 50) OR id BETWEEN 90 AND 110")
    player.update(["score = -1"], "id IN (2, 151)")
    return player


def arrow(output: bytes) -> pa.Table:
    return pa.ipc.open_stream(output).read_all()


@pytest.mark.parametrize("version", [2, 3])
def test_rows_and_lineage_outlast_every_action(
    ours: Sastrugi, spark: Spark, namespace: str, tmp_path: Path, version: int
) -> None:
    table = f"{namespace}.t"
    spark_table(spark, table, tmp_path, version)
    query = f"SELECT *{', _row_id, _last_updated_sequence_number' * (version == 3)} FROM ref.{table}"
    expected = spark.query(query)
    assert len(expected) == 176
    ours.run("table", "properties", table, "write.delete.granularity=partition")
    for command, *options in (
        ["rewrite-deletes"],
        ["rewrite-manifests", "--all"],
        ["compact", "--filter", "region = 'r0'"],
        ["compact"],
        ["compact", "--sort-by", "score DESC"],
        ["compact", "--z-order", "id,score"],
        ["analyze"],
        ["expire", "--older-than", "now"],
        ["clean", "--older-than", "now"],
    ):
        ours.run(command, table, *options)
        assert_same_rows(spark.query(query), expected, command)
    files = spark.query(f"SELECT content FROM ref.{table}.all_files")
    assert files["content"].to_pylist() == [0, 0]

    expected = spark.query(f"{query} WHERE id != 151")
    ours.run("erase", table, "--filter", "id = 151", "--yes")
    assert_same_rows(spark.query(query), expected, "erase")
    ours.run("verify", table, "--deep")


@pytest.mark.parametrize("version", [2, 3])
def test_metadata_tables_equal_sparks(
    ours: Sastrugi, spark: Spark, namespace: str, tmp_path: Path, version: int
) -> None:
    table = f"{namespace}.t"
    spark_table(spark, table, tmp_path, version)
    ours.run("tag", "create", table, "kept")
    ours.run("compact", table, "--filter", "region = 'r0'")
    spark.execute(f"ALTER TABLE ref.{table} ADD PARTITION FIELD truncate(1000, id)")
    ours.append(table, rows(range(200, 204)))
    differences = []
    for name in METADATA_TABLES:
        expected = spark.query(f"SELECT * FROM ref.{table}.{name}")
        assert len(expected) > 0
        found = arrow(ours.run("inspect", table, name, "--format", "arrow"))
        try:
            assert_same_rows(comparable(found), comparable(expected), name)
        except AssertionError as difference:
            differences.append(str(difference))
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("key", [None, "id"])
def test_the_changelog_equals_sparks_and_is_the_same_with_delete_files(
    ours: Sastrugi, spark: Spark, namespace: str, tmp_path: Path, key: str | None
) -> None:
    def changes(table: str) -> pa.Table:
        return arrow(ours.run("changes", table, "--format", "arrow", *(["--on", key] if key else [])))

    copied, merged = f"{namespace}.copied", f"{namespace}.merged"
    spark_table(spark, copied, tmp_path, 2, "copy-on-write")
    updates = f", compute_updates => true, identifier_columns => array('{key}')" if key else ""
    spark.execute(f"CALL ref.system.create_changelog_view(table => '{copied}', changelog_view => 'changes'{updates})")
    expected = spark.query("SELECT * FROM changes")
    spark.execute("DROP VIEW changes")
    assert len(expected) == 200 + 24 + 4
    assert_same_rows(changes(copied), expected)

    spark_table(spark, merged, tmp_path, 3 if key else 2)
    snapshot = ["_commit_snapshot_id"]
    assert_same_rows(changes(merged).drop_columns(snapshot), expected.drop_columns(snapshot))


def test_java_reads_our_statistics_and_computes_the_same(
    ours: Sastrugi, spark: Spark, namespace: str, tmp_path: Path
) -> None:
    table, iceberg = f"{namespace}.t", spark.jvm.org.apache.iceberg
    spark_table(spark, table, tmp_path, 2)

    def statistics() -> tuple[dict[int, tuple[int, bytes]], list[list[str]]]:
        java, sketches, partitions = spark.java_table(f"ref.{table}"), {}, []
        [file], [by_partition] = java.statisticsFiles(), java.partitionStatisticsFiles()
        puffin = iceberg.puffin.Puffin.read(java.io().newInputFile(file.path())).build()
        blobs = puffin.readAll(puffin.fileMetadata().blobs()).iterator()
        while blobs.hasNext():
            blob = blobs.next()
            stored = bytes(iceberg.util.ByteBuffers.toByteArray(blob.second()))
            stored = stored[:12] + stored[16:]  # Without the sampling rate, which a compact sketch does not use.
            sketches[blob.first().inputFields()[0]] = int(blob.first().properties()["ndv"]), stored
        handler = iceberg.PartitionStatsHandler
        schema = handler.schema(iceberg.Partitioning.partitionType(java), 2)
        records = handler.readPartitionStatsFile(schema, java.io().newInputFile(by_partition.path())).iterator()
        while records.hasNext():
            it = records.next()
            counts = (it.specId(), it.dataRecordCount(), it.dataFileCount(), it.totalDataFileSizeInBytes())
            deletes = (it.positionDeleteRecordCount(), it.positionDeleteFileCount(), it.equalityDeleteFileCount())
            partitions.append(list(map(str, (*counts, *deletes, it.lastUpdatedAt(), it.lastUpdatedSnapshotId()))))
        return sketches, partitions

    spark.execute(*(f"CALL ref.system.compute_{it}_stats('{table}')" for it in ("table", "partition")))
    expected, paths = statistics(), [it.path() for it in spark.java_table(f"ref.{table}").statisticsFiles()]
    ours.run("analyze", table)
    assert [it.path() for it in spark.java_table(f"ref.{table}").statisticsFiles()] != paths
    assert (expected[0][1][0], len(expected[1])) == (176, 2)
    assert statistics() == expected
