"""One way to ask each engine for the rows of a table that meet a condition."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import expressions
from pyiceberg.table import StaticTable

from peers.duck import Duck, quoted
from peers.spark import Spark
from peers.values import is_binary

Operator = Literal["=", "<=", ">=", "IS NULL", "IS NOT NULL", "isnan"]


@dataclass(frozen=True)
class Condition:
    column: str
    operator: Operator
    value: pa.Scalar | None = None

    def __str__(self) -> str:
        return self.sql("" if self.value is None else "…")

    def sql(self, literal: str) -> str:
        return f"isnan({self.column})" if self.operator == "isnan" else f"{self.column} {self.operator} {literal}"

    def select(self, rows: pa.Table) -> pa.Table:
        """The right answer, worked out by Arrow."""
        column, value = rows[self.column].combine_chunks(), self.value
        if isinstance(value, pa.ExtensionScalar):
            column, value = column.storage, value.value
        comparisons = {"=": pc.equal, "<=": pc.less_equal, ">=": pc.greater_equal}
        tests = {"IS NULL": pc.is_null, "IS NOT NULL": pc.is_valid, "isnan": pc.is_nan}
        return rows.filter(tests[self.operator](column) if value is None else comparisons[self.operator](column, value))


class Reader(Protocol):
    name: str
    # The columns of `peers.samples` whose types the engine does not have.
    lacks: set[str]

    def read(self, metadata_file: str, condition: Condition | None = None) -> pa.Table: ...


class SparkReader:
    name = "spark"
    lacks = {"time", "ts_ns", "tstz_ns", "nothing", "variant", "geometry"}

    def __init__(self, spark: Spark) -> None:
        self.spark = spark

    def read(self, metadata_file: str, condition: Condition | None = None) -> pa.Table:
        frame = self.spark.load(metadata_file)
        if condition:
            literal = ""
            if (value := condition.value) is not None and is_binary(value.type):
                literal = f"X'{value.as_py().hex()}'"
            elif value is not None:
                text = _text(value).replace("\\", "\\\\").replace("'", "\\'")
                literal = f"CAST('{text}' AS {frame.schema[condition.column].dataType.simpleString()})"
            # Spark hands Iceberg a comparison with NaN, but not a call of isnan.
            is_nan = f"{condition.column} = double('NaN')"
            frame = frame.where(is_nan if condition.operator == "isnan" else condition.sql(literal))
        return self.spark.collect(frame)


class DuckReader:
    name = "duckdb"
    lacks = {"tstz_ns", "nothing"}

    def __init__(self, duck: Duck) -> None:
        self.duck = duck

    def read(self, metadata_file: str, condition: Condition | None = None) -> pa.Table:
        described = self.duck.connection.sql(f"DESCRIBE FROM iceberg_scan({quoted(metadata_file)})").fetchall()
        # DuckDB's Arrow output has no variant type.
        encoded = 'CASE WHEN "{0}" IS NOT NULL THEN variant_to_parquet_variant("{0}") END AS "{0}"'
        columns = [(encoded if kind == "VARIANT" else '"{0}"').format(name) for name, kind, *_ in described]
        where = "true"
        if condition:
            literal = ""
            if (value := condition.value) is not None and is_binary(value.type):
                literal = f"from_hex('{value.as_py().hex()}')"
            elif value is not None:
                literal = quoted(_text(value))
            where = condition.sql(literal)
        return self.duck.scan(metadata_file, ", ".join(columns), where)


class PyIcebergReader:
    name = "pyiceberg"
    lacks = {"variant", "geometry"}

    def read(self, metadata_file: str, condition: Condition | None = None) -> pa.Table:
        scan = StaticTable.from_metadata(metadata_file).scan()
        if condition:
            predicates: dict[Operator, Any] = {
                "=": expressions.EqualTo,
                "<=": expressions.LessThanOrEqual,
                ">=": expressions.GreaterThanOrEqual,
                "IS NULL": expressions.IsNull,
                "IS NOT NULL": expressions.NotNull,
                "isnan": expressions.IsNaN,
            }
            literals = [] if condition.value is None else [condition.value.as_py()]
            scan = scan.filter(predicates[condition.operator](condition.column, *literals))
        return scan.to_arrow()


def _text(value: pa.Scalar) -> str:
    if pa.types.is_decimal(value.type):
        return f"{value.as_py():f}"
    return str(value.as_py() if isinstance(value, pa.ExtensionScalar) else value.cast(pa.string()).as_py())
