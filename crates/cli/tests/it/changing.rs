//! The commands that change rows.

use crate::shell::{Shell, assert_mentions, sorted_lines};

const MERGE_ON_READ: &str =
    "write.delete.mode=merge-on-read write.update.mode=merge-on-read write.merge.mode=merge-on-read";

/// The ids and totals of `shop.orders`, as `1,80.5 2,250.0`.
pub(crate) fn totals(shell: &Shell, options: &str) -> String {
    let csv = shell.ok(&format!("scan shop.orders --columns id,total --format csv {options}"));
    sorted_lines(csv.split_once('\n').unwrap().1).join(" ")
}

#[track_caller]
pub(crate) fn says(shell: &Shell, line: &str, parts: &[&str]) {
    let run = shell.run(line);
    assert_eq!((run.code, run.stdout.len()), (Some(0), 0), "{line}: {}", run.stderr);
    assert_mentions(&run.stderr, parts);
}

#[test]
fn delete_update_merge_and_truncate_in_either_mode() {
    for properties in ["", MERGE_ON_READ] {
        let shell = Shell::with_orders();
        shell.ok(&format!("table properties shop.orders {properties}"));
        says(&shell, "delete shop.orders --filter `customer <> '007'`", &["deleted 1 row in shop.orders"]);
        says(
            &shell,
            "update shop.orders --assign `total = -1.5` --assign `customer = NULL` --filter id=1",
            &["updated 1"],
        );
        assert_eq!(totals(&shell, "--filter `customer IS NULL`"), "1,-1.5 3,101.25");
        shell.write("new.csv", "id,total\n3,3.5\n4,4.5\n");
        says(&shell, "merge shop.orders new.csv --on id", &["added 1 row, updated 1 row"]);
        assert_eq!(totals(&shell, ""), "1,-1.5 3,3.5 4,4.5");
        says(&shell, "truncate shop.orders", &["deleted 3 rows"]);
        assert_eq!(shell.ok("count shop.orders"), "0\n");
    }
}

#[test]
fn overwrite_replaces_all_rows_those_of_a_filter_or_those_of_partitions() {
    let shell = Shell::with_orders();
    shell.write("new.csv", "id,placed_at,total\n9,2024-02-10T00:00:00,9.5\n");
    shell.fails("overwrite shop.orders new.csv --filter `id < 3`", 1, &["row 1"]);
    shell.ok("overwrite shop.orders new.csv --filter `id > 2`");
    assert_eq!(totals(&shell, ""), "1,80.5 2,250.0 9,9.5");
    shell.ok("overwrite shop.orders new.csv --dynamic");
    assert_eq!(totals(&shell, ""), "1,80.5 9,9.5");
    shell.ok("overwrite shop.orders new.csv");
    assert_eq!(totals(&shell, ""), "9,9.5");
}

#[test]
fn merge_takes_its_clauses_from_options() {
    let shell = Shell::with_orders();
    shell.write("changes.csv", "id,total,op\n1,,D\n2,2.5,U\n7,7.5,U\n");
    shell.ok("merge shop.orders changes.csv --on id --delete-flag op=D --columns total --when-not-matched ignore");
    assert_eq!(totals(&shell, "--filter `placed_at IS NOT NULL`"), "2,2.5 3,101.25");
    shell.write("keys.csv", "id\n2\n");
    shell.ok("merge shop.orders keys.csv --on id --when-matched ignore --delete-unmatched TRUE");
    assert_eq!(totals(&shell, ""), "2,2.5");
    shell.ok("merge shop.orders keys.csv --on id --when-matched delete");
    assert_eq!(totals(&shell, ""), "");
}

#[test]
fn upsert_applies_changes_in_order() {
    let shell = Shell::with_orders();
    shell.write("changes.csv", "id,total,gone\n1,1.5,no\n1,,yes\n2,,yes\n2,2.5,no\n4,4.5,no\n4,5.5,no\n");
    says(&shell, "upsert shop.orders changes.csv --on id --delete-flag gone", &["applied 6 changes"]);
    assert_eq!(totals(&shell, ""), "2,2.5 3,101.25 4,5.5");
}

#[test]
fn added_file_is_read_where_it_is() {
    let shell = Shell::with_orders();
    shell.ok("scan shop.orders --filter id=1 --output one.parquet");
    says(&shell, "add-files shop.orders one.parquet", &["added 1 row"]);
    assert_mentions(&shell.ok("scan shop.orders --columns _file --format csv"), &["/one.parquet"]);
    shell.fails("add-files shop.orders one.parquet", 1, &["one.parquet", "already"]);
}

#[test]
fn replace_creates_a_table_or_gives_it_other_columns() {
    let shell = Shell::with_orders();
    shell.ok("tag create shop.orders before");
    shell.write("new.csv", "total,id\n9.5,9\n");
    for table in ["shop.orders", "other.copy"] {
        shell.ok(&format!("replace {table} new.csv --partition-by id --commit-key k"));
        says(&shell, &format!("replace {table} orders.csv --commit-key k"), &["skipped"]);
        assert_eq!(shell.ok(&format!("scan {table} --format csv")), "total,id\n9.5,9\n");
    }
    assert_eq!(shell.ok("count shop.orders --ref before"), "3\n");
}

#[test]
fn commit_key_makes_a_command_safe_to_repeat_and_branch_spares_main() {
    let shell = Shell::with_orders();
    for (key, command) in ["append shop.orders orders.csv", "delete shop.orders --filter id=1"].iter().enumerate() {
        shell.ok(&format!("{command} --branch b --commit-key {key}"));
        says(&shell, &format!("{command} --branch b --commit-key {key}"), &["skipped"]);
    }
    assert_eq!([shell.ok("count shop.orders"), shell.ok("count shop.orders --ref b")], ["3\n", "4\n"]);
}

#[test]
fn bad_command_changes_no_file() {
    let shell = Shell::with_orders();
    shell.write("twice.csv", "id,total\n1,1.5\n1,2.5\n");
    shell.write("bad.csv", "id,total\n1,1.5\n2,many\n");
    let files = shell.files("warehouse/shop");
    shell.fails("delete shop.orders", 2, &["--filter"]);
    shell.fails("delete ./warehouse/shop/orders --filter TRUE", 2, &["is a path"]);
    shell.fails("delete shop.orders --filter `totl > 1`", 1, &["totl", "total"]);
    shell.fails("update shop.orders --assign `id = 1.5` --filter TRUE", 1, &["column id"]);
    shell.fails("merge shop.orders twice.csv --on id", 1, &["same key", "id = 1"]);
    shell.fails("merge shop.orders twice.csv", 1, &["identifier"]);
    for command in ["overwrite shop.orders bad.csv", "upsert shop.orders bad.csv --on id,placed_at"] {
        shell.fails(command, 1, &["bad.csv", "line 3"]);
    }
    shell.fails("replace shop.orders bad.csv --column-type total=double", 1, &["bad.csv", "line 3"]);
    assert_eq!(shell.files("warehouse/shop"), files);
}
