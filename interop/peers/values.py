"""The one comparison for all engines: the same columns, and the same rows as often, in any order.

Nothing is rounded. NaN equals NaN, -0.0 differs from 0.0, a decimal keeps its scale, and an instant differs from a
local time. Only the layout is ignored: integer width, time unit, views, dictionaries and the order of a map's entries.
A UUID equals its text, since Spark has no such type.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from peers.variant import decode_variant

# Null, or a kind with its content, such as ("date", 19000) or ("list", (("int", 1), None)).
Value = tuple[str, Any] | None

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    values: Sequence[tuple[Value, ...]]

    @staticmethod
    def of(table: "pa.Table | Rows") -> "Rows":
        if isinstance(table, Rows):
            return table
        columns = [[value for chunk in column.chunks for value in values_of(chunk)] for column in table.columns]
        return Rows(table.column_names, list(zip(*columns, strict=True)))


def assert_same_rows(actual: "pa.Table | Rows", expected: "pa.Table | Rows", context: str = "") -> None:
    """Raises an `AssertionError` that shows the first values that differ."""
    got, wanted = Rows.of(actual), Rows.of(expected)
    prefix = f"{context}: " if context else ""
    if list(got.columns) != list(wanted.columns):
        raise AssertionError(f"{prefix}the columns are {got.columns}, expected {wanted.columns}")
    surplus = list((Counter(got.values) - Counter(wanted.values)).elements())
    missing = list((Counter(wanted.values) - Counter(got.values)).elements())
    if not surplus and not missing:
        return
    lines = [f"{prefix}{len(missing)} of {len(wanted.values)} rows are missing, and {len(surplus)} are surplus"]
    if not surplus or not missing:
        lines += [f"{row!s:.300}" for row in (surplus or missing)[:5]]
    else:
        for row in missing[:5]:
            nearest = max(surplus, key=lambda other: sum(a == b for a, b in zip(row, other, strict=True)))
            for name, found, value in zip(got.columns, nearest, row, strict=True):
                if found != value:
                    lines.append(f"near {row[0]!s:.40}: {name} is {found!s:.200}, expected {value!s:.200}")
    raise AssertionError("\n  ".join(lines))


def values_of(array: pa.Array) -> list[Value]:
    kind, types = array.type, pa.types

    def each(name: str, items: pa.Array, convert: Callable[[Any], Any] = lambda value: value) -> list[Value]:
        return [None if item is None else (name, convert(item)) for item in items.to_pylist()]

    def nested(name: str, items: Sequence[Sequence[object]]) -> list[Value]:
        valid = array.is_valid().to_pylist()
        return [(name, tuple(item)) if is_valid else None for item, is_valid in zip(items, valid, strict=True)]

    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return each("string", array.storage, lambda value: str(uuid.UUID(bytes=value)))
        return values_of(array.storage)
    if types.is_dictionary(kind):
        return values_of(array.dictionary_decode())
    if types.is_null(kind):
        return [None] * len(array)
    if types.is_boolean(kind):
        return each("boolean", array)
    if types.is_integer(kind):
        return each("int", array)
    if types.is_floating(kind):
        return each("float", array, repr)
    if types.is_decimal(kind):
        return each("decimal", array, lambda value: f"{value:f}")
    if types.is_date32(kind):
        return each("date", array.view(pa.int32()))
    if types.is_time64(kind) or types.is_timestamp(kind):
        name = "time" if types.is_time64(kind) else "timestamptz" if kind.tz else "timestamp"
        return each(name, array.view(pa.int64()), lambda value: value * NANOSECONDS[kind.unit])
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return each("string", array)
    if is_binary(kind):
        return each("binary", array, bytes.hex)
    if types.is_struct(kind):
        names = [field.name for field in kind]
        if sorted(names) == ["metadata", "value"] and all(is_binary(field.type) for field in kind):
            return each("variant", array, lambda value: decode_variant(value["metadata"], value["value"]))
        fields = [values_of(field) for field in array.flatten()]
        pairs = [[(name, field[row]) for name, field in zip(names, fields, strict=True)] for row in range(len(array))]
        return nested("struct", pairs)
    if types.is_map(kind) or types.is_list(kind) or types.is_large_list(kind):
        offsets = array.offsets.to_pylist()
        spans = [slice(start, end) for start, end in zip(offsets, offsets[1:], strict=False)]
        if types.is_map(kind):
            entries = list(zip(*map(values_of, array.values.flatten()), strict=True))
            return nested("map", [sorted(entries[span], key=repr) for span in spans])
        elements = values_of(array.values)
        return nested("list", [elements[span] for span in spans])
    raise TypeError(f"cannot compare values of type {kind}")


def is_binary(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
    return any(test(kind) for test in tests)
