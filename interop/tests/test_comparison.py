"""The comparison can fail, and fails only for a difference in values."""

import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.catalog import Catalog

from peers.duck import Duck
from peers.spark import Spark
from peers.values import assert_same_rows

PAIRS = pa.map_(pa.string(), pa.int32())
POINT = pa.struct([("x", pa.int32())])
NO_KEYS = b"\x01\x00\x00"

DIFFERENT = {
    "sign of zero": ([0.0], [-0.0]),
    "last bit": ([1.0], [1.0000000000000002]),
    "NaN and null": ([float("nan")], pa.array([None], pa.float64())),
    "rounded to a float": ([0.1], pa.array([0.1], pa.float32())),
    "beyond a double's precision": ([2**63 - 1], [2**63 - 2]),
    "boolean and integer": ([True], [1]),
    "scale": ([Decimal("1.0")], [Decimal("1.00")]),
    "38th digit": ([Decimal("9" * 38)], [Decimal("9" * 37 + "8")]),
    "nanosecond": (pa.array([1000], pa.timestamp("ns")), pa.array([1001], pa.timestamp("ns"))),
    "unit": (pa.array([1], pa.timestamp("us")), pa.array([1], pa.timestamp("ns"))),
    "zone": (pa.array([0], pa.timestamp("us")), pa.array([0], pa.timestamp("us", "UTC"))),
    "empty and null": ([""], pa.array([None], pa.string())),
    "text and bytes": (["61"], [b"a"]),
    "repeated row": ([1, 1, 2], [1, 2, 2]),
    "missing row": ([1, 2], [1]),
    "order in a list": ([[1, 2]], [[2, 1]]),
    "empty and null list": ([[1], []], [[1], None]),
    "null struct and null field": (pa.array([None], POINT), pa.array([{"x": None}], POINT)),
    "value in a map": (pa.array([[("a", 1)]], PAIRS), pa.array([[("a", 2)]], PAIRS)),
    "variant": ([{"metadata": NO_KEYS, "value": b"\x0c\x01"}], [{"metadata": NO_KEYS, "value": b"\x0c\x02"}]),
}

SAME = {
    "order of rows": ([1, 2], [2, 1]),
    "NaN": ([float("nan")], [float("nan")]),
    "view and dictionary": (pa.array(["a"], pa.string_view()), pa.array(["a"]).dictionary_encode()),
    "unit": (pa.array([1], pa.timestamp("us")), pa.array([1000], pa.timestamp("ns"))),
    "uuid": (pa.array([uuid.UUID(int=7).bytes], pa.uuid()), [str(uuid.UUID(int=7))]),
    "order in a map": (pa.array([[("a", 1), ("b", 2)]], PAIRS), pa.array([[("b", 2), ("a", 1)]], PAIRS)),
    "slice": (pa.array([[1], [2, 3]]).slice(1), [[2, 3]]),
    "variant": ([{"metadata": NO_KEYS, "value": b"\x0c\x01"}], [{"metadata": NO_KEYS, "value": b"\x10\x01\x00"}]),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_difference_in_values_fails(case: str) -> None:
    left, right = (pa.table({"c": values}) for values in DIFFERENT[case])
    for actual, expected in [(left, right), (right, left)]:
        with pytest.raises(AssertionError, match="rows are missing"):
            assert_same_rows(actual, expected)


@pytest.mark.parametrize("case", SAME)
def test_a_difference_in_layout_passes(case: str) -> None:
    assert_same_rows(*(pa.table({"c": values}) for values in SAME[case]))


def test_values_in_the_wrong_row_fail() -> None:
    with pytest.raises(AssertionError, match="b is"):
        assert_same_rows(pa.table({"a": [1, 2], "b": [3, 4]}), pa.table({"a": [1, 2], "b": [4, 3]}))


def test_other_columns_fail() -> None:
    with pytest.raises(AssertionError, match="the columns are"):
        assert_same_rows(pa.table({"a": [1]}), pa.table({"b": [1]}))


def test_the_peers_agree_with_each_other(spark: Spark, duck: Duck, pyiceberg: Catalog, namespace: str) -> None:
    rows = pa.table({"id": [1, 2], "name": ["a", None]})
    pyiceberg.create_table(f"{namespace}.t", rows.schema).append(rows)
    location = spark.metadata_location(f"ref.{namespace}.t")

    assert_same_rows(spark.query(f"SELECT * FROM ref.{namespace}.t"), rows)
    assert_same_rows(spark.collect(spark.load(location)), rows)
    assert_same_rows(spark.collect(spark.load(location).where("id = 3")), rows.slice(0, 0))
    assert_same_rows(duck.query(f"FROM ref.{namespace}.t"), rows)
    assert_same_rows(duck.scan(location), rows)
