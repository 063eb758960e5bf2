"""Each statement of `sastrugi sql` does to its table what the same statement of Spark's does to a twin."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import Catalog

from peers.metadata_tables import METADATA_TABLES, comparable
from peers.process import CommandFailed
from peers.reference import ReferenceServer
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.twins import Twins
from peers.values import assert_same_rows

SIMPLE = "CREATE TABLE {t} (id BIGINT, region STRING) USING iceberg"


@pytest.fixture
def twins(sastrugi: Sastrugi, spark: Spark, reference: ReferenceServer, pyiceberg: Catalog, namespace: str) -> Twins:
    pyiceberg.create_namespace(f"{namespace}_spark")
    cli = replace(sastrugi, catalog="ref", env={"SASTRUGI_CATALOG__REF__URI": reference.uri})
    return Twins(cli, spark, namespace, f"{namespace}_spark")


def properties(version: int, mode: str = "merge-on-read") -> str:
    modes = "".join(f", 'write.{it}.mode' = '{mode}'" for it in ("delete", "update", "merge"))
    return f"TBLPROPERTIES ('format-version' = '{version}'{modes})"


def insert(*ids: int, into: str = "{t}") -> str:
    rows = ", ".join(f"({it}, 'r{it % 2}')" for it in ids)
    return f"INSERT INTO {into} VALUES {rows}"


def ids(rows: pa.Table) -> list[int]:
    return sorted(rows["id"].to_pylist())


def test_create_table_makes_sparks_schema_partitions_and_properties(twins: Twins) -> None:
    twins.run(
        """CREATE TABLE {t} (
            id BIGINT NOT NULL COMMENT 'the key', n INT, flag BOOLEAN, f FLOAT, d DOUBLE, price DECIMAL(9, 2),
            day DATE, placed TIMESTAMP_NTZ, seen TIMESTAMP_LTZ, note STRING, bytes BINARY,
            spot STRUCT<x: DOUBLE, label: STRING>, sizes ARRAY<INT>, tags MAP<STRING, INT>
        ) USING iceberg PARTITIONED BY (flag, month(placed), bucket(4, id), truncate(2, note), year(day), hour(seen))
        COMMENT 'all types' TBLPROPERTIES ('format-version' = '3', 'team' = 'a b')""",
        """INSERT INTO {t} VALUES
            (1, -2147483648, true, 1.5, 0.1, 1234567.89, DATE '1969-12-31',
             CAST('2024-02-29 23:59:59.999999' AS TIMESTAMP_NTZ), CAST('2024-01-01 00:30:00+01:00' AS TIMESTAMP_LTZ),
             'é😀 x', X'00ff', named_struct('x', 2.5, 'label', 'a'), make_array(1, NULL),
             map(make_array('k'), make_array(7))),
            (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)""",
        "CREATE TABLE IF NOT EXISTS {t} (other INT) USING iceberg",
    )
    twins.check_definition()
    # Spark 3.5 wants every column.
    twins.by_us("INSERT INTO {t} (note, id) VALUES ('some columns', 3)")
    twins.by_spark(f"INSERT INTO {{t}} VALUES (3, {'NULL, ' * 8}'some columns'{', NULL' * 4})")
    assert ids(twins.check()) == [1, 2, 3]
    twins.check("SELECT partition, record_count FROM {t}.partitions")
    for sql, says in [(SIMPLE, "already exists"), ("INSERT INTO {t} (id) VALUES (NULL)", "null")]:
        with pytest.raises(CommandFailed, match=f"exit 1: .*{says}"):
            twins.by_us(sql)


def test_create_table_as_and_or_replace_take_the_querys_columns_and_rows(twins: Twins) -> None:
    twins.run(
        SIMPLE,
        insert(1, 2, 3, 4, 5),
        """CREATE TABLE ref.{ns}.copy USING iceberg PARTITIONED BY (region) TBLPROPERTIES ('a' = 'b')
           AS SELECT region, sum(id) AS total, max(id * 2) AS most FROM {t} GROUP BY region""",
    )
    twins.check_definition("created", "copy")
    assert len(twins.check("SELECT * FROM ref.{ns}.copy")) == 2
    twins.run("CREATE OR REPLACE TABLE {t} USING iceberg AS SELECT upper(region) AS name, id FROM {t} WHERE id > 3")
    twins.check_definition("replaced")
    assert ids(twins.check()) == [4, 5]
    assert len(twins.check("SELECT operation IS NULL AS unknown FROM {t}.snapshots")) == 2


SOURCE = "(SELECT * FROM ref.{ns}.source)"
# Each with the number of rows that it reports.
CHANGES = [
    ("UPDATE {t} SET qty = qty * 10 + id, spot.x = -spot.x WHERE id % 4 = 1 OR qty IS NULL", 5),
    ("UPDATE {t} SET region = 'moved' WHERE id IN (SELECT id FROM ref.{ns}.source WHERE op = 'U')", 2),
    ("DELETE FROM {t} WHERE qty <> 2 AND id + 1 > 8", 3),
    (
        f"""MERGE INTO {{t}} t USING {SOURCE} s ON t.id = s.id
            WHEN MATCHED AND s.op = 'D' THEN DELETE
            WHEN MATCHED AND s.qty > 200 THEN UPDATE SET qty = t.qty + s.qty, region = s.region
            WHEN NOT MATCHED AND s.op <> 'D' THEN INSERT (id, region, qty) VALUES (s.id, s.region, s.qty)
            WHEN NOT MATCHED BY SOURCE AND t.id < 1 THEN DELETE
            WHEN NOT MATCHED BY SOURCE AND t.id = 7 THEN UPDATE SET qty = NULL""",
        5,
    ),
    (
        """MERGE INTO {t} t USING (SELECT id + 3 AS id, region, qty, named_struct('x', id, 'label', op) AS spot
                                   FROM ref.{ns}.source) s
           ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
        5,
    ),
    ("DELETE FROM {t} t WHERE NOT EXISTS (SELECT 1 FROM ref.{ns}.source s WHERE s.region = t.region)", None),
]


