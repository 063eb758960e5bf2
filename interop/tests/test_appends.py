"""Other engines read what Sastrugi appends: every type, in every format version."""

import pyarrow as pa
import pytest

from peers.iceberg_java import IcebergJava
from peers.readers import Condition, Reader
from peers.samples import create_table, in_pairs, sample_rows
from peers.sastrugi import Sastrugi
from peers.values import assert_same_rows

every_version = pytest.mark.parametrize("version", [1, 2, 3])


@every_version
def test_engines_read_every_type(sastrugi: Sastrugi, reader: Reader, version: int) -> None:
    rows = sample_rows(version, without=reader.lacks)
    table = create_table(sastrugi, [rows, *in_pairs(rows)], version)
    if reader.name == "duckdb" and version == 3:
        # DuckDB does not tell a variant that holds null from a missing one.
        variants = pa.array([None, *rows["variant"].to_pylist()[1:]], rows["variant"].type)
        rows = rows.set_column(rows.column_names.index("variant"), "variant", variants)
    assert_same_rows(reader.read(table), pa.concat_tables([rows, rows]))


@every_version
def test_iceberg_java_reads_every_type(sastrugi: Sastrugi, java: IcebergJava, version: int) -> None:
    # Java 1.10 has geometry in schemas only.
    rows = sample_rows(version, without=["geometry"])
    assert_same_rows(java.read(create_table(sastrugi, [rows], version)), rows)


@every_version
def test_sastrugi_reads_every_type(sastrugi: Sastrugi, version: int) -> None:
    rows = sample_rows(version)
    create_table(sastrugi, in_pairs(rows), version)
    assert_same_rows(sastrugi.scan("test.rows"), rows)


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "lz4"])
def test_engines_read_every_codec(sastrugi: Sastrugi, reader: Reader, codec: str) -> None:
    """Zstandard is the default, so every other test has it."""
    rows = sample_rows(2, without=reader.lacks)
    table = create_table(sastrugi, [rows], 2, f"--property=write.parquet.compression-codec={codec}")
    assert_same_rows(reader.read(table), rows)


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "zstd"])
def test_engines_read_compressed_metadata(sastrugi: Sastrugi, reader: Reader, codec: str) -> None:
    rows = sample_rows(2).select(["id", "text"])
    options = [f"--property=write.avro.compression-codec={codec}", "--property=write.metadata.compression-codec=gzip"]
    table = create_table(sastrugi, [rows], 2, *options)
    assert table.endswith(".gz.metadata.json")
    assert_same_rows(reader.read(table), rows)


@pytest.mark.parametrize("reader", ["pyiceberg", "duckdb"], indirect=True)
def test_engines_read_partitions_of_type_fixed(sastrugi: Sastrugi, reader: Reader) -> None:
    """Iceberg Java misreads such a manifest (apache/iceberg#17501), so the tests of every transform leave this out."""
    rows = sample_rows(2).select(["id", "fixed"])
    table = create_table(sastrugi, [rows], 2, "--partition-by=fixed")
    assert_same_rows(reader.read(table), rows)
    assert_same_rows(reader.read(table, Condition("fixed", "=", rows["fixed"][5])), rows.slice(5, 1))


def test_engines_read_awkward_names(sastrugi: Sastrugi, reader: Reader) -> None:
    names = ["my-col", "1x", "größe", "a b", "select"]
    rows = pa.table({name: [index, index + 10, None] for index, name in enumerate(names)})
    table = create_table(sastrugi, [rows], 2, "--partition-by", '"my-col", bucket(4, "1x"), "größe"')
    assert_same_rows(reader.read(table), rows)


def test_a_changed_value_in_a_table_is_noticed(sastrugi: Sastrugi, reader: Reader) -> None:
    """The whole path can fail: here the table holds 0.0 where the source has -0.0."""
    rows = sample_rows(2).select(["id", "f64"])
    changed = rows.set_column(1, "f64", [[0.0 if value == 0 else value for value in rows["f64"].to_pylist()]])
    with pytest.raises(AssertionError, match=r"f64 is \('float', '0.0'\), expected \('float', '-0.0'\)"):
        assert_same_rows(reader.read(create_table(sastrugi, [changed], 2)), rows)
