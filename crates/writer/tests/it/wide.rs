//! Tables of very many columns.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use sastrugi_catalog::Table;
use sastrugi_reader::{MetadataTable, TableScanExt};
use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_spec::expr::{Expr, col};
use sastrugi_spec::{Field, Type};
use sastrugi_testkit::assert_error;
use sastrugi_writer::{ColumnPosition, TableWriteExt};

use crate::fixture::*;

const COLUMNS: i64 = 10_000;

/// One row for each key, in which column `n` holds the key plus `n` times `factor`.
fn rows(keys: &[i64], factor: i64) -> RecordBatch {
    let column = |n| shared(Int64Array::from_iter_values(keys.iter().map(|key| key + n * factor)));
    RecordBatch::try_from_iter((0..COLUMNS).map(|n| (format!("c{n}"), column(n)))).unwrap()
}

async fn assert_row(table: &Table, key: i64, factor: i64) {
    let found = table.scan().filter(col("c0").eq(key)).collect().await.unwrap();
    let values = found[0].columns().iter().map(|column| column.as_primitive::<Int64Type>().values().to_vec());
    assert!(values.eq((0..COLUMNS).map(|n| vec![key + n * factor])));
}

#[tokio::test]
async fn ten_thousand_columns_go_through_every_operation() {
    let table = NewTable::of([Field::required(1, "c0", Type::Long)]).create().await;
    let table = (1..COLUMNS).fold(table.update_schema(), |it, n| it.add_column(format!("c{n}"), Type::Long));
    let table = table.await.unwrap();
    let files = write(&table, [rows(&[1, 2], 1)]).await;
    let table = table.add_files(files.iter().map(|file| file.path())).await.unwrap();
    assert_row(&table, 2, 1).await;
    let on_each = Expr::all((0..COLUMNS).map(|n| col(format!("c{n}")).eq(2 + n)));
    assert_eq!(table.scan().filter(on_each).count().await.unwrap(), 1);
    let table = table.update("c0 = 1").compute(|_| Ok(rows(&[1], 2))).await.unwrap();
    assert_row(&table, 1, 2).await;
    let table = table.merge([rows(&[2], 3), rows(&[3], 4)], ["c0"]).await.unwrap();
    assert_row(&table, 2, 3).await;
    assert_row(&table, 3, 4).await;
    let files = table.inspect(MetadataTable::Files).collect().await.unwrap();
    assert_eq!(files[0]["readable_metrics"].as_struct().num_columns(), COLUMNS as usize);
}

/// A step works on only the columns that it names, so each way of naming one must find it.
#[tokio::test]
async fn each_step_of_a_schema_update_sees_what_the_steps_before_it_left() {
    let names = ["a", "b", "x.y", "odd \"name\"", "last"];
    let table = NewTable::of(names.iter().zip(1..).map(|(name, id)| Field::optional(id, *name, Type::Int)));
    let table = table.create().await;
    let swapped = table.update_schema().rename_column("a", "t").rename_column("b", "a").rename_column("t", "b");
    let update = swapped.drop_column("x.y").add_column("t", Type::Int).move_column("last", ColumnPosition::First);
    let update = update.widen_column("odd \"name\"", Type::Long).drop_column("a").add_column("a", Type::Int);

    let changed = update.clone().await.unwrap();
    let fields = changed.metadata().current_schema().fields().iter().map(|field| (field.id().0, field.name()));
    assert_eq!(Vec::from_iter(fields), [(5, "last"), (1, "b"), (4, "odd \"name\""), (6, "t"), (7, "a")]);
    assert_error(update.clone().rename_column("b", "t").await, InvalidInput, "there is a column \"t\" already");
    assert_error(update.drop_column("lastt").await, InvalidInput, "\"last\"");
}
