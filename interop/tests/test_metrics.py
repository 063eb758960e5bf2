"""Sastrugi's manifests hold the metrics and partition values that Iceberg Java computes for the same rows."""

import struct

import pyarrow as pa
import pytest

from peers.iceberg_java import IcebergJava
from peers.samples import TRANSFORMS, create_table, in_pairs, partition_by, partition_sources, sample_rows
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows

Metrics = dict[str, int | str]


def with_zeros_widened(metrics: Metrics) -> Metrics:
    """Our bounds follow Parquet's rule that a range ending in either zero covers both. Java's keep the sign."""
    widened = dict(metrics)
    for column, layout in [("f32", "<f"), ("f64", "<d"), ("point.x", "<d")]:
        for bound, zero in [("lower", -0.0), ("upper", 0.0)]:
            if metrics.get(f"{bound} {column}") == struct.pack(layout, -zero).hex():
                widened[f"{bound} {column}"] = struct.pack(layout, zero).hex()
    return widened


def comparable(metrics: Metrics) -> Metrics:
    """For a floating-point field of a struct, Java does not count the rows in which the struct is null."""
    rest = dict(metrics)
    if "values point.x" in rest:
        rest["present point.x"] = int(rest.pop("values point.x")) - int(rest.pop("nulls point.x"))
    return rest


def check_metrics(java: IcebergJava, table: str, rows: pa.Table) -> None:
    # Java computes from the rows that it reads, so those have to be the source's.
    assert_same_rows(java.read(table), rows)
    files = java.data_files(table)
    assert sum(int(file.metrics["rows"]) for file in files) == len(rows)
    for file in files:
        assert comparable(file.metrics) == comparable(with_zeros_widened(file.computed_metrics))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_metrics_of_every_type(sastrugi: Sastrugi, java: IcebergJava, version: int) -> None:
    rows = sample_rows(version, without=["geometry"])
    table = create_table(sastrugi, [rows, *in_pairs(rows)], version)
    check_metrics(java, table, pa.concat_tables([rows, rows]))


@pytest.mark.parametrize(
    "setting",
    [
        "write.parquet.row-group-limit=2",
        "write.metadata.metrics.default=none",
        "write.metadata.metrics.default=counts",
        "write.metadata.metrics.default=truncate(2)",
        "write.metadata.metrics.default=full",
        "write.metadata.metrics.column.point.label=counts",
        "write.metadata.metrics.max-inferred-column-defaults=5",
    ],
)
def test_metrics_follow_the_table_properties(sastrugi: Sastrugi, java: IcebergJava, setting: str) -> None:
    rows = sample_rows(2)
    check_metrics(java, create_table(sastrugi, [rows], 2, "--property", setting), rows)


def test_upper_bounds_that_are_hard_to_raise(sastrugi: Sastrugi, java: IcebergJava) -> None:
    last = ["\x7f", "\u07ff", "\ud7ff", "\uffff", "\U0010ffff"]
    texts = ["a" * 15 + character + "z" for character in last] + ["\U0010ffff" * 17, "\U0010ffff" * 16]
    rows = pa.table({f"c{index}": [text] for index, text in enumerate(texts)})
    check_metrics(java, create_table(sastrugi, [rows], 2), rows)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_partition_values(sastrugi: Sastrugi, java: IcebergJava, transform: str, version: int) -> None:
    rows = sample_rows(version, without=["uuid"] if transform == "identity" else [])
    rows = rows.select(["id", *partition_sources(transform, rows)])
    table = create_table(sastrugi, [rows], version, partition_by(transform, rows))
    assert_same_rows(java.read(table), rows)

    files = java.data_files(table)
    for file in files:
        assert file.computed_partitions == [file.partition]
    assert len({str(file.partition) for file in files}) == len(files), "a partition is spread over two files"
    [summaries] = java.summaries(table)
    assert summaries.recorded == summaries.computed != {}


@pytest.mark.parametrize(("count", "has_summaries"), [(2, True), (8, False)])
def test_uuid_partitions(sastrugi: Sastrugi, java: IcebergJava, count: int, has_summaries: bool) -> None:
    """Where Java's signed order gives other bounds than the unsigned one, we write no summaries."""
    table = create_table(sastrugi, [sample_rows(2).select(["id", "uuid"]).slice(0, count)], 2, "--partition-by=uuid")
    files = java.data_files(table)
    assert len(files) == count
    assert all(file.computed_partitions == [file.partition] for file in files)
    [summaries] = java.summaries(table)
    assert summaries.recorded == (summaries.computed if has_summaries else {})