def lineage(rows: pa.Table) -> dict[int, tuple[int, int]]:
    found = {row["id"]: (row["_row_id"], row["_last_updated_sequence_number"]) for row in rows.to_pylist()}
    assert len({row_id for row_id, _ in found.values()} - {None}) == len(rows), f"row ids are not unique: {found}"
    return found


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
@pytest.mark.parametrize("version", [2, 3])
def test_update_delete_and_merge_leave_sparks_rows_and_lineage(twins: Twins, version: int, mode: str) -> None:
    values = (f"({n}, 'r{n % 3}', {n % 5 or 'NULL'}, named_struct('x', {n}, 'label', 'p{n}'))" for n in range(12))
    twins.run(
        f"""CREATE TABLE {{t}} (id BIGINT, region STRING, qty INT, spot STRUCT<x: BIGINT, label: STRING>)
            USING iceberg PARTITIONED BY (region) {properties(version, mode)}""",
        f"INSERT INTO {{t}} VALUES {', '.join(values)}",
        "CREATE TABLE ref.{ns}.source (id BIGINT, op STRING, region STRING, qty INT) USING iceberg",
        """INSERT INTO ref.{ns}.source VALUES (2, 'U', 'r1', 200), (3, 'U', 'r1', 300), (4, 'D', NULL, NULL),
           (20, 'I', 'new', 1), (21, 'D', 'r1', 2)""",
    )
    with_lineage = "SELECT *, _row_id, _last_updated_sequence_number FROM {t}"
    query = with_lineage if version == 3 else "SELECT * FROM {t}"
    before = [lineage(twins.by_spark(query, it)) for it in (twins.ours, twins.theirs) if version == 3]
    for statement, count in CHANGES:
        reported, _ = twins.run(statement)
        tables = [twins.by_spark(query, it) for it in (twins.ours, twins.theirs)]
        assert_same_rows(twins.by_us(query), tables[0], f"we and Spark on our table, after {statement}")
        # Which new row gets which id is a writer's choice, but not whether a row keeps its id.
        ours, theirs = (it.drop_columns(["_row_id"] * (version == 3)) for it in tables)
        assert_same_rows(ours, theirs, statement)
        assert count is None or reported.to_pylist() == [{"count": count}], statement
        if version == 3:
            after = [lineage(it) for it in tables]
            for old, new in zip(before, after, strict=True):
                used = {row_id for row_id, _ in old.values()}
                assert all(new[it][0] == old[it][0] if it in old else new[it][0] not in used for it in new), statement
            before = after
    assert 0 < len(tables[0]) < 12
    formats = twins.by_spark("SELECT DISTINCT file_format FROM {t}.all_delete_files", twins.ours)["file_format"]
    assert formats.to_pylist() == ([] if mode == "copy-on-write" else ["PUFFIN" if version == 3 else "PARQUET"])


