"""Iceberg's metadata tables, and how ours are compared with Spark's."""

from typing import Any

import pyarrow as pa

from peers.values import Rows, Value

METADATA_TABLES = [
    "snapshots",
    "history",
    "refs",
    "metadata_log_entries",
    "manifests",
    "entries",
    "partitions",
    "files",
    "data_files",
    "delete_files",
    "position_deletes",
    "all_manifests",
    "all_entries",
    "all_files",
    "all_data_files",
    "all_delete_files",
]


def without_empty_maps(value: Any) -> Value:
    """A manifest may store no metrics as null or as an empty map, and Sastrugi shows both as null."""
    if value is not None and value[0] == "struct":
        return "struct", tuple((name, without_empty_maps(inner)) for name, inner in value[1])
    return None if value == ("map", ()) else value


def comparable(table: pa.Table) -> Rows:
    found = Rows.of(table)
    return Rows(found.columns, [tuple(map(without_empty_maps, row)) for row in found.values])
