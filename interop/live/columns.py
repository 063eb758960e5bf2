"""The columns of the harness's tables, with values at the edges of their types.

Rows are Arrow tables in which a UUID is its text, a variant is its canonical JSON, and a geometry is WKB.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from peers.variant import decode_variant


@dataclass(frozen=True)
class Column:
    name: str
    # In Iceberg's spelling.
    type: str
    arrow: pa.DataType
    # Row `n` has the value at `n`, round and round. Dates and times are numbers since the epoch.
    values: Sequence[Any] = (None,)

    @property
    def kind(self) -> str:
        return self.type.split("(")[0].split("[")[0].split("<")[0]


def rows_of(columns: Sequence[Column], ids: Iterable[int], shift: int = 0) -> pa.Table:
    """With a `shift`, the same ids get other values."""
    ids = list(ids)
    cells = {it.name: pa.array([it.values[(n + shift) % len(it.values)] for n in ids], it.arrow) for it in columns}
    return pa.table(cells | {"ID": pa.array(ids, pa.int64())})


def canonical(document: Any) -> str:
    return json.dumps(document, sort_keys=True, ensure_ascii=False)


def variants_as_json(column: pa.ChunkedArray) -> pa.Array:
    """Engines choose different widths and kinds for a number, and JSON does not tell them apart."""

    def plain(kind: str, content: Any) -> Any:
        if kind == "object":
            return {key: plain(*value) for key, value in content}
        if kind == "list":
            return [plain(*value) for value in content]
        if kind in ("decimal", "float"):
            return int(number) if (number := Decimal(content)) == number.to_integral() else float(number)
        return content

    decoded = [cell and decode_variant(cell["metadata"], cell["value"]) for cell in column.to_pylist()]
    return pa.array([cell and canonical(plain(*cell)) for cell in decoded], pa.string())


def with_json_variants(rows: pa.Table, columns: Sequence[Column]) -> pa.Table:
    for name in (it.name for it in columns if it.kind == "variant"):
        rows = rows.set_column(rows.column_names.index(name), name, variants_as_json(rows[name]))
    return rows


def _decimal(name: str, precision: int, scale: int) -> Column:
    most = 10**precision - 1
    values = [*(Decimal(f"{unscaled}e-{scale}") for unscaled in (-most, -1, 0, 12_345, most)), None]
    return Column(name, f"decimal({precision},{scale})", pa.decimal128(precision, scale), values)


def _point(x: float, y: float) -> bytes:
    return struct.pack("<BIdd", 1, 1, x, y)


DAY = 86_400 * 10**6
INF, NAN = float("inf"), float("nan")
MICROS = [-719_162 * DAY, -DAY - 1, -1, 0, 19_783 * DAY - 1, 2_932_897 * DAY - 1, None]
NANOS = [-(2**62), -1001, -1, 0, 19_783 * DAY * 1000 - 1, 2**62 + 1, None]
TEXTS = ["", 'O\'Brien \\ "x" $1;\n', "\\N", "é😀" * 20, " null ", None]
# DuckDB calls a variant's keys sorted whatever their order, so here they are sorted from the outside in.
DOCUMENTS = [{"a": [1, None, {"c": "x"}], "b": {"é": False}}, [], "text", -(2**40), True, {}]
POINTS = [_point(1.5, -2), _point(-170, 80), None]
UUIDS = ["00000000-0000-0000-0000-000000000001", "f79c3e09-677c-4bbd-a479-3f349cb785e7", None]

ID = Column("ID", "long", pa.int64())
NOTE = Column("NOTE", "string", pa.string(), TEXTS)
PRIMITIVES = [
    Column("FLAG", "boolean", pa.bool_(), [True, False, None]),
    Column("I32", "int", pa.int32(), [-(2**31), -1, 0, 2**31 - 1, None]),
    Column("I64", "long", pa.int64(), [-(2**63), -1, 2**53 + 1, 2**63 - 1, None]),
    Column("F32", "float", pa.float32(), [-INF, -0.1, 0.0, 3e38, NAN, None]),
    Column("F64", "double", pa.float64(), [-1.7e308, 0.1 + 0.2, 1e-300, INF, NAN, None]),
    _decimal("DEC9", 9, 2),
    _decimal("DEC18", 18, 6),
    _decimal("DEC38", 38, 10),
    Column("DAYS", "date", pa.date32(), [-719_162, -1, 0, 19_782, 2_932_896, None]),
    Column("TS", "timestamp", pa.timestamp("us"), MICROS),
    Column("TSTZ", "timestamptz", pa.timestamp("us", "UTC"), MICROS),
    Column("BYTES", "binary", pa.binary(), [b"", b"\x00", b"caf\xe9", b"\xff" * 40, None]),
    Column("FIXED3", "fixed[3]", pa.binary(3), [b"\x00\x00\x00", b"\xff\x00\x80", None]),
    Column("GUID", "uuid", pa.string(), UUIDS),
]
# The types that occur inside nested ones.
LEAVES = {pa.int32(): "int", pa.int64(): "long", pa.float64(): "double", pa.string(): "string"}
NESTED = [
    Column(
        "PLACE",
        "struct<X: double, SPOT: struct<LABEL: string>>",
        pa.struct([("X", pa.float64()), ("SPOT", pa.struct([("LABEL", pa.string())]))]),
        [{"X": 1.5, "SPOT": {"LABEL": "😀 undefined"}}, {"X": None, "SPOT": None}, None],
    ),
    Column("NUMBERS", "list<long>", pa.list_(pa.int64()), [[], [1, None, 2**62], None, list(range(50))]),
    Column("MATRIX", "list<list<int>>", pa.list_(pa.list_(pa.int32())), [[[1], [], [2, 3]], [], None]),
    Column("TAGS", "map<string, long>", pa.map_(pa.string(), pa.int64()), [[("a", 1), ("é", None)], [], None]),
]
TIME = Column("CLOCK", "time", pa.time64("us"), [0, 1, DAY // 2 + 1, DAY - 1, None])
VARIANT = Column("DOC", "variant", pa.string(), [*map(canonical, DOCUMENTS), None])
SHAPES = [Column("GEOM", "geometry", pa.binary(), POINTS), Column("GEOG", "geography", pa.binary(), POINTS)]
NANOSECONDS = [
    Column("TS_NS", "timestamp_ns", pa.timestamp("ns"), NANOS),
    Column("TSTZ_NS", "timestamptz_ns", pa.timestamp("ns", "UTC"), NANOS),
]
