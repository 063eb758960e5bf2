//! Delimiters, encodings, headers, and what else surrounds the values.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use sastrugi_import::{BlankRows, Header, Padding, Quoting, UnknownColumns};

use crate::fixture::*;

const CLEAN: &str = "id,name,day\n1,Zoë,2024-01-31\n2,Ann,2024-02-01\n";
const COLUMNS: &str = "id: long; name: string; day: date";
const ROWS: [&str; 2] = ["1|Zoë|2024-01-31", "2|Ann|2024-02-01"];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[tokio::test]
async fn every_ordinary_way_to_save_a_file_gives_the_same_rows() {
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 1),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}\u{feff}{CLEAN}\u{1a}"),
        CLEAN.replace(',', "  ,"),
        CLEAN.replace("Ann", "=\"Ann\""),
        CLEAN.replace("\n2,", "\n\u{feff}id,name,day\n2,"),
        format!("People, places, and days\n{CLEAN}"),
        format!("People,places,days\n\n{CLEAN}"),
        format!("# People\n# by,id,day\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("People\n{CLEAN}"),
        format!("People,,\n,,\n{CLEAN}"),
        format!("People, by id\n\n{}", CLEAN.replace(',', ";")),
        format!("\"Our\" people\n{CLEAN}"),
        format!("Report\nExported:,2024-03-01,\nBy:,Ann,\n\n{CLEAN}"),
    ];
    let marked = format!("\u{feff}{CLEAN}");
    let wide =
        [&marked, CLEAN].into_iter().flat_map(|text| [u16::to_le_bytes, u16::to_be_bytes].map(|f| utf16(text, f)));
    for bytes in texts.map(String::into_bytes).into_iter().chain(wide) {
        let (import, text) = (csv(&bytes), String::from_utf8_lossy(&bytes));
        assert_eq!(read(&import, &schema(COLUMNS)).await.map_err(|e| e.to_string()).unwrap(), ROWS, "{text:?}");
        assert_eq!(types(&import).await, COLUMNS, "{text:?}");
    }
}

#[tokio::test]
async fn header_names_match_in_any_case_order_and_spacing() {
    let import = csv(" Placed At ,ORDER-ID,cafe\u{301}\n2024-01-31,1,x\n");
    assert_eq!(rows(&import, "order_id: long; placed_at: date; café: string").await, ["1|2024-01-31|x"]);
    assert_eq!(rows(&csv("OrderId,placed_at\n1,x\n"), "order_id: long; placedAt: string").await, ["1|x"]);
}

#[tokio::test]
async fn names_that_differ_only_in_case_are_matched_exactly() {
    assert_eq!(rows(&csv("A,a\n1,2\n"), "a: int; A: int").await, ["2|1"]);
    assert_mentions(refusal(&csv("id,ID\n1,2\n"), "id: int").await, &["twice"]);
    assert_mentions(refusal(&csv("id,id\n1,2\n"), "id: int").await, &["line 1", "\"id\" twice"]);
}

#[tokio::test]
async fn skipped_title_is_noted() {
    let import = csv(format!("People\n\n{CLEAN}"));
    rows(&import, COLUMNS).await;
    assert_mentions(import.report().notes().concat(), &["in.csv", "line 3", "People"]);
}

#[tokio::test]
async fn value_that_is_a_column_name_is_not_taken_for_the_header() {
    assert_eq!(rows(&csv("key,value\nkey,1\nvalue,2\n"), "key: string; value: int").await, ["key|1", "value|2"]);
}

#[tokio::test]
async fn legacy_code_page_is_refused_until_it_is_named() {
    let import = csv(b"id,name\r\n1,Ann\r\n2,Zo\xeb\r\n");
    assert_mentions(refusal(&import, "id: int; name: string").await, &["in.csv", "line 3", "UTF-8", "--encoding"]);
    assert_eq!(rows(&import.clone().encoding("windows-1252"), "id: int; name: string").await, ["1|Ann", "2|Zoë"]);
    assert_mentions(refusal(&import.encoding("klingon"), "id: int").await, &["klingon"]);
}

#[tokio::test]
async fn quotes_tell_the_empty_string_from_null_unless_everything_has_them() {
    let columns = "a: string; b: string";
    assert_eq!(rows(&csv("a,b\n,\"\"\n"), columns).await, ["~|"]);
    assert_eq!(rows(&csv("\"a\",\"b\"\n\"x\",\"\"\n"), columns).await, ["x|~"]);
    assert_eq!(rows(&csv("a,b\nNA,\"NA\"\n").null("NA"), columns).await, ["~|NA"]);
}

