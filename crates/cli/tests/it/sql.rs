//! `sastrugi sql`: its input, its output and its failures.

use std::fs::{self, File};
use std::io::Read;

use arrow_ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sastrugi::arrow::array::{RecordBatch, RecordBatchReader};

use crate::formats::{EVERY_TYPE, with_every_type};
use crate::shell::*;

const FORMATS: [&str; 6] = ["table", "csv", "jsonl", "arrow", "parquet", "null"];

/// The standard output and the standard error of a command that must succeed.
#[track_caller]
fn both(shell: &Shell, line: &str) -> (String, String) {
    let run = shell.run(line);
    assert_eq!(run.code, Some(0), "{line}: {}", run.stderr);
    (String::from_utf8(run.stdout).unwrap(), run.stderr)
}

/// The rows of `out.arrow` and of `out.parquet`, after the statements have written each.
fn binary_results(shell: &Shell, statements: &str) -> [RecordBatch; 2] {
    let file = |name: &str| {
        shell.ok(&format!("sql `{statements}` --output {name}"));
        File::open(shell.path(name)).unwrap()
    };
    let readers: [Box<dyn RecordBatchReader>; 2] = [
        Box::new(StreamReader::try_new(file("out.arrow"), None).unwrap()),
        Box::new(ParquetRecordBatchReaderBuilder::try_new(file("out.parquet")).unwrap().build().unwrap()),
    ];
    readers.map(|mut reader| reader.next().map_or_else(|| RecordBatch::new_empty(reader.schema()), Result::unwrap))
}

#[test]
fn every_type_of_a_table_prints_as_scan_prints_it() {
    let shell = with_every_type();
    assert_eq!(shell.ok("sql `SELECT * FROM a.t ORDER BY n` --format jsonl"), EVERY_TYPE);
    for format in ["table", "csv", "null"] {
        let scanned = shell.ok(&format!("scan a.t --format {format}"));
        assert_eq!(shell.ok(&format!("sql `SELECT * FROM a.t ORDER BY n` --format {format}")), scanned);
    }
    shell.ok("sql `SELECT * FROM a.t ORDER BY n` --output out.parquet");
    shell.ok("append a.copy out.parquet --create --format-version 3");
    assert_eq!(shell.ok("scan a.copy --format jsonl"), EVERY_TYPE);
}

