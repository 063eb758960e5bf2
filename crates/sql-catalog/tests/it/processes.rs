use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use sastrugi_catalog::{Catalog, CreateTableRequest, Table, TableName};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::suite::append;

use crate::schema;

const PROCESSES: usize = 6;
const COMMITS: usize = 10;
/// Set in the copies of the test binary that act as writers.
const WAREHOUSE_VARIABLE: &str = "SASTRUGI_TEST_WRITER_WAREHOUSE";

/// Creates whatever is missing, from the folder on, and commits to the table.
async fn write(folder: &Path) -> Table {
    let (catalog, name) = (Arc::new(SqlCatalog::open(folder).await.unwrap()), "db.t".parse::<TableName>().unwrap());
    let or_exists = |result: Result<()>| {
        assert!(result.as_ref().err().is_none_or(|e| e.kind() == ErrorKind::AlreadyExists), "{result:?}")
    };
    or_exists(catalog.create_namespace(name.namespace(), Default::default()).await);
    or_exists(catalog.create_table(CreateTableRequest::new(name.clone(), schema())).await.map(drop));
    let mut table = Table::load(catalog, &name).await.unwrap();
    for _ in 0..COMMITS {
        table = loop {
            match append(&table).await {
                Ok(next) => break next,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Conflict, "{error}"),
            }
            table = table.refresh().await.unwrap();
        };
    }
    table
}

#[tokio::test]
async fn processes_that_race_from_an_empty_folder_lose_no_commit() {
    if let Some(folder) = std::env::var_os(WAREHOUSE_VARIABLE) {
        assert!(write(folder.as_ref()).await.metadata().snapshots().len() >= COMMITS);
        return;
    }
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("warehouse");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "processes::processes_that_race_from_an_empty_folder_lose_no_commit"]);
    command.env(WAREHOUSE_VARIABLE, &folder).stdout(Stdio::piped());
    let others: Vec<_> = (1..PROCESSES).map(|_| command.spawn().unwrap()).collect();
    let table = write(&folder).await;
    for output in others.into_iter().map(|writer| writer.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }

    let table = table.refresh().await.unwrap();
    let head = table.metadata().current_snapshot().unwrap();
    let history: HashSet<_> = table.metadata().ancestors(head.id()).map(Snapshot::sequence_number).collect();
    assert_eq!(history, (1..=(PROCESSES * COMMITS) as i64).collect());
    let files = std::fs::read_dir(table.metadata().metadata_folder().trim_start_matches("file://")).unwrap();
    assert_eq!(files.count(), PROCESSES * COMMITS + 1);
}
