//! `append`.

use std::fs::File;

use crate::shell::*;

#[test]
fn created_table_holds_the_rows_of_the_file() {
    let shell = Shell::with_orders();
    assert_eq!(sorted_lines(&shell.ok("scan shop.orders --format csv")), sorted_lines(ORDERS));
}

#[test]
fn files_of_all_formats_and_standard_input_make_one_commit() {
    let shell = Shell::with_orders();
    shell.ok("scan shop.orders --output orders.parquet");
    shell.write("more.jsonl", r#"{"ID": 4, "total": 1}"#);
    let mut append = shell.command("append shop.orders orders.parquet more.jsonl -");
    let output = append.stdin(File::open(shell.path("orders.csv")).unwrap()).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["appended 7 rows to shop.orders"]);
    assert!(output.stdout.is_empty());
    assert_eq!(shell.ok("count shop.orders"), "10\n");
    assert_mentions(&shell.ok("describe shop.orders"), &["Snapshots       2"]);
}

#[test]
fn file_that_does_not_fit_commits_nothing_and_leaves_no_files() {
    let shell = Shell::with_orders();
    let before = shell.files("warehouse/shop");
    shell.write("bad.csv", format!("id,total\n{}x,1\n", "1,2\n".repeat(50_000)));
    shell.fails("append shop.orders orders.csv bad.csv", 1, &["bad.csv: column id: line 50002: \"x\""]);
    shell.fails("append shop.orders orders.csv missing.csv", 1, &["missing.csv", "no such file"]);
    assert_eq!(shell.files("warehouse/shop"), before);
    assert_eq!(shell.ok("count shop.orders"), "3\n");
}

#[test]
fn failed_creation_leaves_no_table() {
    let shell = Shell::new();
    shell.write("a.csv", "id,day\n1,03/04/2024\n");
    shell.fails("append a.t a.csv", 1, &["--create"]);
    shell.fails("append a.t a.csv --create", 1, &["a.csv", "column day", "line 2", "--date-order"]);
    assert!(!shell.path("warehouse").exists());
    shell.fails("append a.t a.csv --create --column-type day=uuid", 1, &["column day", "uuid"]);
    shell.fails("append a.t a.csv --create --date-order dmy --partition-by month(dya)", 1, &["dya", "\"day\""]);
    shell.fails("append a.t a.csv --create --column-type day=variant", 1, &["variant", "3"]);
    assert_eq!((shell.ok("ls"), shell.files("warehouse/a")), (String::new(), vec![]));

    let said = shell.run("append a.t a.csv --create --date-order dmy").stderr;
    assert_mentions(&said, &["created a.t (id: long, day: date)"]);
    assert_eq!(shell.ok("scan a.t --format csv"), "id,day\n1,2024-04-03\n");
}

#[test]
fn create_can_be_repeated_but_not_for_another_table() {
    let shell = Shell::with_orders();
    shell.ok("append shop.orders orders.csv --create --partition-by month(placed_at) --format-version 2");
    for option in ["--partition-by id", "--format-version 3", "--property a=b", "--column-type id=int"] {
        let name = option.split(' ').next().unwrap();
        shell.fails(&format!("append shop.orders orders.csv --create {option}"), 1, &["exists", name]);
    }
    assert_eq!(shell.ok("count shop.orders"), "6\n");
}

#[test]
fn each_reading_option_takes_effect() {
    let shell = Shell::new();
    shell.write("a.txt", b"x\nname:n:day\n Zo\xeb :1,200:1/2/24\nAnn:-:-\nend\n");
    let options = "--input-format csv --encoding latin1 --delimiter : --header-line 2 --footer-rows 1 --trim --null - \
                   --date-order mdy --decimal-mark point";
    shell.ok(&format!("append a.t a.txt --create {options}"));
    assert_eq!(shell.ok("scan a.t --format csv"), "name,n,day\nZoë,1200,2024-01-02\nAnn,,\n");

    shell.write("b.csv", "Bo,5,2024-01-31\n");
    shell.write("c.csv", "Title\n\nname,age\nCy,9\n");
    shell.ok("append a.t b.csv --no-header");
    let notes = shell.run("append a.t c.csv --ignore-unknown-columns").stderr;
    assert_mentions(&notes, &["note: c.csv: took line 3", "left out \"age\"", "appended 1 row "]);
    assert_eq!(shell.ok("count a.t --filter `name IN ('Bo', 'Cy')`"), "2\n");
}

#[test]
fn racing_processes_all_append_to_the_table_that_one_creates() {
    let shell = Shell::new();
    shell.write("orders.csv", ORDERS);
    let children: Vec<_> = (0..4).map(|_| shell.command("append a.t orders.csv --create").spawn().unwrap()).collect();
    for output in children.into_iter().map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(shell.ok("count a.t"), "12\n");
}

#[test]
fn exported_csv_comes_back_whole_with_its_rows_of_nulls() {
    let shell = Shell::new();
    shell.write("a.csv", "a,b\n\"\\\"x\",1\n,\n\"\u{feff}y\",2\n");
    shell.ok("append a.t a.csv --create --quoting backslash --keep-blank-rows");
    shell.ok("scan a.t --output b.csv");
    shell.ok("append a.u b.csv --create --keep-blank-rows");
    let rows = "{\"a\":\"\\\"x\",\"b\":1}\n{\"a\":null,\"b\":null}\n{\"a\":\"\u{feff}y\",\"b\":2}\n";
    assert_eq!(shell.ok("scan a.u --format jsonl"), rows);
}
