//! JSON Lines, and the other ways that people save JSON rows.

use crate::fixture::*;

#[tokio::test]
async fn lines_arrays_and_indented_objects_give_the_same_rows() {
    for text in [
        "{\"id\":1,\"s\":\"}\\\"é\"}\n{\"s\":null,\"id\":2}\n",
        "\u{feff}{\"ID\":1,\"s\":\"}\\\"\\u00e9\"}\r\r  \r{\"id\":\"2\"}",
        "[{\"id\":1.0,\"s\":\"}\\\"é\"},{\"id\":2},]",
        "{\n  \"id\": 1,\n  \"s\": \"}\\\"é\"\n}\n{\n  \"id\": 2e0\n}\n",
    ] {
        assert_eq!(rows(&file("stdin", text), "id: long; s: string").await, ["1|}\"é", "2|~"], "{text}");
    }
}

#[tokio::test]
async fn numbers_never_pass_through_a_float() {
    let import = jsonl(r#"{"a":9007199254740993,"b":12345678901234567890.12,"c":1.200}"#);
    assert_eq!(inferred_rows(&import).await, ["9007199254740993|12345678901234567890.12|1.2"]);
}

#[tokio::test]
async fn nested_types_are_inferred_from_every_row() {
    let import = jsonl(
        r#"{"n":"12","o":{"x":1},"l":[],"mixed":1,"none":null,"empty":{}}
           {"at":"2024-01-31T10:00:00Z","o":{"y":[true],"x":1.5},"l":[{"k":"a"},null],"mixed":{"a": 1}}"#,
    );
    assert_eq!(
        types(&import).await,
        "n: string; o: struct<x: double, y: list<boolean>>; l: list<struct<k: string>>; mixed: string; none: string; \
         empty: string; at: timestamptz"
    );
    assert!(inferred_rows(&import).await[1].contains(r#"|{"a": 1}|"#));
    assert_mentions(import.report().notes().concat(), &["column mixed", "line 2"]);
}

#[tokio::test]
async fn object_with_data_in_its_keys_stays_json() {
    let lines: String = (0..2000).map(|key| format!("{{\"m\":{{\"k{key}\":1}}}}\n")).collect();
    assert_eq!(types(&jsonl(lines)).await, "m: string");
}

#[tokio::test]
async fn malformed_json_names_the_line() {
    for (text, cause) in [
        ("{\"id\":1}\n{\"id\":2", "never closed"),
        ("\n[{\"id\":1},\n", "never closed"),
        ("{\"id\":1}\r\n{\"id\":\"2}\r\n{\"id\":3}", "not valid JSON"),
        ("{\"id\":1}\n{id:2}", "not valid JSON"),
        ("{\"id\":1}\n{\"id\":NaN}", ":NaN}"),
        ("{\"id\":1}\n2", "not a JSON object"),
        ("{\"id\":1}\n{\"id\":2,\"id\":3}", "twice"),
        ("{\"id\":1}\n{\"di\":2}", "--ignore-unknown-columns"),
    ] {
        assert_mentions(refusal(&jsonl(text), "id: int").await, &["in.jsonl", "line 2", cause]);
    }
}

#[tokio::test]
async fn key_in_another_case_is_the_same_column_unless_a_row_has_both() {
    assert_eq!(inferred_rows(&jsonl(r#"{"order_id":1} {"OrderId":2.5}"#)).await, ["1.0", "2.5"]);
    assert_eq!(inferred_rows(&jsonl(r#"{"a":1,"A":2} {"A":3}"#)).await, ["1|2", "~|3"]);
}

#[tokio::test]
async fn misleading_extension_is_seen_through_or_named() {
    assert_eq!(types(&csv("{\"a\":1}\n\u{1a}")).await, "a: long");
    assert_mentions(refusal(&jsonl("a,b\n1,2\n"), "a: int").await, &["--input-format csv"]);
}

#[tokio::test]
async fn file_without_rows_is_noted() {
    let import = jsonl("\n");
    assert!(rows(&import, "a: int").await.is_empty());
    assert_mentions(import.report().notes().concat(), &["in.jsonl", "no rows"]);
}
