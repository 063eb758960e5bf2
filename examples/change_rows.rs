//! Deletes, updates and merges rows, alone and in a transaction, and repeats a commit safely.
//!
//! Run it with `cargo run --example change_rows`.

use sastrugi::prelude::*;
use sastrugi_examples::{orders, shop};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (_, table) = shop(folder.path()).await?;

    // By default a file that loses rows is rewritten. Here a delete leaves it, and writes a deletion vector.
    let table = table.update_properties().set("write.delete.mode", "merge-on-read").await?;
    let table = table.delete("status = 'void'").await?;
    let commit = table.last_commit().ok_or("nothing was committed")?;
    println!("delete: {commit:?}");
    assert_eq!(commit.rows_removed(), 1);

    // A program's values go through `col` and `set`, which never parse them.
    let typed_by_a_user = "on hold'; --";
    let table = table.update(col("id").eq(2)).set("status", typed_by_a_user).await?;
    assert_eq!(table.scan().filter(col("status").eq(typed_by_a_user)).count().await?, 1);

    // The first row matches by its key, and the second is new.
    let table = table.merge([orders(&[(2, "paid", 240.0), (4, "new", 19.9)])?], ["id"]).await?;
    let commit = table.last_commit().ok_or("nothing was committed")?;
    println!("merge: {commit:?}");
    assert_eq!((commit.rows_updated(), commit.rows_added()), (1, 1));

    // Readers see both operations or neither.
    let transaction = table.transaction().await?;
    let staged = transaction.table().delete("status = 'paid'").await?.append([orders(&[(5, "new", 7.0)])?]).await?;
    assert_eq!(staged.scan().count().await?, 2);
    assert_eq!(table.refresh().await?.scan().count().await?, 3);
    let mut table = transaction.commit().await?;

    // A job that is run again after a crash does not add its rows twice.
    for _ in 0..2 {
        table = table.append([orders(&[(6, "new", 55.0)])?]).commit_key("feed/offset-6").await?;
    }
    assert!(table.last_commit().is_some_and(|commit| commit.was_skipped()));
    assert_eq!(table.scan().count().await?, 3);
    Ok(())
}
