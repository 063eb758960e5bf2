//! The output formats of `scan`.

use std::fs::{self, File};

use arrow_ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::shell::*;

pub(crate) const EVERY_TYPE: &str = concat!(
    r#"{"b":true,"n":-1,"f":"NaN","d":12345678901234567890.12,"day":"2024-01-31","t":"23:59:59.000001","#,
    r#""at":"2024-01-31T10:00:00.000000001+00:00","s":"a,\"b\"\n\u001b é","u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","#,
    r#""bin":"00ff","g":"GEOMETRYCOLLECTION (POINT (1 2.5), MULTIPOLYGON (((0 0, 1 0, 0 1, 0 0))), LINESTRING EMPTY)","#,
    r#""v":{"a":[1,2.5,null],"b":"x"},"o":{"l":[1,null]}}"#,
    "\n",
    r#"{"b":null,"n":null,"f":-0.0,"d":null,"day":null,"t":null,"at":null,"s":"","u":null,"bin":"","#,
    r#""g":"POINT Z (1 2 3)","v":"text","o":null}"#,
    "\n",
);

pub(crate) fn with_every_type() -> Shell {
    let shell = Shell::new();
    shell.write("all.jsonl", EVERY_TYPE);
    let types = ["f=double", "d=decimal(22,2)", "u=uuid", "bin=binary", "g=geometry", "v=variant"];
    shell.ok(&format!(
        "append a.t all.jsonl --create --format-version 3 --column-type {}",
        types.join(" --column-type ")
    ));
    shell
}

#[test]
fn json_lines_come_out_as_they_went_in() {
    assert_eq!(with_every_type().ok("scan a.t --format jsonl"), EVERY_TYPE);
}

#[test]
fn what_scan_writes_append_reads_back() {
    let shell = with_every_type();
    for file in ["out.csv", "out.jsonl", "out.parquet"] {
        shell.ok(&format!("scan a.t --output {file}"));
    }
    shell.ok("append a.t out.csv out.jsonl out.parquet");
    assert_eq!(shell.ok("scan a.t --format jsonl"), EVERY_TYPE.repeat(4));
}

#[test]
fn table_is_aligned_and_escapes_control_characters() {
    let shell = Shell::new();
    shell.write("a.csv", "id,na\x07me\n1,\"\x1b[31m\n\"\n200,雪\n3,\n");
    shell.ok("append a.t a.csv --create");
    let expected =
        [r" id │ na\u{7}me", r"────┼─────────────", r"  1 │ \u{1b}[31m\n", r"200 │ 雪", r"  3 │ null", "(3 rows)\n"];
    assert_eq!(shell.ok("scan a.t"), expected.join("\n"));
}

#[test]
fn long_table_has_one_header() {
    let shell = Shell::new();
    shell.write("a.csv", format!("id\n{}", (0..20_000).map(|id| format!("{id}\n")).collect::<String>()));
    shell.ok("append a.t a.csv --create");
    let table = shell.ok("scan a.t");
    assert_eq!(table.lines().count(), 20_003);
    assert!(table.ends_with("\n19999\n(20,000 rows)\n"));
}

#[test]
fn binary_formats_have_the_schema_with_or_without_rows() {
    let shell = Shell::with_orders();
    for (filter, rows) in [("id>1", 2), ("id>9", 0)] {
        let scan = format!("scan shop.orders --columns total,id --filter {filter} --format");
        let stream = shell.run(&format!("{scan} arrow")).stdout;
        let reader = StreamReader::try_new(stream.as_slice(), None).unwrap();
        assert_eq!(reader.schema().field(0).name(), "total");
        assert_eq!(reader.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), rows);

        shell.write("out", shell.run(&format!("{scan} parquet")).stdout);
        let file = ParquetRecordBatchReaderBuilder::try_new(File::open(shell.path("out")).unwrap()).unwrap();
        assert_eq!(file.schema().field(1).name(), "id");
        assert_eq!(file.metadata().file_metadata().num_rows(), rows as i64);
    }
}

#[test]
fn empty_result_has_its_header() {
    let shell = Shell::with_orders();
    let scan = |format| shell.ok(&format!("scan shop.orders --columns id,total --limit 0 --format {format}"));
    assert_eq!(["csv", "jsonl", "null"].map(scan), ["id,total\n", "", "0\n"]);
    assert_eq!(scan("table"), "id │ total\n───┼──────\n(0 rows)\n");
}

#[test]
fn failed_scan_leaves_the_output_file_as_it_was() {
    let shell = Shell::with_orders();
    let data = shell.files("warehouse/shop/orders/data");
    fs::write(data.last().unwrap(), "damaged").unwrap();
    fs::create_dir(shell.path("out")).unwrap();
    shell.write("out/old.csv", "old");
    for file in ["old.csv", "new.parquet"] {
        let name = data.last().unwrap().file_name().unwrap().to_str().unwrap();
        shell.fails(&format!("scan shop.orders --output out/{file}"), 1, &[name]);
    }
    assert_eq!(shell.files("out"), [shell.path("out/old.csv")]);
    assert_eq!(fs::read(shell.path("out/old.csv")).unwrap(), b"old");
    shell.fails("scan shop.orders --output nowhere/a.csv", 1, &["nowhere/a.csv"]);
}
