"""Iceberg Java's own API, through the programs in `interop/java`. They run in Spark's process, which is warm."""

import json
from dataclasses import dataclass
from typing import Any

from peers.spark import Spark
from peers.values import Rows, Value
from peers.variant import decode_variant


@dataclass(frozen=True)
class DataFile:
    """What a manifest records of a file, and what Java computes from the file's rows. Bytes are given in hex."""

    path: str
    partition: dict[str, str | None]
    computed_partitions: list[dict[str, str | None]]
    metrics: dict[str, int | str]
    computed_metrics: dict[str, int | str]


@dataclass(frozen=True)
class Summaries:
    """What a manifest list records of one manifest's partitions, and what Java computes from its entries."""

    recorded: dict[str, bool | str | None]
    computed: dict[str, bool | str | None]


class IcebergJava:
    def __init__(self, spark: Spark) -> None:
        self.spark = spark

    def read(self, metadata_file: str) -> Rows:
        table = json.loads(self.spark.jvm.GenericRows.read(metadata_file))
        return Rows(table["columns"], [tuple(_value(value) for _, value in fields) for _, fields in table["rows"]])

    def data_files(self, metadata_file: str) -> list[DataFile]:
        return [DataFile(**file) for file in json.loads(self.spark.jvm.Recomputed.files(metadata_file))]

    def summaries(self, metadata_file: str) -> list[Summaries]:
        return [Summaries(**each) for each in json.loads(self.spark.jvm.Recomputed.summaries(metadata_file))]

    def delete_rows_like(self, table: str, row_id: int, keys: list[str], file_format: str) -> None:
        """Commits an equality delete on `keys`, with the values that they have where `id` is `row_id`."""
        self.spark.jvm.EqualityDeletes.deleteRowsLike(self.spark.java_table(table), row_id, keys, file_format)


def _value(tagged: Any) -> Value:
    match tagged:
        case None:
            return None
        case ["float", text]:
            return "float", repr(float.fromhex(text))
        case ["variant", halves]:
            return "variant", decode_variant(*map(bytes.fromhex, halves))
        case ["struct", fields]:
            return "struct", tuple((name, _value(value)) for name, value in fields)
        case ["list", elements]:
            return "list", tuple(map(_value, elements))
        case ["map", entries]:
            return "map", tuple(sorted(((_value(key), _value(value)) for key, value in entries), key=repr))
        case _:
            return tagged[0], tagged[1]
