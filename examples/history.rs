//! Changes a table's columns, reads it as it was, follows what changed, and publishes from a branch.
//!
//! Run it with `cargo run --example history`.

use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Int64Type;
use sastrugi::prelude::*;
use sastrugi::spec::Type;
use sastrugi::writer::NewField;
use sastrugi_examples::{more_orders, shop};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (_, table) = shop(folder.path()).await?;
    let first = table.metadata().current_snapshot().ok_or("the table is empty")?.id();
    let table = table.update_refs().create_tag("opening", first).await?;

    // Write, audit, publish: `main` sees nothing until the rows have been checked.
    let table = table.append([more_orders()?]).branch("audit").await?;
    assert_eq!(table.scan().count().await?, 3);
    assert_eq!(table.scan().reference("audit").filter("total < 0").count().await?, 0);
    let table = table.fast_forward("main", "audit").await?;
    let table = table.update("id = 2").set("status", "paid").await?.delete("id = 3").await?;

    // The change feed. Format 3 gives each row an id, by which an update is told from a delete and an insert.
    let mut changes = Vec::new();
    for batch in table.changes().after(first).select(["id"]).with_updates().collect().await? {
        let (kinds, ids) = (batch["_change_type"].as_string::<i32>(), batch["id"].as_primitive::<Int64Type>());
        changes.extend((0..batch.num_rows()).map(|row| format!("{} {}", kinds.value(row), ids.value(row))));
    }
    println!("{changes:#?}");
    assert_eq!(changes, ["INSERT 4", "INSERT 5", "UPDATE_BEFORE 2", "UPDATE_AFTER 2", "DELETE 3"]);

    // No file is rewritten: columns are found by id, and old rows read the new column's default.
    let currency = NewField::required("currency", Type::String).with_default("NOK");
    let table = table.update_schema().rename_column("total", "amount").add_field(currency).await?;
    assert_eq!(table.scan().filter("amount > 100 AND currency = 'NOK'").count().await?, 2);

    // An earlier snapshot keeps its rows and its columns.
    assert_eq!(table.scan().snapshot(first).filter("total = 101.25").count().await?, 1);
    assert_eq!(table.scan().reference("opening").count().await?, 3);
    let table = table.rollback("opening").await?;
    assert_eq!(table.scan().filter("status = 'void'").count().await?, 1);
    Ok(())
}
