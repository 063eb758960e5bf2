use futures::TryStreamExt;
use sastrugi_catalog::{Catalog, CreateViewRequest, Namespace, RegisterRequest};
use sastrugi_spec::ErrorKind::{InvalidInput, Unsupported};
use sastrugi_spec::view::{ViewRepresentation, ViewVersion};
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::suite::append;
use sastrugi_testkit::{Warehouse, assert_error};

use crate::{database, schema};

fn view(warehouse: &Warehouse) -> CreateViewRequest {
    let version = ViewVersion::new(["db"], [ViewRepresentation::from_sql("spark", "SELECT 1")]);
    CreateViewRequest::new(warehouse.name("v"), schema(), version)
}

#[tokio::test]
async fn rows_are_those_of_the_jdbc_catalog() {
    let warehouse = Warehouse::new().await;
    let first = warehouse.create(warehouse.request("t", schema())).await;
    let second = append(&first).await.unwrap();
    let view = warehouse.catalog().create_view(view(&warehouse)).await.unwrap();

    let database = database(warehouse.path());
    let mut select = database.prepare("SELECT * FROM iceberg_tables ORDER BY table_name").unwrap();
    let cells = |row: &rusqlite::Row<'_>| {
        Ok([0, 1, 2, 3, 4, 5].map(|i| row.get_unwrap::<_, Option<String>>(i).unwrap_or_default()))
    };
    let expected = [
        ["default", "db", "t", second.metadata_location().unwrap(), first.metadata_location().unwrap(), "TABLE"],
        ["default", "db", "v", view.metadata_location(), "", "VIEW"],
    ];
    assert_eq!(select.query_map([], cells).unwrap().map(Result::unwrap).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn v0_layout_gains_views_only_when_asked_and_keeps_its_tables() {
    let warehouse = Warehouse::new().await;
    let table = warehouse.create(warehouse.request("t", schema())).await;
    let existing = warehouse.catalog().create_view(view(&warehouse)).await.unwrap();
    warehouse.catalog().drop_view(&warehouse.name("v")).await.unwrap();
    database(warehouse.path()).execute_batch("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type").unwrap();
    let register = RegisterRequest::new(warehouse.name("v"), existing.metadata_location());
    assert_error(
        SqlCatalog::open(warehouse.path()).await.unwrap().register_view(register.clone()).await,
        Unsupported,
        "V0",
    );

    let upgraded = SqlCatalog::builder(warehouse.path()).upgrade_layout().open().await.unwrap();
    assert_eq!(upgraded.register_view(register).await.unwrap().metadata(), existing.metadata());
    assert_eq!(
        upgraded.list_tables(warehouse.namespace()).try_collect::<Vec<_>>().await.unwrap(),
        [warehouse.name("t")]
    );
    assert_eq!(warehouse.load("t").await.metadata(), table.metadata());
}

#[tokio::test]
async fn namespace_exists_as_soon_as_another_engine_puts_a_table_in_it() {
    let warehouse = Warehouse::new().await;
    let rows = "INSERT INTO iceberg_tables VALUES ('default', 'a.b', 't', 'x', NULL, NULL), ('default', '', 't', 'x', NULL, NULL)";
    database(warehouse.path()).execute_batch(rows).unwrap();
    let top: Vec<Namespace> = warehouse.catalog().list_namespaces(None).try_collect().await.unwrap();
    assert_eq!(top, ["a", "db"].map(|name| name.parse().unwrap()));
    assert!(warehouse.catalog().namespace_properties(&top[0]).await.unwrap().is_empty());
    assert!(!warehouse.catalog().namespace_exists(&"A".parse().unwrap()).await.unwrap());
}

#[tokio::test]
async fn what_the_layout_cannot_tell_apart_is_refused() {
    let warehouse = Warehouse::new().await;
    let catalog = warehouse.catalog();
    assert_error(
        catalog.create_namespace(&Namespace::new(["a.b"]).unwrap(), Default::default()).await,
        InvalidInput,
        "dot",
    );
    let marker = [("exists".to_owned(), "no".to_owned())].into();
    assert_error(catalog.create_namespace(&"a".parse().unwrap(), marker).await, InvalidInput, "reserves");
    assert!(catalog.namespace_properties(warehouse.namespace()).await.unwrap().is_empty());
}
