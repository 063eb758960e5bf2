"""PyIceberg and Sastrugi share a `catalog.db`, whichever of them made it."""

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.transforms import BucketTransform, MonthTransform

from peers.process import CommandFailed
from peers.samples import create_table, in_pairs, sample_rows
from peers.sastrugi import Sastrugi
from peers.sqlite_catalog import open_with_pyiceberg
from peers.values import assert_same_rows


def take_turns(sastrugi: Sastrugi, rows: pa.Table) -> None:
    """Appends `rows` to the empty table `test.rows`, PyIceberg first. Both read it after each commit."""
    catalog = open_with_pyiceberg(sastrugi)
    for turn, part in enumerate(in_pairs(rows)):
        if turn % 2 == 0:
            catalog.load_table("test.rows").append(part)
        else:
            sastrugi.append("test.rows", part)
        so_far = rows.slice(0, 2 * turn + 2)
        assert_same_rows(catalog.load_table("test.rows").scan().to_arrow(), so_far, f"PyIceberg, turn {turn}")
        assert_same_rows(sastrugi.scan("test.rows"), so_far, f"Sastrugi, turn {turn}")

    table = catalog.load_table("test.rows")
    snapshot = table.current_snapshot()
    assert snapshot and snapshot.summary and snapshot.summary["total-records"] == str(len(rows))
    assert [each.parent_snapshot_id for each in table.snapshots()[1:]] == [
        each.snapshot_id for each in table.snapshots()[:-1]
    ]


# PyIceberg does not write version 3.
@pytest.mark.parametrize("version", [1, 2])
def test_pyiceberg_opens_our_catalog(sastrugi: Sastrugi, version: int) -> None:
    rows = sample_rows(version)
    create_table(sastrugi, [rows.slice(0, 0)], version, "--partition-by", "month(ts), bucket(4, id)")
    catalog = open_with_pyiceberg(sastrugi)
    assert catalog.list_namespaces() == [("test",)]
    assert catalog.list_tables("test") == [("test", "rows")]
    take_turns(sastrugi, rows)


@pytest.mark.parametrize("version", [1, 2])
def test_we_open_the_catalog_of_pyiceberg(sastrugi: Sastrugi, version: int) -> None:
    rows = sample_rows(version)
    catalog = open_with_pyiceberg(sastrugi)
    catalog.create_namespace("test")
    table = catalog.create_table("test.rows", rows.schema, properties={"format-version": version})
    table.update_spec().add_field("ts", MonthTransform()).add_field("id", BucketTransform(4)).commit()
    take_turns(sastrugi, rows)


def test_each_sees_the_namespaces_and_renames_of_the_other(sastrugi: Sastrugi) -> None:
    rows = pa.table({"id": [1]})
    sastrugi.append("a.b.first", rows, "--create")
    catalog = open_with_pyiceberg(sastrugi)
    assert catalog.list_namespaces("a") == [("a", "b")]

    catalog.create_namespace("other")
    catalog.rename_table("a.b.first", "other.second")
    assert_same_rows(sastrugi.scan("other.second"), rows)
    with pytest.raises(CommandFailed, match="a.b.first"):
        sastrugi.scan("a.b.first")


def test_a_stale_commit_of_pyiceberg_does_not_replace_ours(sastrugi: Sastrugi) -> None:
    first, second, third, *_ = in_pairs(sample_rows(2).select(["id", "text"]))
    create_table(sastrugi, [first], 2, "--property=commit.retry.num-retries=0")
    stale = open_with_pyiceberg(sastrugi).load_table("test.rows")
    sastrugi.append("test.rows", second)
    with pytest.raises(CommitFailedException):
        stale.append(third)
    assert_same_rows(sastrugi.scan("test.rows"), pa.concat_tables([first, second]))
