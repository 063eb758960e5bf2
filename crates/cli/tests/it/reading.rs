//! `scan`, `count`, `plan`, `ls` and `describe`.

use std::fs;

use crate::shell::*;

#[test]
fn scan_selects_filters_and_limits() {
    let shell = Shell::with_orders();
    let scan = "scan shop.orders --format csv --columns total,_pos,id --filter `total > 100`";
    assert_eq!(shell.ok(scan), "total,_pos,id\n250.0,0,2\n101.25,1,3\n");
    assert_eq!(shell.ok(&format!("{scan} --limit 1")), "total,_pos,id\n250.0,0,2\n");
    assert_eq!(shell.ok("scan shop.orders --format null"), "3\n");
    assert_eq!(shell.ok("count shop.orders --filter `customer IS NULL`"), "1\n");
}

#[test]
fn columns_may_have_spaces_dots_and_commas() {
    let shell = Shell::new();
    shell.write("a.jsonl", r#"{"Order Id":1,"a.b":2,"x,y":3,"o":{"p":4,"q":5}}"#);
    shell.ok("append a.t a.jsonl --create");
    let row = shell.ok(r#"scan a.t --format jsonl --columns `Order Id,a.b, "x,y",o.q`"#);
    assert_eq!(row.trim(), r#"{"Order Id":1,"a.b":2,"x,y":3,"o":{"q":5}}"#);
}

#[test]
fn earlier_versions_are_read_by_snapshot_time_and_ref() {
    let shell = Shell::with_orders();
    let metadata: serde_json::Value = serde_json::from_str(&shell.ok("describe shop.orders --json")).unwrap();
    let first = &metadata["snapshots"][0];
    shell.ok("append shop.orders orders.csv");
    let rows = |version: &str| shell.ok(&format!("scan shop.orders --format null {version}"));

    assert_eq!(rows(&format!("--snapshot {}", first["snapshot-id"])), "3\n");
    let time = sastrugi::spec::Value::Timestamptz(first["timestamp-ms"].as_i64().unwrap() * 1000);
    assert_eq!(rows(&format!("--as-of {time}")), "3\n");
    assert_eq!(["--as-of now", "--ref main"].map(rows), ["6\n"; 2]);
    shell.fails("scan shop.orders --as-of 7d", 1, &["snapshot"]);
    shell.fails("scan shop.orders --snapshot -1", 1, &["-1"]);
}

#[test]
fn table_is_read_by_path_and_after_it_is_moved() {
    let shell = Shell::with_orders();
    assert_eq!(shell.ok("count warehouse/shop/orders"), "3\n");
    fs::rename(shell.path("warehouse/shop/orders"), shell.path("moved")).unwrap();
    shell.fails("scan moved", 1, &["warehouse/shop/orders"]);
    assert_eq!(shell.ok("scan moved --relocate --format null"), "3\n");
    let newest = shell.files("moved").into_iter().rfind(|file| file.extension().unwrap() == "json").unwrap();
    assert_eq!(shell.ok(&format!("count `{}` --relocate --filter id>1", newest.display())), "2\n");
}

#[test]
fn plan_lists_the_files_that_can_match() {
    let shell = Shell::with_orders();
    let plan = "plan shop.orders --filter `placed_at >= '2024-02-15'`";
    assert_mentions(&shell.ok(plan), &["placed_at_month=2024-02", ".parquet", "(1 file)"]);
    let task: sastrugi::spec::ScanTask = serde_json::from_str(&shell.ok(&format!("{plan} --format jsonl"))).unwrap();
    assert_eq!(task.record_count(), 2);
    assert_eq!(shell.ok("plan shop.orders --format null"), "2\n");
}

#[test]
fn metrics_go_to_standard_error() {
    let shell = Shell::with_orders();
    for command in ["scan --format null", "count", "plan --format null"] {
        let run = shell.run(&format!("{command} shop.orders --filter id=1 --metrics"));
        assert_eq!(run.stdout, b"1\n");
        assert_mentions(&run.stderr.split_whitespace().collect::<Vec<_>>().join(" "), &["files_skipped 1"]);
    }
}

#[test]
fn ls_lists_tables_at_every_depth() {
    let shell = Shell::with_orders();
    shell.ok(r#"append `shop.eu."a.b"` orders.csv --create"#);
    assert_eq!(shell.ok("ls"), "shop.orders\nshop.eu.\"a.b\"\n");
    assert_eq!(shell.ok("ls shop"), "shop.orders\n");
    assert_eq!(shell.ok("namespace list"), "shop\nshop.eu\n");
    shell.fails("ls nowhere", 1, &["nowhere"]);
}

#[test]
fn describe_shows_the_table() {
    let shell = Shell::new();
    shell.write("a.jsonl", r#"{"id":1,"o":{"tags":["x"]}}"#);
    shell.ok("append a.t a.jsonl --create --partition-by bucket(4,id) --format-version 1 --property owner=ops");
    let parts = ["Format version  1", "bucket(4, id)", "1 row, 1 data file", "owner = ops", "o.tags.element │ string"];
    assert_mentions(&shell.ok("describe a.t"), &parts);
}

#[test]
fn reading_creates_no_warehouse() {
    let shell = Shell::new();
    for command in ["scan a.t", "count a.t", "plan a.t", "describe a.t", "ls"] {
        shell.fails(command, 1, &["warehouse"]);
    }
    assert!(!shell.path("warehouse").exists());
}

#[test]
fn mistakes_name_their_cause() {
    let shell = Shell::with_orders();
    shell.fails("scan shop.order", 1, &["shop.order"]);
    shell.fails("scan orders", 1, &["namespace.name"]);
    shell.fails("scan ./nowhere", 1, &["nowhere"]);
    shell.fails("scan shop.orders --columns totl", 1, &["totl", "total"]);
    shell.fails("count shop.orders --filter `id = 'one'`", 1, &["one"]);
    shell.fails("ls --catalog gopher://localhost", 1, &["gopher://", "not supported"]);
}
