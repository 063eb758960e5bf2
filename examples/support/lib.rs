//! The orders that the examples and the guides work on.

use std::path::Path;
use std::sync::Arc;

use sastrugi::arrow::array::{ArrayRef, Date32Array, Float64Array, Int64Array, StringArray};
use sastrugi::prelude::*;
use sastrugi::{Error, Result};

#[cfg(doctest)]
mod guides {
    include!(concat!(env!("OUT_DIR"), "/guides.rs"));
}

/// Rows of `id`, `status` and `total`, with a date `placed_at` that is 2024-01-31 for the id 1, and goes on by the day.
pub fn orders(rows: &[(i64, &str, f64)]) -> Result<RecordBatch> {
    const JANUARY_30: i32 = 19_752;
    let columns: [(_, ArrayRef); 4] = [
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("status", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)))),
        ("placed_at", Arc::new(Date32Array::from_iter_values(rows.iter().map(|row| JANUARY_30 + row.0 as i32)))),
        ("total", Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.2)))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true))).map_err(Error::invalid)
}

/// An embedded catalog, and its table `shop.orders` with three rows, in format 3.
pub async fn shop(folder: impl AsRef<Path>) -> Result<(Lake, Table)> {
    let lake = sastrugi::connect(folder.as_ref()).await?;
    let rows = orders(&[(1, "paid", 80.5), (2, "new", 250.0), (3, "void", 101.25)])?;
    let table = lake.create_table("shop.orders", rows.schema()).format_version(FormatVersion::V3).await?;
    Ok((lake, table.append([rows]).await?))
}

/// Two rows that [`shop`] does not have.
pub fn more_orders() -> Result<RecordBatch> {
    orders(&[(4, "new", 19.9), (5, "paid", 420.0)])
}
