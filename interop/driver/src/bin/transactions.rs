//! `transactions CATALOG NAMESPACE VERSION` leaves tables that were each made by a kind of transaction.

use std::sync::Arc;

use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;
use sastrugi::spec::Type;
use sastrugi::writer::{Transaction, UpdateSchema, UpdateSpec};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn rows<const N: usize>(columns: [(&str, &[i64]); N]) -> Result<[RecordBatch; 1]> {
    let columns = columns.map(|(name, values)| (name, Arc::new(Int64Array::from(values.to_vec())) as ArrayRef));
    Ok([RecordBatch::try_from_iter(columns)?])
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [catalog, namespace, version] = arguments.as_slice() else { return Err("three arguments are needed".into()) };
    let lake = sastrugi::connect(catalog).await?;
    let define = |name: &str, like: &[RecordBatch; 1]| {
        let [like] = like;
        lake.create_table(format!("{namespace}.{name}"), like.schema()).property("format-version", version)
    };
    let first = rows([("id", &[1, 2, 11])])?;
    let create = |name| define(name, &first).partition_by("truncate(10, id)").with_rows(first.clone());

    let _ = create("created").await?;

    let table = create("rebased").await?;
    let transaction = table.transaction().await?.commit_key("load");
    let staged = UpdateSchema::new(&transaction.table()).add_column("n", Type::Long).await?;
    let staged = UpdateSpec::new(&staged).add_field("n").await?;
    let _ = staged.append(rows([("id", &[3]), ("n", &[30])])?).await?.delete("id = 1").await?;
    let _ = table.append(rows([("id", &[21])])?).await?;
    let _ = transaction.commit().await?;

    let _ = create("replaced").await?;
    let other = rows([("n", &[70]), ("id", &[7])])?;
    let _ = define("replaced", &other).partition_by("n").or_replace().with_rows(other.clone()).await?;
    let _ = create("refilled").await?;
    let refill = define("refilled", &first).partition_by("truncate(10, id)").or_replace();
    let _ = refill.with_rows(rows([("id", &[8])])?).await?;

    let (from, to) = (create("source").await?, create("target").await?);
    let [taking, giving] = [from.transaction().await?, to.transaction().await?];
    let _ = taking.table().delete("id = 11").await?;
    let _ = giving.table().append(rows([("id", &[11])])?).await?;
    let _ = to.append(rows([("id", &[21])])?).await?;
    let _ = Transaction::commit_all([taking, giving]).await?;
    Ok(())
}