def test_a_merge_that_matches_a_row_twice_fails_in_both_and_changes_nothing(twins: Twins) -> None:
    twins.run(SIMPLE, insert(1, 2, 3))
    merge = """MERGE INTO {t} t USING (SELECT 1 AS id, region FROM {t}) s ON t.id = s.id
               WHEN MATCHED THEN UPDATE SET region = s.region"""
    with pytest.raises(Exception, match="MERGE_CARDINALITY_VIOLATION"):
        twins.by_spark(merge)
    with pytest.raises(CommandFailed, match="exit 1: .*(more than one|several|twice)"):
        twins.by_us(merge)
    assert (ids(twins.check()), len(twins.snapshots(twins.ours))) == ([1, 2, 3], 1)


def test_insert_overwrite_replaces_every_row_or_only_its_partitions(twins: Twins) -> None:
    twins.run(f"{SIMPLE} PARTITIONED BY (region)", insert(1, 2, 3, 4))
    overwrite, mode = "INSERT OVERWRITE {t} SELECT id + 10, region FROM {t} WHERE id % 10 = 1", "partitionOverwriteMode"
    twins.by_us(f"SET sastrugi.dynamic_overwrite = true; {overwrite}")
    twins.by_spark(f"SET spark.sql.sources.{mode} = dynamic")
    try:
        twins.by_spark(overwrite)
    finally:
        twins.by_spark(f"RESET spark.sql.sources.{mode}")
    assert ids(twins.check()) == [2, 4, 11]
    twins.run(overwrite)
    assert ids(twins.check()) == [21]
    twins.run("TRUNCATE TABLE {t}", insert(7))
    assert ids(twins.check()) == [7]
    twins.check("SELECT operation, summary['total-records'] AS total FROM {t}.snapshots")


