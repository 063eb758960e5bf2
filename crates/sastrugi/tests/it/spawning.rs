//! Futures and streams borrow nothing, so they can be spawned as they are.

use std::sync::Arc;

use futures::StreamExt;
use sastrugi::catalog::Catalog;
use sastrugi::maintenance::Health;
use sastrugi::prelude::*;
use sastrugi::reader::MetadataTable;
use sastrugi::writer::{DataWriter, EqualityDeleteWriter, PositionDeleteWriter, Transaction, UpsertWriter};

async fn spawned<T: Send + 'static>(
    work: impl IntoFuture<Output = sastrugi::Result<T>, IntoFuture: Send + 'static>,
) -> T {
    tokio::spawn(work.into_future()).await.unwrap().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_step_from_connecting_to_maintenance_can_be_spawned() {
    let (warehouse, _) = sastrugi_testkit::orders().await;
    let (lake, name) = (spawned(sastrugi::connect(warehouse.path())).await, String::from("db.orders"));
    let catalog: Arc<dyn Catalog> = lake.catalog().clone();
    let table = spawned(lake.load_table(name.as_str())).await;
    let table = spawned(spawned(Table::load(catalog, table.name().unwrap())).await.refresh()).await;
    let manifests = spawned(table.manifests(table.metadata().current_snapshot().unwrap())).await;
    assert_eq!(
        spawned(table.manifest_bytes(&manifests[0])).await,
        spawned(table.storage().read(manifests[0].path())).await
    );

    let rows = spawned(spawned(table.scan().stream()).await.try_collect::<Vec<_>>()).await;
    let tasks = spawned(spawned(table.scan().plan()).await.try_collect::<Vec<_>>()).await;
    assert_eq!(tasks.len(), spawned(table.inspect(MetadataTable::Files).collect()).await[0].num_rows());
    spawned(table.changes().follow(std::time::Duration::ZERO).take(1).try_collect::<Vec<_>>()).await;
    let count = spawned(table.scan().count()).await;

    let mut writer = DataWriter::new(&table);
    let batch = rows[0].clone();
    let files = spawned(async move { writer.write(batch).await.and(writer.finish().await) }).await;
    assert!(spawned(PositionDeleteWriter::new(&table).finish()).await.added().is_empty());
    assert!(spawned(EqualityDeleteWriter::new(&table, ["id"]).unwrap().finish()).await.is_empty());
    assert!(spawned(UpsertWriter::new(&table, ["id"]).unwrap().finish()).await.is_empty());

    let transaction = spawned(table.transaction()).await;
    let table = spawned(transaction.table().append_files(files)).await;
    let table = spawned(table.overwrite(rows.clone())).await;
    let table = spawned(table.merge(rows.clone(), ["id"])).await;
    drop(spawned(table.append(rows)).await);
    let table = spawned(Transaction::commit_all([transaction])).await.remove(0);
    let table = spawned(table.compact()).await.into_table();
    assert!(!spawned(Health::of(&table)).await.has_equality_deletes());
    assert_eq!(spawned(table.scan().count()).await, 2 * count);
    spawned(lake.drop_table(name.as_str())).await;
    assert!(!spawned(lake.table_exists(name.as_str())).await);
}
