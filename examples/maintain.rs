//! Looks after a table: compacts it, expires its history, erases a customer's row, and checks what is left.
//!
//! Run it with `cargo run --example maintain`.

use sastrugi::prelude::*;
use sastrugi_examples::{orders, shop};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (_, mut table) = shop(folder.path()).await?;
    for id in 4..10 {
        table = table.append([orders(&[(id, "new", 10.0)])?]).await?;
    }

    // Each action that writes has a dry run, and each gives a report.
    println!("{}", table.compact().dry_run().await?);
    let compacted = table.compact().sort_by("id").await?;
    assert_eq!((compacted.files_rewritten(), compacted.files_added()), (7, 1));
    let table = compacted.into_table().append([orders(&[(10, "new", 10.0)])?]).await?;

    // The small files go once no snapshot needs them.
    let expired = table.expire().older_than_ms(i64::MAX).keep(2).await?;
    println!("{expired}");
    assert_eq!(expired.files_deleted().iter().filter(|file| file.ends_with(".parquet")).count(), 7);

    // A delete would leave the row in history and in storage.
    let erased = expired.into_table().erase("id = 2").await?;
    println!("{erased}");
    let table = erased.into_table();
    assert_eq!(table.scan().count().await?, 9);
    for snapshot in table.metadata().snapshots() {
        assert_eq!(table.scan().snapshot(snapshot.id()).filter("id = 2").count().await?, 0);
    }

    assert!(table.verify().deep().await?.findings().is_empty());
    Ok(())
}
