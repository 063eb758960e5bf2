//! A database that has no room for a change.

use std::sync::Arc;

use sastrugi_catalog::{Catalog, CreateTableRequest, Table, TableName};
use sastrugi_spec::ErrorKind::Unavailable;
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::suite::append;

use crate::{database, schema};

/// SQLite has one error for a full disk and for a table that has run out of row ids, and only the second can be
/// arranged without root.
const FILL: &str = "
    CREATE TABLE spent (id INTEGER PRIMARY KEY AUTOINCREMENT);
    INSERT INTO spent VALUES (9223372036854775807);
    CREATE TRIGGER on_commit AFTER UPDATE ON iceberg_tables BEGIN INSERT INTO spent VALUES (NULL); END;
    CREATE TRIGGER on_create AFTER INSERT ON iceberg_tables BEGIN INSERT INTO spent VALUES (NULL); END;";

#[tokio::test]
async fn a_full_database_refuses_a_change_and_keeps_no_file_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let catalog = Arc::new(SqlCatalog::open(folder.path()).await.unwrap());
    let [name, other] = ["db.t", "db.other"].map(|name| name.parse::<TableName>().unwrap());
    catalog.create_namespace(name.namespace(), Default::default()).await.unwrap();
    let table = Table::create(catalog.clone(), CreateTableRequest::new(name, schema())).await.unwrap();

    database(folder.path()).execute_batch(FILL).unwrap();
    assert_error(append(&table).await, Unavailable, "no space is left");
    assert_error(catalog.create_table(CreateTableRequest::new(other, schema())).await, Unavailable, "no space is left");
    let files = |path| std::fs::read_dir(folder.path().join(path)).unwrap().count();
    assert_eq!([files("db/t/metadata"), files("db/other/metadata")], [1, 0]);

    database(folder.path()).execute_batch("DROP TRIGGER on_commit").unwrap();
    assert_eq!(append(&table).await.unwrap().metadata().snapshots().len(), 1);
}
