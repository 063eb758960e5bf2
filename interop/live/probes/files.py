"""Questions about the files that each side writes."""

import io
import json
from typing import Any

import pyarrow.parquet as pq
from pyiceberg.avro.decoder import new_decoder
from pyiceberg.avro.file import META_SCHEMA
from pyiceberg.avro.resolver import construct_reader
from pyiceberg.manifest import read_manifest_list

from live.columns import NANOSECONDS, NESTED, NOTE, PRIMITIVES, SHAPES, TIME, VARIANT, Column
from live.model import Table
from live.probes.context import Context
from live.probes.storage import files_of

GROUPS = {"plain and nested types": [NOTE, *PRIMITIVES, TIME, *NESTED], "a variant": [VARIANT], "shapes": SHAPES}


def files_and_types(context: Context) -> None:
    """what Snowflake's Parquet and Avro look like, and whether it reads every type that we write"""

    def ours(column: Column) -> str:
        return context.compare(context.filled(context.ours, context.new_table([column], version=3)))

    def theirs(columns: list[Column]) -> str:
        return describe_parquet(context, context.filled(context.snowflake, context.new_table(columns, version=3)))

    for column in [NOTE, *PRIMITIVES, TIME, *NESTED, *NANOSECONDS, VARIANT, *SHAPES]:
        context.ask(f"our {column.type}", ours, column)
    for name, columns in GROUPS.items():
        context.ask(f"its Parquet with {name}", theirs, columns)
    for version in (2, 3):
        table = context.new_table(version=version)
        context.ask(
            f"its Avro in format {version}",
            lambda it: describe_avro(context, context.filled(context.snowflake, it)),
            table,
        )


def read(loaded: Any, path: str) -> bytes:
    with files_of(loaded).new_input(path).open() as file:
        return file.read()


def describe_parquet(context: Context, table: Table) -> str:
    footer = pq.read_metadata(io.BytesIO(read(context.load(table, vended=True), context.ours.tasks(table)[0]["path"])))
    lines = [f"{footer.created_by}, format {footer.format_version}, keys {sorted(footer.metadata or {})}"]
    for at in range(footer.num_columns):
        chunk, logical = footer.row_group(0).column(at), str(footer.schema.column(at).logical_type)
        facts = [chunk.physical_type, logical[:40], chunk.compression, *chunk.encodings]
        lines.append(f"{chunk.path_in_schema}: {' '.join(facts)}{' with an offset index' * chunk.has_offset_index}")
    return "\n".join(lines)


def describe_avro(context: Context, table: Table) -> str:
    loaded = context.load(table, vended=True)
    listing = loaded["metadata"]["snapshots"][-1]["manifest-list"]
    manifest = next(read_manifest_list(files_of(loaded).new_input(listing))).manifest_path
    lines = []
    for name, path in {"manifest list": listing, "manifest": manifest}.items():
        header = construct_reader(META_SCHEMA).read(new_decoder(read(loaded, path)))[1]
        lines.append(f"{name}: header {sorted(header)}, codec {header.get('avro.codec')}")
        lines.append(", ".join(field_names(json.loads(header["avro.schema"]))))
    return "\n".join(lines)


def field_names(schema: Any) -> list[str]:
    """Every field of an Avro schema, with its Iceberg id."""
    if isinstance(schema, list):
        return [name for branch in schema for name in field_names(branch)]
    if not isinstance(schema, dict):
        return []
    own = [f"{schema['name']}={schema['field-id']}"] if "field-id" in schema else []
    return own + field_names([schema.get(key) for key in ("type", "items", "fields")])
