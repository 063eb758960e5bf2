use sastrugi_catalog::{Catalog, Table};
use sastrugi_spec::ErrorKind::{CorruptFile, InvalidInput, NotFound};
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::{Warehouse, assert_error};

use crate::{database, schema};

#[tokio::test]
async fn opening_an_existing_catalog_creates_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    assert_error(SqlCatalog::open_existing(scratch.path().join("typo")).await, NotFound, "typo");
    assert_error(SqlCatalog::open_existing(&scratch).await, NotFound, "catalog.db");
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 0);

    database(scratch.path()).execute_batch("CREATE TABLE other (x)").unwrap();
    let before = std::fs::read(scratch.path().join("catalog.db")).unwrap();
    assert_error(SqlCatalog::open_existing(&scratch).await, NotFound, "no Iceberg catalog");
    assert!(std::fs::read(scratch.path().join("catalog.db")).unwrap() == before);
}

#[tokio::test]
async fn opening_and_loading_take_no_write_lock() {
    let warehouse = Warehouse::new().await;
    let created = warehouse.create(warehouse.request("t", schema())).await;
    let writer = database(warehouse.path());
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let catalog = SqlCatalog::builder(warehouse.path()).lock_timeout(Default::default()).open().await.unwrap();
    assert_eq!(catalog.load_table(&warehouse.name("t")).await.unwrap().metadata(), created.metadata());
}

#[tokio::test]
async fn what_cannot_be_a_warehouse_is_refused_by_name() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("catalog.db");
    std::fs::write(&file, "This is a letter, and it is long enough to have been a header.").unwrap();
    assert_error(SqlCatalog::open(&scratch).await, CorruptFile, "catalog.db");
    assert_error(SqlCatalog::open(&file).await, InvalidInput, "warehouse folder");
    assert_error(SqlCatalog::open("memory://warehouse").await, InvalidInput, "not a local folder");
    assert!(std::fs::read_to_string(file).unwrap().starts_with("This is a letter"));
}

#[tokio::test]
async fn folder_is_a_literal_path_with_or_without_a_scheme() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("a b?mode=memory#%20");
    let catalog = SqlCatalog::open(format!("file://{}", folder.display())).await.unwrap();
    catalog.create_namespace(&"n".parse().unwrap(), Default::default()).await.unwrap();
    assert!(SqlCatalog::open_existing(&folder).await.unwrap().namespace_exists(&"n".parse().unwrap()).await.unwrap());
}

#[tokio::test]
async fn catalogs_in_one_database_do_not_see_each_other() {
    let warehouse = Warehouse::new().await;
    let ours = warehouse.create(warehouse.request("t", schema())).await;
    let other = SqlCatalog::builder(warehouse.path()).name("other").warehouse("memory://lake/").open().await.unwrap();
    other.create_namespace(warehouse.namespace(), Default::default()).await.unwrap();
    let theirs = other.create_table(warehouse.request("t", schema())).await.unwrap();
    assert_eq!(theirs.metadata().location(), "memory://lake/db/t");
    other.drop_table(&warehouse.name("t")).await.unwrap();
    assert_eq!(warehouse.load("t").await.metadata(), ours.metadata());
}

#[tokio::test]
async fn table_whose_metadata_file_is_gone_is_corrupt_and_can_be_dropped() {
    let warehouse = Warehouse::new().await;
    let file = warehouse.create(warehouse.request("t", schema())).await.metadata_location().unwrap().to_owned();
    warehouse.storage().delete(&file).await.unwrap();
    let (catalog, name) = (warehouse.reopen().await, warehouse.name("t"));
    assert_error(Table::load(catalog.clone(), &name).await, CorruptFile, &file);
    assert!(catalog.table_exists(&name).await.unwrap());
    catalog.drop_table(&name).await.unwrap();
}
