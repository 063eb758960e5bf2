//! The table that examples in the docs work on.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use sastrugi_catalog::Table;
use sastrugi_spec::{Field, Schema, Type};
use sastrugi_writer::TableWriteExt;

use crate::Warehouse;

/// A table `db.orders` of one data file, and the warehouse that must outlive it.
///
/// | `id` | `status` | `total` |
/// |---|---|---|
/// | 1 | paid | 40 |
/// | 2 | void | 250 |
/// | 3 | paid | 120 |
pub async fn orders() -> (Warehouse, Table) {
    let warehouse = Warehouse::new().await;
    let columns = [
        Field::required(1, "id", Type::Long),
        Field::optional(2, "status", Type::String),
        Field::optional(3, "total", Type::Long),
    ];
    let table = warehouse.create(warehouse.request("orders", Schema::new(columns).unwrap())).await;
    let rows = RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(vec![1, 2, 3])) as ArrayRef),
        ("status", Arc::new(StringArray::from(vec!["paid", "void", "paid"]))),
        ("total", Arc::new(Int64Array::from(vec![40, 250, 120]))),
    ]);
    let table = table.append([rows.unwrap()]).await.unwrap();
    (warehouse, table)
}