ALTERATIONS = [
    "ADD COLUMN note STRING COMMENT 'free text'",
    "ADD COLUMNS (spot.z DOUBLE, sizes ARRAY<INT>)",
    "ADD COLUMN lead INT FIRST",
    "RENAME COLUMN region TO area",
    "RENAME COLUMN spot.x TO east",
    "ALTER COLUMN qty TYPE BIGINT",
    "ALTER COLUMN price TYPE DECIMAL(12, 2)",
    "ALTER COLUMN qty COMMENT 'how many'",
    "ALTER COLUMN qty DROP NOT NULL",
    "ALTER COLUMN note AFTER id",
    "DROP COLUMN gone",
    "ADD COLUMN gone INT",
    "SET IDENTIFIER FIELDS id",
    "DROP IDENTIFIER FIELDS id",
    "ADD PARTITION FIELD bucket(4, id)",
    "ADD PARTITION FIELD year(day) AS era",
    "REPLACE PARTITION FIELD bucket(4, id) WITH truncate(10, id)",
    "DROP PARTITION FIELD era",
    "SET TBLPROPERTIES ('a' = 'b', 'c' = 'd', 'write.distribution-mode' = 'range')",
    "WRITE ORDERED BY area DESC NULLS LAST, id",
    "SET TBLPROPERTIES ('write.distribution-mode' = 'none')",
    "WRITE UNORDERED",
    "UNSET TBLPROPERTIES ('a')",
    "CREATE TAG first RETAIN 7 DAYS",
    "CREATE BRANCH audit RETAIN 30 DAYS WITH SNAPSHOT RETENTION 2 SNAPSHOTS 3 DAYS",
    """INSERT INTO {t} (id, area, qty, note, gone, lead, price, day, spot, sizes)
       VALUES (2, 'b', 5000000000, 'later', 8, 9, 1234567.5, NULL, NULL, make_array(1))""",
    "REPLACE TAG first",
    "CREATE OR REPLACE BRANCH other",
    "DROP BRANCH audit",
    "DROP TAG first",
]


def test_each_alteration_leaves_sparks_definition(twins: Twins) -> None:
    twins.run(
        """CREATE TABLE {t} (id BIGINT NOT NULL, region STRING, qty INT NOT NULL, price DECIMAL(5, 2), day DATE,
           gone INT, spot STRUCT<x: INT>) USING iceberg""",
        "INSERT INTO {t} VALUES (1, 'a', 2, 3.25, DATE '2024-01-31', 4, named_struct('x', 5))",
    )
    for step in ALTERATIONS:
        twins.run(step if step.startswith("INSERT") else f"ALTER TABLE {{t}} {step}")
        twins.check_definition(step)
    # Only our upgrade commits a snapshot, which gives the rows their ids.
    twins.run("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    assert twins.definition(twins.ours) | {"refs": None} == twins.definition(twins.theirs) | {"refs": None}
    twins.run("ALTER TABLE {t} RENAME TO {ns}.renamed")
    assert ids(twins.check("SELECT * FROM ref.{ns}.renamed")) == [1, 2]


def test_time_travel_and_branches_give_sparks_rows(twins: Twins) -> None:
    twins.run(
        SIMPLE,
        insert(1, 2),
        "ALTER TABLE {t} CREATE TAG first",
        "ALTER TABLE {t} CREATE BRANCH audit",
        "ALTER TABLE {t} ADD COLUMN note STRING",
        "INSERT INTO {t} VALUES (3, 'r1', 'main')",
        "INSERT INTO {t}.branch_audit VALUES (4, 'r0', 'audit')",
        "DELETE FROM {t}.branch_audit WHERE id = 1",
    )
    for table, expected in [
        ("{t} VERSION AS OF 'first'", [1, 2]),
        ("{t}.tag_first", [1, 2]),
        ("{t} VERSION AS OF 'audit'", [2, 4]),
        ("{t}.branch_audit", [2, 4]),
    ]:
        assert ids(twins.check(f"SELECT * FROM {table}")) == expected
    first = twins.snapshots(twins.ours)[0]
    for version in (f"VERSION AS OF {first.snapshotId()}", f"TIMESTAMP AS OF '{moment(first.timestampMillis())}'"):
        query = f"SELECT now.id, old.region FROM {{t}} now LEFT JOIN {{t}} {version} old ON now.id = old.id"
        assert_same_rows(twins.by_us(query), found := twins.by_spark(query, twins.ours), query)
        assert (ids(found), found["region"].null_count) == ([1, 2, 3], 1)
    with pytest.raises(CommandFailed, match="exit 1: .*snapshot"):
        twins.by_us(f"SELECT * FROM {{t}} TIMESTAMP AS OF '{moment(first.timestampMillis() - 1)}'")


def moment(millis: int) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(milliseconds=millis)}"


