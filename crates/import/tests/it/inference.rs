//! The types that a new table gets.

use std::io::Cursor;

use sastrugi_spec::Type;

use crate::fixture::*;

#[tokio::test]
async fn column_gets_the_narrowest_type_that_loses_nothing() {
    let cases: [(&[&str], &str); 27] = [
        (&["TRUE", "false"], "boolean"),
        (&["0", "1", ""], "long"),
        (&["1", "2.5", "NaN", "1e5"], "double"),
        (&["0.10000000000000001", "0.30000000000000004"], "double"),
        (&["9223372036854775808"], "decimal(38, 0)"),
        (&["9007199254740993", "0.5"], "decimal(38, 1)"),
        (&["1.000000000000000000001"], "decimal(38, 21)"),
        (&["1234567890123456789012345678901234567890"], "string"),
        (&["12", "007"], "string"),
        (&["+4712345678"], "string"),
        (&["555 123 456"], "string"),
        (&["192.168.100.200"], "string"),
        (&["12345", "12E45"], "string"),
        (&["1.2.10", "1.2.11"], "string"),
        (&["Nan"], "string"),
        (&["NO", "yes"], "string"),
        (&["3:15"], "string"),
        (&["1,200", "text"], "string"),
        (&[""], "string"),
        (&["20240131"], "long"),
        (&["2024-01-31"], "date"),
        (&["10:15", "9:00:01"], "time"),
        (&["2024-01-31", "2024-01-31 10:00"], "timestamp"),
        (&["2024-01-31T10:00Z", "2024-01-31 10:00+02:00"], "timestamptz"),
        (&["2024-01-31 10:00:00.123456789"], "timestamp_ns"),
        (&["2024-01-31T10:00Z", "2024-01-31T10:00"], "string"),
        (&["2024-01-31", "2024-02-30"], "string"),
    ];
    for (values, ty) in cases {
        let import =
            csv(format!("id,x\n{}", values.iter().map(|value| format!("1,\"{value}\"\n")).collect::<String>()));
        assert_eq!(types(&import).await, format!("id: long; x: {ty}"), "{values:?}");
        assert_eq!(inferred_rows(&import).await.len(), values.len());
    }
}

#[tokio::test]
async fn last_row_counts_as_much_as_the_first() {
    let import = csv(format!("a,b\n{}2.5,n/a\n", "1,1\n".repeat(50_000)));
    assert_eq!(types(&import).await, "a: double; b: string");
    assert_mentions(import.report().notes().concat(), &["column b is a string", "\"n/a\" on line 50002"]);
    assert_eq!(types(&import.null("n/a")).await, "a: double; b: long");
}

#[tokio::test]
async fn every_file_counts_and_keeps_its_own_style() {
    let second = Cursor::new("DAY;Amount;extra\n31.01.2024;2,5;x\n03.04.2024;1,200;y\n");
    let import = csv("day,amount\n01/31/2024,1\n03/04/2024,2\n").reader("de.csv", second);
    assert_eq!(types(&import).await, "day: date; amount: double; extra: string");
    let expected = ["2024-01-31|1.0|~", "2024-03-04|2.0|~", "2024-01-31|2.5|x", "2024-04-03|1.2|y"];
    assert_eq!(inferred_rows(&import).await, expected);
}

#[tokio::test]
async fn chosen_type_overrides_the_values_and_their_doubts() {
    let import = csv("id,Price,code\n1,2.50,03/04/2024\n");
    let chosen = import.clone().column_type("price", Type::decimal(9, 2).unwrap()).column_type("code", Type::String);
    assert_eq!(inferred_rows(&chosen).await, ["1|2.50|03/04/2024"]);
    let mistyped = import.column_type("code", Type::String).column_type("prize", Type::Long);
    assert_mentions(mistyped.infer_schema().await.unwrap_err(), &["\"prize\"", "\"Price\""]);
}

#[tokio::test]
async fn header_alone_makes_columns_and_an_empty_file_does_not() {
    assert_eq!(types(&csv("a,b\n")).await, "a: string; b: string");
    assert!(inferred_rows(&csv("a,b\n")).await.is_empty());
    assert_mentions(csv(" \n").infer_schema().await.unwrap_err(), &["in.csv", "empty"]);
    assert_mentions(jsonl("").infer_schema().await.unwrap_err(), &["empty"]);
}

#[tokio::test]
async fn one_column_stays_one_column() {
    assert_eq!(inferred_rows(&csv("name\nAnn\nBo\n")).await, ["Ann", "Bo"]);
    assert_eq!(inferred_rows(&csv("tags\na;b\nc\nd\n")).await, ["a;b", "c", "d"]);
    assert_eq!(inferred_rows(&csv("tags\nc\nd\na|b\n")).await, ["c", "d", "a|b"]);
}
