"""Ten rows with a column of every type, made of the values that engines get wrong.

In an ordered column the first eight values ascend, so files of two rows each have bounds that do not overlap. The last
two are null, but for a NaN in each floating-point column.
"""

import struct
import sys
import uuid
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from peers.sastrugi import Sastrugi
from peers.variant import encode_variant

INF, NAN = float("inf"), float("nan")
FLOAT_MAX = 3.4028234663852886e38
DAY = 86_400 * 10**6
# 0001-01-01, a day that the Julian calendar skips, around 1970, a leap day, and 9999-12-31.
DAYS = [-719_162, -141_432, -366, -1, 0, 19_782, 106_752, 2_932_896]
MICROS = [DAYS[0] * DAY, DAYS[1] * DAY + 1, -DAY - 1, -1, 0, 19_783 * DAY - 1, 106_753 * DAY, 2_932_897 * DAY - 1]
NANOS = [-9_223_286_400 * 10**9, -DAY * 1000 - 1, -1001, -1, 0, 19_783 * DAY * 1000 - 1, 2**62 + 1, 2**63 - 2]
STRINGS = [
    "",
    " a/b#c?d=%2F+ ",
    'O\'Brien \\ "x"',
    "null",
    "long " * 400,
    "é" * 15 + "\uffff tail",
    "\uffff",
    "😀" * 20,
]
BYTES = [b"", b"\x00", b"\x00\x00", b"a/b", b"\x7f" * 300, b"\x80" + b"\xff" * 20, b"\xfe", b"\xff" * 20]
UUIDS = [0, 1, 2**64 - 1, 2**64, 2**127 - 1, 2**127, 0xF79C3E09677C4BBDA4793F349CB785E7, 2**128 - 1]
VARIANT = pa.struct([pa.field("metadata", pa.binary(), False), pa.field("value", pa.binary(), False)])
DOCUMENTS: list[Any] = [None, True, -(2**63), -0.5, "😀" * 40, [], {}, {"b": [1, None, {"é": "x"}], "a": {"b": False}}]
POINT = pa.struct([("x", pa.float64()), ("label", pa.string()), ("inner", pa.struct([("day", pa.date32())]))])


def _column(kind: pa.DataType, values: Sequence[Any]) -> pa.Array:
    return pa.array([*values, *[None] * (10 - len(values))], kind)


def _decimals(precision: int, scale: int) -> pa.Array:
    most = 10**precision - 1
    # The least value is the least that `truncate(10, …)` keeps within the precision.
    unscaled = [-most + 9, -32_769, -128, -1, 0, 128, 32_768, most] if precision > 4 else [-9, -8, -5, -1, 0, 1, 8, 9]
    return _column(pa.decimal128(precision, scale), [Decimal(f"{value}e-{scale}") for value in unscaled])


def _wkb(shape: int, *numbers: float, count: int | None = None) -> bytes:
    length = b"" if count is None else struct.pack("<I", count)
    return struct.pack("<BI", 1, shape) + length + struct.pack(f"<{len(numbers)}d", *numbers)