def test_metadata_tables_and_columns_equal_sparks(twins: Twins) -> None:
    table = f"{SIMPLE} PARTITIONED BY (region) {properties(2)}"
    twins.by_us(f"{table}; {insert(1, 2, 3, 4)}; {insert(5)}; DELETE FROM {{t}} WHERE id = 3")
    for name in METADATA_TABLES:
        expected = twins.by_spark(f"SELECT * FROM {{t}}.{name}", twins.ours)
        assert len(expected) > 0
        found = twins.by_us(f'SELECT * FROM {{ns}}."t${name}"')
        assert_same_rows(comparable(found), comparable(expected), name)
    query = """SELECT id, pos, record_count FROM (SELECT id, _file AS path, _pos AS pos FROM {t}) t
               JOIN {t}.files f ON f.file_path = path WHERE content = 0"""
    assert_same_rows(found := twins.by_us(query), twins.by_spark(query, twins.ours))
    assert ids(found) == [1, 2, 4, 5]


def test_each_engine_reads_the_others_views(twins: Twins) -> None:
    view = "VIEW ref.{ns}.v AS SELECT region, count(*) AS n, sum(id) AS total FROM {t} WHERE id > 1 GROUP BY region"
    twins.run(SIMPLE, f"CREATE {view}", insert(1, 2, 3, 4))
    assert len(twins.check("SELECT * FROM ref.{ns}.v")) == 2
    twins.run(
        "CREATE OR REPLACE VIEW ref.{ns}.v (key, name) AS SELECT id, upper(region) FROM {t}",
        "CREATE VIEW ref.{ns}.above AS SELECT key + 1 AS id FROM ref.{ns}.v WHERE name = 'R1'",
        "ALTER VIEW ref.{ns}.above RENAME TO ref.{ns}.odd",
    )
    assert ids(twins.check("SELECT * FROM ref.{ns}.odd")) == [2, 4]
    twins.run("DROP VIEW ref.{ns}.odd", "DROP VIEW IF EXISTS ref.{ns}.odd")
    for namespace in (twins.ours, twins.theirs):
        assert twins.by_spark("SHOW VIEWS IN ref.{ns}", namespace)["viewName"].to_pylist() == ["v"]


def test_schemas_show_describe_use_and_drop_agree_with_spark(twins: Twins) -> None:
    def listed(sql: str, ours: str, theirs: str) -> list[str]:
        """What both engines list in our namespace."""
        found = twins.by_us(sql)[ours].to_pylist()
        assert sorted(found) == sorted(twins.by_spark(sql, twins.ours)[theirs].to_pylist()), sql
        return list(found)

    twins.run(
        "CREATE SCHEMA ref.{ns}_new",
        "CREATE NAMESPACE IF NOT EXISTS ref.{ns}_new",
        "CREATE TABLE ref.{ns}_new.u (id INT) USING iceberg",
        f"{SIMPLE} TBLPROPERTIES ('team' = 'data')",
        "CREATE VIEW ref.{ns}.v AS SELECT 1 AS one",
        insert(1),
    )
    assert f"{twins.ours}_new" in listed("SHOW SCHEMAS IN ref", "namespace", "namespace")
    assert listed("SHOW TABLES IN ref.{ns}", "name", "tableName") == ["t"]
    assert listed("SHOW VIEWS IN ref.{ns}", "name", "viewName") == ["v"]
    assert listed("DESCRIBE {t}", "column_name", "col_name") == ["id", "region"]
    described = twins.by_spark("DESCRIBE {t}")["data_type"].to_pylist()
    assert twins.by_us("SHOW COLUMNS IN {t}")["data_type"].to_pylist() == [it.upper() for it in described]
    assert {"key": "team", "value": "data"} in twins.by_us("SHOW TBLPROPERTIES {t}").to_pylist()
    assert ids(twins.by_us("USE ref.{ns}_new; INSERT INTO u SELECT 7; USE {ns}; SELECT id FROM t")) == [1]
    assert ids(twins.by_spark("SELECT * FROM ref.{ns}_new.u", twins.ours)) == [7]

    with pytest.raises(CommandFailed, match="exit 1: .*not empty"):
        twins.by_us("DROP SCHEMA ref.{ns}_new")
    twins.run("DROP TABLE ref.{ns}_new.u", "DROP TABLE IF EXISTS ref.{ns}_new.u", "DROP SCHEMA ref.{ns}_new")
    assert f"{twins.ours}_new" not in listed("SHOW SCHEMAS IN ref", "namespace", "namespace")
    files = [file for it in (twins.ours, twins.theirs) for file in twins.folder(it).glob("data/*.parquet")]
    twins.run("DROP TABLE {t} PURGE")
    assert [file.exists() for file in files] == [False, False]


