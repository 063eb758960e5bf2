//! The commands that change a table's definition and history, and views.

use crate::changing::{says, totals};
use crate::shell::{Shell, assert_mentions};

#[test]
fn alter_changes_columns_and_old_rows_follow() {
    let shell = Shell::with_orders();
    shell.fails("alter shop.orders add-column tier int --default 1", 1, &["column tier", "format version 3"]);
    assert_mentions(&shell.ok("upgrade shop.orders --to 3 --dry-run"), &["would upgrade", "main: row ids"]);
    says(&shell, "upgrade shop.orders --to 3", &["upgraded shop.orders"]);
    says(&shell, "upgrade shop.orders --to 3", &["nothing to change"]);
    shell.write("wider.csv", "id,note\n4,hello\n");
    for change in [
        "add-column tier int --default -1 --required --first",
        "add-column place `struct<city: string, lines: list<string>>` --doc where",
        "widen-column tier long",
        "set-default tier 2",
        "rename-column total sum",
        "drop-column customer place.lines",
        "move-column id --after sum",
        "identify-by tier",
        "union wider.csv",
    ] {
        shell.ok(&format!("alter shop.orders {change}"));
    }
    shell.ok("append shop.orders wider.csv");
    let rows = |id| shell.ok(&format!("scan shop.orders --format csv --filter id={id}"));
    assert_eq!(rows(1), "tier,placed_at,sum,id,place,note\n-1,2024-01-31T10:00:00,80.5,1,,\n");
    assert!(rows(4).ends_with("\n2,,,4,,hello\n"));
    shell.fails("alter shop.orders drop-column placed_at", 1, &["column placed_at", "partition field"]);
    shell.fails("alter shop.orders move-column id", 2, &["--first"]);
    shell.fails("alter shop.orders add-column l list<int,int>", 2, &["list<TYPE>"]);
    shell.fails("upgrade shop.orders --to 2", 1, &["cannot go back"]);
}

#[test]
fn union_matches_names_as_append_does() {
    let shell = Shell::with_orders();
    shell.write("loud.csv", "ID,Placed At,Note\n4,2024-05-01 10:00:00,hello\n");
    shell.ok("alter shop.orders union loud.csv");
    shell.ok("append shop.orders loud.csv");
    let rows = shell.ok("scan shop.orders --format csv --filter id=4");
    assert!(rows.ends_with(",2024-05-01T10:00:00,,hello\n") && !rows.contains("ID"), "{rows}");
}

#[test]
fn alter_changes_the_layout_of_new_rows() {
    let shell = Shell::with_orders();
    shell.ok("alter shop.orders partition --remove month(placed_at) --add `bucket(2, id), year(placed_at)`");
    shell.ok("alter shop.orders partition --rename placed_at_year y");
    shell.ok("alter shop.orders sort-by `total desc`");
    shell.ok("alter shop.orders set-location moved");
    assert_mentions(&shell.ok("describe shop.orders"), &["bucket(2, id), year(placed_at)", "total DESC"]);
    shell.ok("append shop.orders orders.csv");
    assert!(shell.files("moved/data")[0].to_string_lossy().contains("/y=2024/"));
    shell.ok("alter shop.orders partition-by ``");
    assert!(!shell.ok("describe shop.orders").contains("Partitioned"));
    assert_eq!(shell.ok("count shop.orders"), "6\n");
}

#[test]
fn branch_is_written_published_picked_and_rolled_back() {
    let shell = Shell::with_orders();
    shell.write("more.csv", "id,total\n4,4.5\n");
    shell.ok("tag create shop.orders start --max-age 7d");
    for branch in ["audit", "side"] {
        shell.ok(&format!("branch create shop.orders {branch} --ref start --keep 2"));
    }
    shell.ok("delete shop.orders --filter id<3 --branch audit");
    shell.ok("append shop.orders more.csv --branch side");
    shell.ok("fast-forward shop.orders --ref audit");
    shell.fails("fast-forward shop.orders --ref side", 1, &["has commits"]);
    shell.ok("cherry-pick shop.orders --ref side");
    assert_eq!(totals(&shell, ""), "3,101.25 4,4.5");

    shell.ok("upgrade shop.orders --to 3");
    let tags = shell.ok("tag list shop.orders");
    let start = tags.trim().strip_prefix("start\t").unwrap();
    shell.fails("rollback shop.orders", 2, &["--snapshot"]);
    says(&shell, &format!("rollback shop.orders --snapshot {start}"), &["warning:", "Snowflake"]);
    assert_eq!(totals(&shell, ""), "1,80.5 2,250.0 3,101.25");

    shell.ok("branch rename shop.orders side kept");
    shell.ok("branch drop shop.orders audit");
    for line in ["drop shop.orders kept", "retain shop.orders kept --max-age 1d", "rename shop.orders kept other"] {
        shell.fails(&format!("tag {line}"), 1, &["a branch, not a tag"]);
    }
    let branches = shell.ok("branch list shop.orders");
    assert_eq!(branches.lines().map(|line| &line[..4]).collect::<Vec<_>>(), ["kept", "main"]);
    assert_mentions(&shell.ok("describe shop.orders --json"), &["\"max-ref-age-ms\":604800000", "-to-keep\":2"]);
}

#[test]
fn view_is_created_replaced_shown_and_dropped() {
    let shell = Shell::new();
    let create = "view create shop.v --column id=long --column sum=decimal(9,2) --sql";
    shell.fails(&format!("{create} `SELECT a = 1`"), 2, &["DIALECT=QUERY"]);
    shell.ok(&format!("{create} `spark=SELECT 1`"));
    shell.fails(&format!("{create} `spark=SELECT 2`"), 1, &["shop.v", "exists"]);
    says(&shell, &format!("{create} `spark=SELECT 2` --replace"), &["version 2"]);
    shell.ok("view rename shop.v shop.w");
    assert_eq!(shell.ok("view list"), "shop.w\n");
    assert_mentions(&shell.ok("view describe shop.w"), &["sum: decimal(9, 2)", "-- spark\nSELECT 2\n"]);
    shell.ok("view drop shop.w");
    assert_eq!(shell.ok("view list shop"), "");
}

#[test]
fn union_takes_the_options_that_its_errors_name() {
    let shell = Shell::with_orders();
    shell.write("more.csv", "ID,PlacedAt,due\n4,2024-03-01 10:00,03/04/2024\n");
    shell.fails("alter shop.orders union more.csv", 1, &["--date-order"]);
    shell.ok("alter shop.orders union more.csv --date-order dmy");
    assert_eq!(shell.ok("scan shop.orders --limit 0 --format csv"), "id,customer,placed_at,total,due\n");
}

#[test]
fn every_option_that_takes_a_type_takes_a_nested_one() {
    let shell = Shell::new();
    shell.write("a.jsonl", r#"{"tags": ["x"], "prices": {"a": 1}}"#);
    shell.ok("table create a.t --column `tags=list<string> not null` --column prices=map<string,int>");
    for table in ["a.t", "a.u", "a.u"] {
        shell.ok(&format!("append {table} a.jsonl --create --column-type prices=map<string,int>"));
        assert_mentions(&shell.ok(&format!("describe {table}")), &["tags.element", "prices.key"]);
        assert_mentions(&shell.ok(&format!("scan {table} --format jsonl")), &[r#"{"tags":["x"],"prices":{"a":1}}"#]);
    }
}
