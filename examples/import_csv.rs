//! Makes a table from a CSV file as a spreadsheet saved it.
//!
//! Run it with `cargo run --example import_csv`.

use sastrugi::import::Import;
use sastrugi::prelude::*;
use sastrugi::spec::Type;

const EXPORT: &str = "\
Orders, first quarter

Customer;Placed;Total
007;01.02.2024;1.200,50
012;15.03.2024;17,25
";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("orders.csv");
    std::fs::write(&file, EXPORT)?;

    let import = Import::new().file(&file).column_type("Total", Type::decimal(9, 2)?);
    let lake = sastrugi::connect(folder.path().join("warehouse")).await?;
    let table = lake.create_table("shop.orders", import.infer_schema().await?).await?;
    let table = table.append_stream(import.read(table.metadata().current_schema())).await?;

    for field in table.metadata().current_schema().fields() {
        println!("{}: {}", field.name(), field.ty());
    }
    for note in import.report().notes() {
        println!("note: {note}");
    }

    // The second row shows that the day comes first, and the customer keeps its zeros.
    let first_row = "Customer = '007' AND Placed = '2024-02-01' AND Total = 1200.50";
    assert_eq!(table.scan().filter(first_row).count().await?, 1);
    Ok(())
}