def test_show_create_table_makes_the_same_table_again(twins: Twins) -> None:
    twins.by_us(
        """CREATE TABLE {t} (id BIGINT NOT NULL COMMENT 'key', at TIMESTAMPTZ, spot STRUCT<x: DECIMAL(9, 2)>)
           PARTITIONED BY (bucket(4, id), day(at)) TBLPROPERTIES ('format-version' = '3', 'a' = 'b')"""
    )
    original = twins.definition(twins.ours)
    [shown] = twins.by_us("SHOW CREATE TABLE {t}").columns[-1].to_pylist()
    twins.by_us(f"DROP TABLE {{t}}; {shown}")
    assert twins.definition(twins.ours) == original


def call(twins: Twins, procedure: str, arguments: str, same: list[str]) -> dict[str, Any]:
    """Runs it in both engines, which must report the `same` figures."""
    ours, theirs = twins.run(f"CALL ref.system.{procedure}(table => '{{ns}}.t'{arguments})")
    assert_same_rows(ours.select(same), theirs.select(same), procedure)
    return dict(ours.to_pylist()[0])


def test_maintenance_procedures_report_and_leave_what_sparks_do(twins: Twins) -> None:
    deletes = [f"DELETE FROM {{t}} WHERE id = {it}" for it in (1, 4)]
    by_partition = "ALTER TABLE {t} SET TBLPROPERTIES ('write.delete.granularity' = 'partition')"
    twins.run(f"{SIMPLE} {properties(2)}", by_partition, *(insert(it, it + 1, it + 2) for it in (1, 4, 7)), *deletes)
    everything, soon = ", options => map('rewrite-all', 'true')", f"TIMESTAMP '{datetime.now(UTC).year + 2}-01-01'"
    counts = ["rewritten_delete_files_count", "added_delete_files_count"]
    assert call(twins, "rewrite_position_delete_files", everything, counts)[counts[0]] == 2
    counts = ["rewritten_data_files_count", "added_data_files_count"]
    call(twins, "rewrite_manifests", "", [])
    twins.check("SELECT count(*) AS n FROM {t}.manifests WHERE content = 0")
    assert call(twins, "rewrite_data_files", everything, counts)[counts[0]] == 3
    call(twins, "expire_snapshots", f", older_than => {soon}, retain_last => 1", [])
    assert [len(twins.snapshots(it)) for it in (twins.ours, twins.theirs)] == [1, 1]
    twins.check("SELECT record_count FROM {t}.all_data_files")

    orphans = [twins.folder(it) / "data/lost" for it in (twins.ours, twins.theirs)]
    for orphan in orphans:
        orphan.touch()
        os.utime(orphan, (0, 0))
    for dry_run in (True, False):
        for found in twins.run(f"CALL ref.system.remove_orphan_files(table => '{{ns}}.t', dry_run => {dry_run})"):
            assert [Path(it).name for it in found["orphan_file_location"].to_pylist()] == ["lost"]
        assert [it.exists() for it in orphans] == [dry_run] * 2

    call(twins, "compute_table_stats", "", [])
    [ours, theirs] = [
        {
            blob.fields()[0]: blob.properties()["ndv"]
            for blob in twins.java_table(it).statisticsFiles()[0].blobMetadata()
        }
        for it in (twins.ours, twins.theirs)
    ]
    assert ours == theirs == {1: "7", 2: "2"}
    assert ids(twins.check()) == [2, 3, 5, 6, 7, 8, 9]