#[tokio::test]
async fn spaces_in_strings_stay_unless_trimmed() {
    let import = csv("a,b,n\n x ,\" y \", 1 \n");
    assert_eq!(rows(&import, "a: string; b: string; n: int").await, [" x | y |1"]);
    assert_eq!(rows(&import.padding(Padding::Trim), "a: string; b: string; n: int").await, ["x| y |1"]);
}

#[tokio::test]
async fn broken_quotes_and_wrong_widths_name_the_line() {
    for (text, parts) in [
        ("a,b\n1,\"x\n2,y\n", ["line 2", "never closed"]),
        ("a,b\n1,\"x\"y\n", ["line 2", "closing quote"]),
        ("a,b\r1,\"x\ry\"\r2\r", ["line 4", "column b"]),
        ("a,b\n1,x\n2,y,z\n", ["line 3", "3 of 2 fields"]),
    ] {
        assert_mentions(refusal(&csv(text), "a: int; b: string").await, &parts);
    }
}

#[tokio::test]
async fn row_of_totals_needs_a_decision() {
    let (import, columns) = (csv("item,n\nnails,2\nglue,3\nTotal,5\n"), "item: string; n: int");
    assert_mentions(refusal(&import, columns).await, &["line 4", "--footer-rows"]);
    assert_eq!(rows(&import.clone().footer_rows(1), columns).await, ["nails|2", "glue|3"]);
    assert_eq!(rows(&import.footer_rows(0), columns).await.len(), 3);
}

#[tokio::test]
async fn file_without_a_header_never_loses_its_first_row() {
    let import = csv("1,Ann\n2,Bo\n");
    assert_mentions(import.infer_schema().await.unwrap_err(), &["line 1", "--no-header"]);
    assert_mentions(refusal(&import, "id: int; name: string").await, &["--no-header"]);
    let import = import.header(Header::Absent);
    assert_eq!(rows(&import, "id: int; name: string").await, ["1|Ann", "2|Bo"]);
    assert_eq!(types(&import).await, "column_1: long; column_2: string");
}

#[tokio::test]
async fn doubt_about_the_header_or_the_delimiter_names_the_option() {
    let import = csv("name\nSmith, Jane\nDoe, John\n");
    assert_mentions(import.infer_schema().await.unwrap_err(), &["--header-line"]);
    assert_eq!(inferred_rows(&import.delimiter('\t')).await, ["Smith, Jane", "Doe, John"]);

    let import = csv("Who,,When\nid,name,day\n1,Ann,2024-01-31\n");
    assert_mentions(import.infer_schema().await.unwrap_err(), &["line 1 or line 2"]);
    assert_eq!(types(&import.header(Header::Line(2))).await, COLUMNS);

    assert_mentions(csv("a;b,c\nx;y,z\n").infer_schema().await.unwrap_err(), &["--delimiter"]);
}

#[tokio::test]
async fn unknown_column_is_refused_unless_ignored() {
    let import = csv("id,nmae\n1,Ann\n");
    assert_mentions(refusal(&import, COLUMNS).await, &["\"nmae\"", "\"name\"", "--ignore-unknown-columns"]);
    let import = import.unknown_columns(UnknownColumns::Ignore);
    assert_eq!(rows(&import, COLUMNS).await, ["1|~|~"]);
    assert_mentions(import.report().notes().concat(), &["left out \"nmae\"", "no column \"day\""]);
}

#[tokio::test]
async fn unnamed_column_counts_only_if_it_has_values() {
    assert_eq!(types(&csv(",a,b\n0,x,y\n1,x,y\n")).await, "a: string; b: string; column_1: long");
    assert_mentions(refusal(&csv("a,b,\nx,y,\nx,y,z\n"), "a: string; b: string").await, &["line 3", "column_3"]);
}

#[tokio::test]
async fn any_quoted_text_comes_back_whole_across_chunks() {
    let texts = prop::collection::vec("[a-z,;\t\"\r\n é😀]{0,40}", 8000);
    let texts = texts.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let body = texts.iter().enumerate().map(|(id, text)| format!("{id},\"{}\"\r\n", text.replace('"', "\"\"")));
    let text = format!("id,text\r\n{}", body.collect::<String>());
    let expected: Vec<String> = texts.iter().enumerate().map(|(id, text)| format!("{id}|{text}")).collect();
    for bytes in [text.clone().into_bytes(), utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)] {
        assert_eq!(rows(&csv(bytes), "id: int; text: string").await, expected);
    }
}