#[test]
fn types_that_no_table_has_print_in_every_format() {
    let cast = |value: &str, ty: &str| format!("arrow_cast({value}, '{ty}')");
    let cases = [
        (cast("-1", "Int8"), "-1"),
        (cast("'18446744073709551615'", "UInt64"), "18446744073709551615"),
        (cast("1.5", "Float16"), "1.5"),
        (cast("'1.25'", "Decimal32(5, 2)"), "1.25"),
        (cast("'1'", "Decimal256(60, 1)"), "1.0"),
        (cast("'x'", "LargeUtf8"), r#""x""#),
        (cast("'x'", "Dictionary(Int8, Utf8)"), r#""x""#),
        (cast("'x'", r#"RunEndEncoded("run_ends": non-null Int32, "values": Utf8)"#), r#""x""#),
        (cast("X'00ff'", "BinaryView"), r#""00ff""#),
        (cast("'2024-01-31'", "Date64"), r#""2024-01-31""#),
        (cast("'10:00:01'", "Time32(Second)"), r#""10:00:01""#),
        (cast("'10:00:00.000000001'", "Time64(Nanosecond)"), r#""10:00:00.000000001""#),
        (cast("86401", "Timestamp(Second, None)"), r#""1970-01-02T00:00:01""#),
        (cast("0", r#"Timestamp(Second, Some("Europe/Oslo"))"#), r#""1970-01-01T01:00:00+01:00""#),
        ("INTERVAL '1 month 2 days'".to_owned(), r#""1 mons 2 days""#),
        (cast("90", "Duration(Second)"), r#""PT90S""#),
        ("NULL".to_owned(), "null"),
        ("make_array()".to_owned(), "[]"),
        (cast("make_array(1, 2)", "FixedSizeList(2, UInt8)"), "[1,2]"),
        (cast("make_array('a', NULL)", "LargeList(Utf8View)"), r#"["a",null]"#),
        (cast("make_array(1)", "ListView(Int16)"), "[1]"),
        (format!("map(make_array({}), make_array(INTERVAL '1 day'))", cast("'k'", "Utf8View")), r#"{"k":"1 days"}"#),
        (format!("named_struct('s', {})", cast("'x'", "Utf8View")), r#"{"s":"x"}"#),
    ];
    let columns: Vec<_> = cases.iter().enumerate().map(|(at, (sql, _))| format!("{sql} AS c{at}")).collect();
    let values: Vec<_> = cases.iter().enumerate().map(|(at, (_, json))| format!("\"c{at}\":{json}")).collect();
    let (shell, query) = (Shell::new(), format!("SELECT {}", columns.join(", ")));
    assert_eq!(shell.ok(&format!("sql `{query}` --format jsonl")), format!("{{{}}}\n", values.join(",")));
    for format in ["table", "csv"] {
        assert_mentions(&shell.ok(&format!("sql `{query}` --format {format}")), &["18446744073709551615", "PT90S"]);
    }
    for batch in binary_results(&shell, &query) {
        assert_eq!((batch.num_rows(), batch.num_columns()), (1, cases.len()));
        assert!(!format!("{:?}", batch.schema()).contains("View"), "{:?}", batch.schema());
    }
}

#[test]
fn a_variant_is_still_json_after_a_function_has_passed_it_on() {
    let query = "SELECT array_agg(CASE WHEN b THEN v END) AS vs FROM a.t WHERE n < 0";
    let printed = with_every_type().ok(&format!("sql `{query}` --format jsonl"));
    assert_eq!(printed, "{\"vs\":[{\"a\":[1,2.5,null],\"b\":\"x\"}]}\n");
}

#[test]
fn plans_and_definitions_keep_their_lines() {
    let shell = Shell::with_orders();
    let plan = shell.ok("sql `EXPLAIN ANALYZE SELECT sum(total) FROM shop.orders`");
    assert!(plan.lines().any(|line| line.trim_start().starts_with("IcebergScanExec")), "{plan}");
    let definition = shell.ok("sql `SHOW CREATE TABLE shop.orders`");
    assert!(definition.starts_with("CREATE TABLE shop.orders (\n  id BIGINT,\n"), "{definition}");
}

#[test]
fn columns_of_one_name_are_told_apart_where_readers_go_by_name() {
    let (shell, query) = (Shell::with_orders(), "SELECT a.id, b.id, 0 AS id_1 FROM shop.orders a, shop.orders b");
    let query = format!("{query} WHERE a.id = 1 AND b.id = 2");
    assert_eq!(shell.ok(&format!("sql `{query}` --format csv")), "id,id,id_1\n1,2,0\n");
    assert_eq!(shell.ok(&format!("sql `{query}` --format jsonl")), "{\"id\":1,\"id_2\":2,\"id_1\":0}\n");
    let [_, parquet] = binary_results(&shell, &query);
    assert_eq!(parquet.schema().field(1).name(), "id_2");
    assert!(parquet.schema().fields().iter().all(|field| field.metadata().is_empty()));
}

#[test]
fn an_empty_result_keeps_its_columns_and_no_result_prints_nothing() {
    let (shell, query) = (Shell::with_orders(), "SELECT id, total FROM shop.orders WHERE id > 9");
    assert_eq!(shell.ok(&format!("sql `{query}` --format csv")), "id,total\n");
    assert_eq!(binary_results(&shell, query).map(|batch| (batch.num_rows(), batch.num_columns())), [(0, 2); 2]);
    for format in FORMATS {
        let statements = "CREATE TABLE shop.t (id INT); USE shop; DROP TABLE t";
        assert_eq!(both(&shell, &format!("sql `{statements}` --format {format}")), Default::default());
    }
    assert_mentions(&both(&shell, "sql `USE shop` --output none.csv").1, &["no statement had a result"]);
    assert!(!shell.path("none.csv").exists());
}

#[test]
fn a_write_reports_on_standard_error_unless_it_ends_the_script() {
    let shell = Shell::with_orders();
    let (write, query) = ("UPDATE shop.orders SET total = 0 WHERE id < 3", "SELECT max(id) AS id FROM shop.orders");
    assert_eq!(both(&shell, &format!("sql `{write}` --format csv")), ("count\n2\n".to_owned(), String::new()));
    for (format, rows) in [("csv", "id\n3\n"), ("jsonl", "{\"id\":3}\n"), ("null", "1\n")] {
        let printed = both(&shell, &format!("sql `{write};\n{query}` --format {format}"));
        assert_eq!(printed, (rows.to_owned(), "line 1: UPDATE: 2 rows\n".to_owned()));
    }
    let with = "WITH a (id) AS (SELECT 1), b AS (SELECT 'insert')";
    let script = format!("{with} INSERT INTO shop.orders (id) SELECT id FROM a; {with} SELECT * FROM a; USE shop");
    assert_eq!(
        both(&shell, &format!("sql `{script}` --format csv")),
        ("id\n1\n".into(), "line 1: INSERT: 1 row\n".into())
    );
    let results = binary_results(&shell, &format!("{write}; {query}; {write}; USE shop"));
    assert_eq!(results.map(|batch| batch.schema().field(0).name().clone()), ["id", "id"]);

    let (rows, notes) = both(&shell, &format!("sql `CALL system.rewrite_manifests('shop.orders'); {query}`"));
    assert!(!rows.contains("manifests"), "{rows}");
    assert_mentions(&notes, &["line 1: CALL: {\"rewritten_manifests_count\":"]);
}

#[test]
fn several_queries_all_print_unless_the_format_holds_one_result() {
    let (shell, queries) = (Shell::new(), "sql `VALUES (1), (2);\n/* b */ (SELECT 3 AS b)`");
    assert_eq!(shell.ok(&format!("{queries} --format jsonl")), "{\"column1\":1}\n{\"column1\":2}\n{\"b\":3}\n");
    shell.ok(&format!("{queries} --format table --output out.txt"));
    assert_mentions(&fs::read_to_string(shell.path("out.txt")).unwrap(), &["(2 rows)\n\nb\n", "(1 row)\n"]);
    let (rows, notes) = both(&shell, &format!("{queries} --format csv"));
    assert_eq!(rows, "b\n3\n");
    assert_mentions(&notes, &["line 1: 2 rows left out"]);
}

const SCRIPT: &str = "\
-- It's a comment; with a quote
USE shop; ;

/* over; two
   lines */ SELECT 'é;--' AS text, count(*) AS n
FROM orders -- no semicolon follows
";

#[test]
fn a_script_runs_from_any_source_however_it_was_saved() {
    let (shell, expected) = (Shell::with_orders(), "text,n\n\"é;--\",3\n");
    let windows = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n"));
    for bytes in [
        SCRIPT.trim_end().into(),
        SCRIPT.replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
    ] {
        shell.write("a.sql", &bytes);
        assert_eq!(shell.ok("sql --file a.sql --format csv"), expected);
    }
    assert_eq!(shell.ok(&format!("sql `{SCRIPT}` --format csv")), expected);
    for arguments in ["", "-", "--file -"] {
        let mut command = shell.command(&format!("sql {arguments} --format csv"));
        assert_eq!(
            command.stdin(File::open(shell.path("a.sql")).unwrap()).output().unwrap().stdout,
            expected.as_bytes()
        );
    }
    shell.write("empty.sql", "-- nothing yet");
    assert_eq!(shell.ok("sql --file empty.sql"), "");
}

#[test]
fn a_script_that_cannot_be_read_to_its_end_does_not_start() {
    let shell = Shell::with_orders();
    for (rest, says) in [(&b"SELECT 'caf\xe9'"[..], "line 2 is not text"), (b"S\0E\0", "line 2"), (b"SELECT 'a", "2")] {
        shell.write("a.sql", [b"DELETE FROM shop.orders;\n", rest].concat());
        shell.fails("sql --file a.sql", 1, &["a.sql", says]);
    }
    shell.fails("sql --file missing.sql", 1, &["missing.sql"]);
    shell.fails("sql `DELETE FROM shop.orders` --output missing/out.csv", 1, &["missing/out.csv"]);
    for usage in ["sql a.sql", "sql --fromat", "sql ``", "sql `SELECT 1` --file a.sql", "sql `SELECT 1` -o out.xyz"] {
        shell.fails(usage, 2, &[]);
    }
    assert_eq!(shell.ok("count shop.orders"), "3\n");
}

#[test]
fn the_first_failure_ends_a_script_and_names_its_line() {
    let shell = Shell::with_orders();
    for (failing, says) in [
        ("SELECT nothing FROM shop.orders", "nothing"),
        ("SELECT id / (id - id) FROM shop.orders", "zero"),
        ("SELECT 1,\n  2 +) FROM t", "at line 5, column 6"),
        ("SELECT 2 +)", "at line 4, column 13"),
        ("ATTACH 'ftp://127.0.0.1' AS c (token 'hunter2')", "ftp"),
    ] {
        let first = "DELETE FROM shop.orders WHERE id = 1;\n\n-- then\n";
        shell.write("a.sql", format!("{first}  {failing};\nDELETE FROM shop.orders; SELECT 1"));
        let run = shell.run("sql --file a.sql --output out.csv");
        assert_mentions(&run.stderr, &["error: a.sql: line 4: ", says]);
        assert_eq!((run.code, run.stderr.contains("hunter2"), shell.path("out.csv").exists()), (Some(1), false, false));
    }
    assert_eq!(shell.ok("count shop.orders"), "2\n");
}

#[test]
fn only_a_statement_that_creates_makes_a_warehouse() {
    let shell = Shell::new();
    assert_eq!(shell.ok("sql `SELECT 1 AS one` --format csv"), "one\n1\n");
    for statement in
        ["SELECT * FROM a.t", "SHOW SCHEMAS", "INSERT INTO a.t VALUES (1)", "CALL system.verify_table('a.t')"]
    {
        shell.fails(&format!("sql `{statement}`"), 1, &["no catalog here"]);
    }
    assert!(!shell.path("warehouse").exists());
    shell.ok("sql `CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 1 AS id`");
    assert_eq!(shell.ok("count a.t"), "1\n");
}

#[test]
fn every_named_catalog_is_there_but_none_is_reached_before_its_use() {
    let shell = Shell::with_orders();
    let config = "[catalog.main-lake]\nuri = '../warehouse'\n[catalog.down]\nuri = 'http://127.0.0.1:1'\n";
    fs::create_dir(shell.path("sastrugi")).unwrap();
    shell.write("sastrugi/config.toml", config);
    for (options, table) in [("", "default.shop"), ("", "main_lake.shop"), ("--catalog MAIN-LAKE", "main_lake.shop")] {
        let query = format!("SELECT id FROM {table}.orders JOIN shop.orders o USING (id)");
        assert_eq!(shell.ok(&format!("{options} sql `{query}` --format null")), "3\n");
    }
}

#[test]
fn a_closed_pipe_is_quiet_unless_it_leaves_a_write_undone() {
    let shell = Shell::with_orders();
    for (rest, code) in [("", 0), ("; DELETE FROM shop.orders", 1)] {
        let line = format!("sql `SELECT * FROM generate_series(1, 9000000000){rest}` --format jsonl");
        let mut child = shell.command(&line).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.is_empty()), (Some(code), code == 0));
    }
    assert_eq!(shell.ok("count shop.orders"), "3\n");
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_a_write_short_of_its_commit() {
    let shell = Shell::new();
    shell.ok(
        "sql `CREATE SCHEMA a; CREATE TABLE a.t (id BIGINT) TBLPROPERTIES ('write.target-file-size-bytes' = '9999')`",
    );
    let insert = "sql `INSERT INTO a.t SELECT * FROM generate_series(1, 9000000000000)` --output out.csv";
    let mut child = shell.command(insert).spawn().unwrap();
    while shell.files("warehouse/a/t/data").is_empty() {
        assert!(child.try_wait().unwrap().is_none(), "the insert ended before it could be interrupted");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    crate::process::signals::interrupt(child);
    assert_eq!(shell.ok("count a.t"), "0\n");
    assert!(shell.files("").iter().all(|file| file.starts_with(shell.path("warehouse"))));
}