def test_procedures_move_through_history_as_sparks_do(twins: Twins) -> None:
    def move(procedure: str, argument: str, to: int) -> list[int]:
        for namespace, run in ((twins.ours, twins.by_us), (twins.theirs, twins.by_spark)):
            snapshot = twins.snapshots(namespace)[to]
            value = argument.format(id=snapshot.snapshotId(), time=moment(snapshot.timestampMillis() + 1))
            run(f"CALL ref.system.{procedure}('{{ns}}.t', {value})")
        twins.check_definition(procedure)
        return ids(twins.check(context=procedure))

    twins.run(SIMPLE, insert(1), insert(2), insert(3))
    assert move("rollback_to_timestamp", "TIMESTAMP '{time}'", 1) == [1, 2]
    assert move("rollback_to_snapshot", "{id}", 0) == [1]
    assert move("cherrypick_snapshot", "{id}", 2) == [1, 3]
    assert move("set_current_snapshot", "{id}", 1) == [1, 2]
    twins.run("ALTER TABLE {t} CREATE BRANCH audit", insert(4, into="{t}.branch_audit"))
    assert move("fast_forward", "'main', 'audit'", 0) == [1, 2, 4]


def test_add_files_and_register_table_adopt_what_sparks_do(twins: Twins, tmp_path: Path) -> None:
    (tmp_path / "files").mkdir()
    for first in (1, 3):
        pq.write_table(pa.table({"id": [first, first + 1], "region": ["a", None]}), tmp_path / f"files/{first}.parquet")
    twins.run(SIMPLE)
    files = f"files => array('{tmp_path}/files/1.parquet', '{tmp_path}/files/3.parquet')"
    folder = f"source_table => '`parquet`.`{tmp_path}/files`'"
    for run, source in ((twins.by_us, files), (twins.by_spark, folder)):
        assert run(f"CALL ref.system.add_files(table => '{{ns}}.t', {source})")["added_files_count"].to_pylist() == [2]
    assert ids(twins.check()) == [1, 2, 3, 4]
    metadata = twins.spark.metadata_location(f"ref.{twins.theirs}.t")
    twins.run(f"CALL ref.system.register_table(table => '{{ns}}.again', metadata_file => '{metadata}')")
    assert ids(twins.check("SELECT * FROM ref.{ns}.again")) == [1, 2, 3, 4]


def test_spark_reads_a_table_after_the_procedures_that_it_lacks(twins: Twins) -> None:
    twins.by_us(f"{SIMPLE} {properties(2)}; {insert(1, 2, 3, 4)}; DELETE FROM {{t}} WHERE id = 2")
    twins.by_us("CALL system.upgrade_table('{ns}.t', 3)")
    with pytest.raises(CommandFailed, match="exit 1: .*confirm"):
        twins.by_us("CALL system.erase_rows(table => '{ns}.t', where => 'id = 3')")
    twins.by_us("CALL system.erase_rows(table => '{ns}.t', where => 'id = 3', confirm => true)")
    assert twins.by_us("CALL system.verify_table(table => '{ns}.t', deep => true)")["message"].to_pylist() == []
    rows = twins.by_spark("SELECT id, _row_id FROM {t}", twins.ours)
    assert (ids(rows), rows["_row_id"].null_count) == ([1, 4], 0)
    files = twins.folder(twins.ours).glob("data/*.parquet")
    assert [ids(pq.read_table(it)) for it in files] == [[1, 4]]
