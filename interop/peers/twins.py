"""The same statements, run by `sastrugi sql` in one namespace of the reference server and by Spark in another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.values import assert_same_rows

# DataFusion's names for the functions that Spark calls otherwise.
SPARK_SPELLINGS = {"map(make_array(": "map_from_arrays(array(", "make_array(": "array("}
# What an engine or the server adds to every table.
OWN_PROPERTIES = {"owner", "created-at", "write.parquet.compression-codec"}


def spelled(sql: str, namespace: str) -> str:
    return sql.replace("{t}", "ref.{ns}.t").replace("{ns}", namespace)


@dataclass(frozen=True)
class Twins:
    """Both engines call the catalog `ref`. In SQL, `{ns}` is the engine's namespace and `{t}` is `ref.{ns}.t`."""

    cli: Sastrugi
    spark: Spark
    ours: str
    theirs: str

    def by_us(self, sql: str, namespace: str | None = None) -> pa.Table:
        return self.cli.sql(spelled(sql, namespace or self.ours))

    def by_spark(self, sql: str, namespace: str | None = None) -> pa.Table:
        for ours, theirs in SPARK_SPELLINGS.items():
            sql = sql.replace(ours, theirs)
        return self.spark.query(spelled(sql, namespace or self.theirs))

    def run(self, *statements: str) -> tuple[pa.Table, pa.Table]:
        """Our result of the last statement, and Spark's."""
        return self.by_us("; ".join(statements)), [self.by_spark(sql) for sql in statements][-1]

    def check(self, query: str = "SELECT * FROM {t}", context: str = "") -> pa.Table:
        """Spark's answer on its own table must be its answer on ours, and our answer on both."""
        expected, context = self.by_spark(query), f"{context or query}:"
        assert_same_rows(self.by_spark(query, self.ours), expected, f"{context} Spark on our table")
        assert_same_rows(self.by_us(query), expected, f"{context} we on our table")
        assert_same_rows(self.by_us(query, self.theirs), expected, f"{context} we on Spark's table")
        return expected

    def java_table(self, namespace: str, name: str = "t") -> Any:
        return self.spark.java_table(f"ref.{namespace}.{name}")

    def folder(self, namespace: str) -> Path:
        return Path(self.java_table(namespace).location().removeprefix("file://"))

    def definition(self, namespace: str, name: str = "t") -> dict[str, object]:
        """All that DDL sets, as Iceberg Java reads it."""
        table = self.java_table(namespace, name)
        return {
            "version": table.operations().current().formatVersion(),
            "schema": table.schema().toString(),
            "spec": table.spec().toString(),
            "order": table.sortOrder().toString(),
            "properties": {key: value for key, value in table.properties().items() if key not in OWN_PROPERTIES},
            "refs": {
                name: (ref.isBranch(), table.snapshot(ref.snapshotId()).sequenceNumber(), *retention(ref))
                for name, ref in table.refs().items()
            },
        }

    def check_definition(self, context: str = "", name: str = "t") -> None:
        ours, theirs = self.definition(self.ours, name), self.definition(self.theirs, name)
        differences = [f"{key} is {ours[key]}, and Spark's {theirs[key]}" for key in ours if ours[key] != theirs[key]]
        assert not differences, f"{context}: {'; '.join(differences)}"

    def snapshots(self, namespace: str) -> list[Any]:
        """Those of `t`, oldest first."""
        return sorted(self.java_table(namespace).snapshots(), key=lambda snapshot: snapshot.sequenceNumber())


def retention(ref: Any) -> tuple[object, ...]:
    return ref.maxRefAgeMs(), ref.maxSnapshotAgeMs(), ref.minSnapshotsToKeep()