ORDERED = {
    "flag": _column(pa.bool_(), [False] * 4 + [True] * 4),
    "i32": _column(pa.int32(), [-(2**31), -11, -10, -1, 0, 34, 65_536, 2**31 - 1]),
    "i64": _column(pa.int64(), [-(2**63), -(2**53) - 1, -(2**31) - 1, -1, 0, 2**53 + 1, 2**62, 2**63 - 1]),
    "f32": _column(pa.float32(), [-INF, -FLOAT_MAX, -0.1, -0.0, 1e-45, 0.1, FLOAT_MAX, INF, NAN]),
    "f64": _column(pa.float64(), [-INF, -sys.float_info.max, -0.1, -0.0, 5e-324, 0.1, sys.float_info.max, INF, NAN]),
    "dec1": _decimals(1, 0),
    "dec9": _decimals(9, 2),
    "dec18": _decimals(18, 6),
    "dec38": _decimals(38, 10),
    "fraction": _decimals(38, 38),
    "date": _column(pa.date32(), DAYS),
    "time": _column(pa.time64("us"), [0, 1, 999, 10**6, DAY // 2 - 1, DAY // 2 + 1, DAY - 10**6, DAY - 1]),
    "ts": _column(pa.timestamp("us"), MICROS),
    "tstz": _column(pa.timestamp("us", "UTC"), MICROS),
    "text": _column(pa.string(), STRINGS),
    "uuid": _column(pa.uuid(), [uuid.UUID(int=value).bytes for value in UUIDS]),
    "fixed": _column(
        pa.binary(3), [value.to_bytes(3) for value in [0, 1, 255, 256, 2**23 - 1, 2**23, 2**24 - 2, 2**24 - 1]]
    ),
    "bytes": _column(pa.binary(), BYTES),
    "ts_ns": _column(pa.timestamp("ns"), NANOS),
    "tstz_ns": _column(pa.timestamp("ns", "UTC"), NANOS),
}
UNORDERED = {
    "point": _column(
        POINT,
        [{"x": NAN, "label": "😀", "inner": {"day": -1}}, {}, None, {"x": 0.0, "inner": {}}, {"x": -1.5, "label": ""}],
    ),
    "numbers": _column(pa.list_(pa.float64()), [[], [None], None, [NAN, -0.0, INF], list(map(float, range(3000)))]),
    "matrix": _column(pa.list_(pa.list_(pa.int32())), [[[]], [None, [1, None]], [], None, [[2], [3, 4]]]),
    "tags": _column(pa.map_(pa.string(), pa.int64()), [[], [("", None)], None, [("😀", -1), ("a", 2**63 - 1)]]),
    "places": _column(
        pa.map_(pa.int32(), pa.list_(POINT)),
        [[(1, [{"x": -0.0, "inner": {"day": 0}}, None, {}]), (-1, None)], None, [(0, [])], []],
    ),
    "nothing": pa.nulls(10),
    "variant": _column(VARIANT, [encode_variant(document) for document in DOCUMENTS]),
    "geometry": _column(
        pa.binary(), [_wkb(1, 1.5, -2), _wkb(2, -170, 0, 170, 80, count=2), None, _wkb(1001, 1, 2, 3), _wkb(2, count=0)]
    ),
}
V3_ONLY = {"ts_ns", "tstz_ns", "nothing", "variant", "geometry"}
TRANSFORMS = {
    "identity": "{}",
    "bucket": "bucket(7, {})",
    "truncate": "truncate(10, {})",
    "year": "year({})",
    "month": "month({})",
    "day": "day({})",
    "hour": "hour({})",
    "void": "void({})",
}


def sample_rows(version: int, without: Collection[str] = ()) -> pa.Table:
    """A required `id`, and every column that the format version has."""
    left_out = {*without, *(V3_ONLY if version < 3 else ())}
    rows = pa.table({name: values for name, values in (ORDERED | UNORDERED).items() if name not in left_out})
    return rows.add_column(0, pa.field("id", pa.int64(), nullable=False), [range(10)])


def create_table(sastrugi: Sastrugi, parts: Sequence[pa.Table], version: int, *options: str) -> str:
    """Makes the table `test.rows` with one commit for each part, and gives its metadata file."""
    types = [f"--column-type={name}={name}" for name in ("variant", "geometry") if name in parts[0].column_names]
    for part in parts:
        sastrugi.append("test.rows", part, "--create", "--format-version", str(version), *types, *options)
    return sastrugi.metadata_location("test.rows")


def in_pairs(rows: pa.Table) -> list[pa.Table]:
    return [rows.slice(start, 2) for start in range(0, len(rows), 2)]


def partition_sources(transform: str, rows: pa.Table) -> list[str]:
    """The columns of `rows` that a transform of `TRANSFORMS` takes."""
    timestamps = ["ts", "tstz", "ts_ns", "tstz_ns"]
    taken = {
        # Iceberg Java misreads a manifest that has a partition value of type fixed (apache/iceberg#17501).
        "identity": [name for name in ORDERED if name != "fixed"],
        "bucket": [name for name in ORDERED if name not in ("flag", "f32", "f64")],
        "truncate": ["i32", "i64", "dec9", "dec18", "dec38", "text", "bytes"],
        "hour": timestamps,
        "void": ["i32", "text", "ts"],
    }.get(transform, ["date", *timestamps])
    return [name for name in taken if name in rows.column_names]


def partition_by(transform: str, rows: pa.Table) -> str:
    """The option that partitions a table by this transform of every column that it takes."""
    return "--partition-by=" + ", ".join(
        TRANSFORMS[transform].format(name) for name in partition_sources(transform, rows)
    )
