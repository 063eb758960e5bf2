//! Writes that the kernel refuses midway, as on a full disk: those of local files, and SQLite's own.
//!
//! Only root can make a small disk, so a child process gets a limit on the size of its files instead.
#![allow(clippy::print_stdout)]

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use sastrugi_catalog::Table;
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::Warehouse;
use sastrugi_writer::TableWriteExt;

use crate::fixture::{assert_sound, column, ids, orphans};
use crate::full_disk::{large_rows, uncompressed_table};

/// Set in the child, to a number of large rows and the warehouse.
const APPEND_VARIABLE: &str = "SASTRUGI_TEST_LIMITED_APPEND";
const TEST: &str = "file_size_limit::a_write_that_the_kernel_refuses_loses_nothing_and_leaves_no_temporary_file";
/// The unit of `ulimit -f`.
const BLOCK: u64 = 512;

async fn append_and_report(task: &str) {
    let (rows, folder) = task.split_once(' ').unwrap();
    let catalog = Arc::new(SqlCatalog::open(folder).await.unwrap());
    let table = Table::load(catalog, &"db.t".parse().unwrap()).await.unwrap();
    let batch = if rows == "0" { ids([1]) } else { large_rows(rows.parse().unwrap()) };
    match table.append([batch]).await {
        Ok(_) => println!("outcome: appended"),
        Err(error) => println!("outcome: {:?}: {error}", error.kind()),
    }
}

fn append_within(limit: u64, warehouse: &Warehouse, large_rows: i64) -> String {
    // With the signal ignored, a write past the limit fails and the process lives.
    let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$@\"", limit / BLOCK);
    let mut child = Command::new("sh");
    child.args(["-c", &script, "sh"]).arg(std::env::current_exe().unwrap()).args(["--exact", TEST, "--nocapture"]);
    let output = child.env(APPEND_VARIABLE, format!("{large_rows} {}", warehouse.path().display())).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    stdout.lines().find_map(|line| Some(line.split_once("outcome: ")?.1.to_owned())).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_write_that_the_kernel_refuses_loses_nothing_and_leaves_no_temporary_file() {
    if let Ok(task) = std::env::var(APPEND_VARIABLE) {
        return append_and_report(&task).await;
    }
    // A file of 3 MiB is written under another name, a part at a time.
    let staged = [0, 1 << 19, 3 << 19, 5 << 19].map(|limit| (limit, 48));
    let small = (0..6).map(|step| step * BLOCK).chain((1..8).map(|step| step << 12)).map(|limit| (limit, 0));
    let mut seen = BTreeSet::new();
    for (limit, large_rows) in staged.into_iter().chain(small) {
        let warehouse = Warehouse::new().await;
        drop(uncompressed_table(&warehouse).await);
        let outcome = append_within(limit, &warehouse, large_rows);
        let table = warehouse.load("t").await;
        assert_sound(&table).await;
        let expected: &[i64] = if outcome == "appended" { &[0, 1] } else { &[0] };
        assert_eq!(column(&table, "main", "id").await, expected, "{outcome}");

        let is_temporary = |file: &String| file.contains('#') || file.contains("catalog.db");
        let left = orphans(&warehouse).await;
        assert!(!left.iter().any(is_temporary), "{left:?} after {outcome}");
        assert!(left.is_empty() || outcome.starts_with("CommitStateUnknown"), "{left:?} after {outcome}");
        let causes = ["appended", "File too large", "could not be written"];
        assert!(causes.iter().any(|cause| outcome.contains(cause)), "{outcome}");
        drop(table.append([ids([2])]).await.unwrap());

        let signs = ["appended", ".parquet", ".avro", "catalog.db", "CommitStateUnknown"];
        seen.extend(signs.into_iter().filter(|sign| outcome.contains(sign)));
    }
    assert_eq!(seen.len(), 5, "the limits met only {seen:?}");
}
