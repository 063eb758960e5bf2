"""TPC-H's queries, as DuckDB's extension has them, and the comparison of their answers."""

from decimal import Decimal

import pyarrow as pa

from peers.duck import Duck

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
# Sums of doubles depend on the order of the rows.
RELATIVE_ERROR = Decimal("1e-11")


def queries(duck: Duck) -> dict[int, str]:
    """By their numbers. This also gives `duck` the procedure `dbgen`."""
    duck.load_extension("tpch")
    return {number: text.strip().rstrip(";") for number, text in duck.connection.sql("FROM tpch_queries()").fetchall()}


def assert_same_answer(actual: pa.Table, expected: pa.Table, context: str) -> None:
    """The same values in the same order. Engines name unnamed columns as they like."""
    assert len(expected) > 0, f"{context}: an empty answer shows nothing"
    assert actual.shape == expected.shape, f"{context}: (rows, columns) is {actual.shape}, expected {expected.shape}"
    for name, found, wanted in zip(expected.column_names, actual.columns, expected.columns, strict=True):
        for row, (value, right) in enumerate(zip(found.to_pylist(), wanted.to_pylist(), strict=True)):
            assert is_same(value, right), f"{context}: {name} is {value!r} in row {row}, expected {right!r}"


def is_same(value: object, right: object) -> bool:
    """DuckDB's averages and quotients are doubles, where DataFusion's are decimals cut to six places or more."""
    if not isinstance(right, float) or not isinstance(value, float | Decimal):
        return value == right
    last_place = Decimal(1).scaleb(min(int(value.as_tuple().exponent), -6)) if isinstance(value, Decimal) else 0
    return abs(Decimal(value) - Decimal(right)) <= max(last_place, abs(Decimal(right)) * RELATIVE_ERROR)