#[tokio::test]
async fn any_text_that_infers_also_reads_or_is_refused_without_a_panic() {
    let pieces =
        ["a", "b", ",", ";", "\n", "\r", "\"", "1", "12", "2024", "200", ".", "-", "/", ":", " ", "é", "e", "("];
    let texts = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..24).prop_map(|parts| parts.concat());
    let (mut runner, mut accepted) = (TestRunner::deterministic(), 0);
    for _ in 0..1500 {
        let text = format!("x,y\n{}", texts.new_tree(&mut runner).unwrap().current());
        let import = csv(&text);
        let outcome = async { read(&import, &import.infer_schema().await?).await }.await;
        accepted += usize::from(outcome.is_ok());
        let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(!message.contains("damaged") && !message.contains("is not a value"), "{text:?}: {message}");
    }
    assert!(accepted > 50, "{accepted}");
}

#[tokio::test]
async fn row_of_nulls_is_loaded_only_if_asked_for() {
    let import = csv("a,b\n1,x\n,\n\n2,y\n");
    assert_eq!(inferred_rows(&import).await, ["1|x", "2|y"]);
    assert_mentions(import.report().notes().concat(), &["no values: 1", "--keep-blank-rows"]);
    assert_eq!(inferred_rows(&import.blank_rows(BlankRows::Keep)).await, ["1|x", "~|~", "2|y"]);
    assert_eq!(inferred_rows(&csv("a\n1\n\n2\n").blank_rows(BlankRows::Keep)).await, ["1", "~", "2"]);
}

#[tokio::test]
async fn other_ways_to_quote_are_refused_until_they_are_named() {
    let columns = "a: int; b: string";
    let import = csv(concat!(r#"a,b"#, "\n", r#"1,"say \"hi\", C:\\ \d""#, "\n", r#"2,"""#));
    assert_mentions(refusal(&import, columns).await, &["line 2", "--quoting backslash"]);
    assert_eq!(rows(&import.quoting(Quoting::Backslash), columns).await, [r#"1|say "hi", C:\ \d"#, "2|"]);

    let import = csv("a\tb\n1\t\"big\" one\n2\t\"open\n");
    assert_mentions(refusal(&import, columns).await, &["line 2", "--quoting"]);
    assert_eq!(rows(&import.quoting(Quoting::None), columns).await, ["1|\"big\" one", "2|\"open"]);
}

#[tokio::test]
async fn formula_that_guards_zeros_gives_its_text_and_any_other_stays() {
    assert_eq!(inferred_rows(&csv("a,b\n=\"007\",=\"x\"&A1\n")).await, ["007|=\"x\"&A1"]);
}

#[tokio::test]
async fn title_as_wide_as_the_table_never_passes_for_the_header() {
    assert_eq!(types(&csv("Report, March\n\nname,city\nAnn,Oslo\n")).await, "name: string; city: string");
    assert_eq!(types(&csv("Report\n\nn\n1\n2\n")).await, "n: long");
    for text in ["Report,March\nname,n\nAnn,1\nBo,2\n", "Report\n\nname\nAnn\nBo\n"] {
        assert_mentions(csv(text).infer_schema().await.unwrap_err(), &["line 1 or line", "--header-line"]);
    }
    assert_eq!(inferred_rows(&csv("name,city\n\nAnn,Oslo\nBo,Lyon\n")).await, ["Ann|Oslo", "Bo|Lyon"]);
    assert_eq!(inferred_rows(&csv("name,n\nAnn,n/a\nBo,1\nCy,2\n")).await, ["Ann|n/a", "Bo|1", "Cy|2"]);
}

#[tokio::test]
async fn remark_below_the_table_needs_a_decision() {
    let (import, columns) = (csv("a,b\nx,y\n,\nExported by Ann,\n"), "a: string; b: string");
    assert_mentions(refusal(&import, columns).await, &["line 4", "--footer-rows"]);
    assert_eq!(rows(&import.footer_rows(1), columns).await, ["x|y"]);
    assert_eq!(rows(&csv("a,b\nx,y\nz,\n"), columns).await, ["x|y", "z|~"]);
}

#[tokio::test]
async fn single_column_keeps_its_decimal_commas() {
    assert_eq!(inferred_rows(&csv("price\n1,5\n2\n17,25\n")).await, ["1.5", "2.0", "17.25"]);
    assert_mentions(refusal(&csv("price\n1,200\n"), "price: double").await, &["--decimal-mark"]);
}

#[tokio::test]
async fn id_that_a_spreadsheet_rounded_is_noted() {
    let import = csv("id,x\n1,1.5E+12\n1.23457E+15,2\n");
    rows(&import, "id: long; x: double").await;
    assert_eq!(import.report().notes().len(), 1);
    assert_mentions(import.report().notes().concat(), &["line 3", "1.23457E+15"]);
}
