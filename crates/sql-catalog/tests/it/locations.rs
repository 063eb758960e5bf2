use std::collections::HashSet;

use sastrugi_catalog::{CreateTableRequest, Namespace, TableName, UpdateNamespaceRequest};
use sastrugi_testkit::Warehouse;
use sastrugi_testkit::suite::append;

use crate::schema;

#[tokio::test]
async fn no_name_leaves_the_warehouse_or_shares_a_folder() {
    let warehouse = Warehouse::new().await;
    let (long, root) = ("雪".repeat(100), format!("file://{}/", warehouse.path().display()));
    let names =
        ["..", ".", "../x", "/x", "a\\b", "x#1", "a?b", "%2E", "a\0b", "a\nb", "metadata", &long, &format!("{long}2")];
    let mut folders = HashSet::new();
    for levels in [&["catalog", "db"][..], &["catalog", "db-journal"], &["/", "x"]] {
        let namespace = Namespace::new(levels.iter().copied()).unwrap();
        warehouse.catalog().create_namespace(&namespace, Default::default()).await.unwrap();
        for name in names {
            let request = CreateTableRequest::new(TableName::new(namespace.clone(), name).unwrap(), schema());
            let location = append(&warehouse.create(request).await).await.unwrap().metadata().location().to_owned();
            let inside = location.strip_prefix(&root).unwrap();
            assert!(inside.split('/').count() == 2 && !inside.contains(['#', '?', '\\']), "{inside}");
            assert!(folders.insert(location));
        }
    }
    assert_eq!(warehouse.files().len(), 2 * folders.len());
}

#[tokio::test]
async fn new_table_does_not_move_into_the_folder_of_a_renamed_one() {
    let warehouse = Warehouse::new().await;
    let first = warehouse.create(warehouse.request("t", schema())).await;
    warehouse.catalog().rename_table(&warehouse.name("t"), &warehouse.name("old")).await.unwrap();
    let second = warehouse.create(warehouse.request("t", schema())).await;
    assert!(second.metadata().location().starts_with(&format!("{}-", first.metadata().location())));
}

#[tokio::test]
async fn request_namespace_and_properties_choose_the_folders() {
    let warehouse = Warehouse::new().await;
    let change = UpdateNamespaceRequest::new(warehouse.namespace().clone()).set("location", "memory://team/");
    warehouse.catalog().update_namespace(change).await.unwrap();
    assert_eq!(warehouse.create(warehouse.request("a", schema())).await.metadata().location(), "memory://team/a");

    let request = warehouse
        .request("b", schema())
        .with_location("relative/b/")
        .with_properties([("write.metadata.path", "memory://meta/b"), ("write.metadata.compression-codec", "gzip")]);
    let table = append(&warehouse.create(request).await).await.unwrap();
    assert_eq!(
        table.metadata().location(),
        format!("file://{}/relative/b", std::env::current_dir().unwrap().display())
    );
    let file = table.metadata_location().unwrap();
    assert!(file.starts_with("memory://meta/b/00001-") && file.ends_with(".gz.metadata.json"), "{file}");
    assert_eq!(warehouse.load("b").await.metadata(), table.metadata());
}
