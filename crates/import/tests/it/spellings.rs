//! Numbers and dates as people write them.

use sastrugi_import::{DateOrder, DecimalMark, Import};

use crate::fixture::*;

fn column(values: &[&str]) -> Import {
    csv(format!("id,x\n{}", values.iter().map(|value| format!("1,\"{value}\"\n")).collect::<String>()))
}

async fn values(import: &Import, ty: &str) -> Vec<String> {
    rows(import, &format!("id: int; x: {ty}")).await.iter().map(|row| row[2..].to_owned()).collect()
}

#[tokio::test]
async fn each_unambiguous_number_is_read() {
    let spellings = [
        "-1234.5",
        "-1234,5",
        "-1,234.5",
        "-1.234,50",
        "-1 234,5",
        "-1\u{a0}234.5",
        "-1'234.5",
        "−1234.5",
        "(1,234.50)",
        "1234.5-",
        "-1.2345E+03",
        "-1,2345e3",
        "－１２３４．５",
        " -01234.500 ",
        "-$1,234.50",
        " $ (1,234.50)",
        "-1.234,50\u{a0}€",
    ];
    for text in spellings {
        assert_eq!(values(&column(&[text]), "decimal(9,2)").await, ["-1234.50"], "{text}");
        assert_eq!(values(&column(&[text]), "double").await, ["-1234.5"], "{text}");
    }
    for text in ["1200000", "+1200000", "1,200,000", "1.200.000", "12,00,000", "1.2e6", "1200000.0"] {
        assert_eq!(values(&column(&[text]), "int").await, ["1200000"], "{text}");
    }
}

#[tokio::test]
async fn each_unambiguous_date_is_read_and_inferred() {
    let spellings = [
        "2024-01-31",
        "2024/1/31",
        "2024.01.31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31-01-2024",
        "31 Jan 2024",
        "31-JAN-2024",
        "January 31, 2024",
        "Jan. 31st 2024",
        "Wed, 31 Jan 2024",
        "2024年1月31日",
        "31JAN2024",
        "31st of January 2024",
        "31. Januar 2024",
        "31 janv. 2024",
        "31 de enero de 2024",
    ];
    for text in spellings {
        assert_eq!(inferred_rows(&column(&[text])).await, ["1|2024-01-31"], "{text}");
    }
    assert_eq!(values(&column(&["20240131", "2024-01-31 00:00:00"]), "date").await, ["2024-01-31"; 2]);
}

#[tokio::test]
async fn each_unambiguous_timestamp_is_read() {
    let spellings = [
        "2024-01-31T21:05:00Z",
        "2024-01-31 21:05",
        "20240131T210500Z",
        "2024-01-31T22:05:00+01:00[Europe/Paris]",
        "1/31/2024 9:05 PM",
        "1/31/2024, 9:05:00\u{202f}pm",
        "31.01.2024 21:05:00,000",
        "2024-01-31 22:05:00 +0100",
        "2024-01-31T15:35:00-05:30",
        "Wed, 31 Jan 2024 21:05:00 GMT",
        "January 31, 2024 at 9:05 pm UTC",
    ];
    for text in spellings {
        assert_eq!(values(&column(&[text]), "timestamptz").await, ["2024-01-31T21:05:00+00:00"], "{text}");
    }
    assert_eq!(
        values(&column(&["12:00 AM", "12:30 pm", "7:05:01.5"]), "time").await,
        ["00:00:00", "12:30:00", "07:05:01.500"]
    );
}

#[tokio::test]
async fn ambiguous_date_names_the_option_that_settles_it() {
    let import = column(&["03/04/2024"]);
    let parts = ["in.csv", "column x", "line 2", "03/04/2024", "--date-order"];
    assert_mentions(refusal(&import, "id: int; x: date").await, &parts);
    assert_mentions(import.infer_schema().await.unwrap_err(), &parts);
    assert_eq!(values(&import.clone().date_order(DateOrder::DayFirst), "date").await, ["2024-04-03"]);
    assert_eq!(values(&import.date_order(DateOrder::MonthFirst), "date").await, ["2024-03-04"]);
}

#[tokio::test]
async fn ambiguous_number_names_the_option_that_settles_it() {
    let import = column(&["1,200", "7"]);
    let parts = ["in.csv", "column x", "line 2", "1,200", "--decimal-mark"];
    assert_mentions(refusal(&import, "id: int; x: long").await, &parts);
    assert_mentions(import.infer_schema().await.unwrap_err(), &parts);
    assert_eq!(inferred_rows(&import.clone().decimal_mark(DecimalMark::Point)).await, ["1|1200", "1|7"]);
    assert_eq!(inferred_rows(&import.decimal_mark(DecimalMark::Comma)).await, ["1|1.2", "1|7.0"]);
}

#[tokio::test]
async fn any_row_of_the_column_settles_an_ambiguous_value() {
    let mut dates = vec!["03/04/2024"; 20_000];
    dates.push("01/31/2024");
    assert_eq!(values(&column(&dates), "date").await[0], "2024-03-04");
    assert_eq!(inferred_rows(&column(&["31/01/2024", "03/04/2024"])).await[1], "1|2024-04-03");
    assert_eq!(inferred_rows(&column(&["1,200", "2,5"])).await[0], "1|1.2");
    assert_eq!(inferred_rows(&column(&["1,200", "3,000,000"])).await[0], "1|1200");
}

#[tokio::test]
async fn later_fault_is_not_reported_as_an_earlier_doubt() {
    let import = column(&["03/04/2024", "31/01/2024", "soon"]);
    assert_mentions(refusal(&import, "id: int; x: date").await, &["line 4", "soon"]);
}

#[tokio::test]
async fn column_in_two_styles_settles_nothing() {
    let import = column(&["31/01/2024", "03/04/2024", "01/31/2024"]);
    assert_mentions(refusal(&import, "id: int; x: date").await, &["line 3", "line 2", "line 4", "--date-order"]);
    assert_mentions(refusal(&column(&["1.200", "2,5"]), "id: int; x: double").await, &["1.200", "--decimal-mark"]);
}

#[tokio::test]
async fn point_before_three_digits_is_doubted_only_in_a_file_that_gives_reason() {
    let columns = "a: double; b: double";
    assert_eq!(rows(&csv("a,b\n1.200,2\n"), columns).await, ["1.2|2.0"]);
    assert_eq!(rows(&csv("a;b\n1.200;2.5\n"), columns).await, ["1.2|2.5"]);
    assert_eq!(rows(&csv("a;b\n1,200;2,5\n"), columns).await, ["1.2|2.5"]);
    assert_eq!(rows(&csv("a;b\n1.200;1\n2,5;1\n"), columns).await, ["1200.0|1.0", "2.5|1.0"]);
    for text in ["a;b\n1.200;2\n", "a\tb\n1.200\t2,5\n"] {
        assert_mentions(refusal(&csv(text), columns).await, &["1.200", "--decimal-mark"]);
    }
}

#[tokio::test]
async fn year_of_two_digits_needs_the_date_order() {
    let import = column(&["13/04/05"]);
    assert_mentions(refusal(&import, "id: int; x: date").await, &["two digits", "--date-order"]);
    assert_mentions(import.infer_schema().await.unwrap_err(), &["two digits"]);
    assert_eq!(values(&import.clone().date_order(DateOrder::DayFirst), "date").await, ["2005-04-13"]);
    assert_eq!(values(&import.date_order(DateOrder::YearFirst), "date").await, ["2013-04-05"]);
}

#[tokio::test]
async fn value_against_the_option_given_is_refused() {
    let import = column(&["01/31/2024"]).date_order(DateOrder::DayFirst);
    assert_mentions(refusal(&import, "id: int; x: date").await, &["01/31/2024"]);
    assert_mentions(refusal(&column(&["2.5"]).decimal_mark(DecimalMark::Comma), "id: int; x: double").await, &["2.5"]);
}

#[tokio::test]
async fn value_that_would_change_is_refused_with_its_place() {
    for (ty, text) in [
        ("int", "2147483648"),
        ("long", "1.5"),
        ("long", "NaN"),
        ("decimal(5,2)", "1.005"),
        ("decimal(5,2)", "1000"),
        ("float", "1e39"),
        ("double", "1e999"),
        ("double", "1e-999"),
        ("double", "12 kg"),
        ("double", "5%"),
        ("double", "1$5"),
        ("date", "1 jui 2024"),
        ("timestamptz", "2024-01-31T10:00[Europe/Paris]"),
        ("double", "1,23,4"),
        ("double", "--1"),
        ("boolean", "2"),
        ("date", "2023-02-29"),
        ("date", "45322"),
        ("date", "2024-01-31 10:00"),
        ("time", "24:00"),
        ("time", "12:30.5"),
        ("timestamp", "2024-01-31 10:00:00.0000001"),
        ("timestamp", "2024-01-31 10:00+01:00"),
        ("timestamptz", "2024-01-31 10:00 CST"),
        ("timestamp_ns", "2300-01-01"),
        ("uuid", "1234"),
        ("fixed[2]", "00ff00"),
        ("binary", "xyz"),
        ("geometry", "POINT (1 2) (3 4)"),
        ("unknown", "1"),
    ] {
        assert_mentions(
            refusal(&column(&[text]), &format!("id: int; x: {ty}")).await,
            &["in.csv: column x: line 2", text],
        );
    }
}

#[tokio::test]
async fn months_have_names_in_several_languages() {
    let dates = ["1. März 2024", "1er août 2024", "1 mei 2024", "1 juil. 2024", "1-DIC-2024", "1 out 2024"];
    let months = ["03", "08", "05", "07", "12", "10"];
    assert_eq!(values(&column(&dates), "date").await, months.map(|month| format!("2024-{month}-01")));
}

#[tokio::test]
async fn whole_hour_needs_no_minutes() {
    assert_eq!(inferred_rows(&column(&["9 pm", "12AM"])).await, ["1|21:00:00", "1|00:00:00"]);
    assert_eq!(inferred_rows(&column(&["1/31/2024 9 PM"])).await, ["1|2024-01-31T21:00:00"]);
    assert_eq!(inferred_rows(&column(&["9 m"])).await, ["1|9 m"]);
}

#[tokio::test]
async fn point_before_three_digits_is_doubted_in_a_column_that_cannot_hold_them() {
    let import = column(&["1.000", "2.000"]);
    for ty in ["long", "decimal(9,2)"] {
        assert_mentions(refusal(&import, &format!("id: int; x: {ty}")).await, &["1.000", "--decimal-mark"]);
    }
    assert_eq!(values(&import.decimal_mark(DecimalMark::Comma), "long").await, ["1000", "2000"]);
    assert_eq!(values(&column(&["1.000", "0.500"]), "decimal(9,2)").await, ["1.00", "0.50"]);
}

#[tokio::test]
async fn currency_sign_is_left_out_only_if_the_column_has_one_kind() {
    let import = column(&["$5", "7", "$1,200.50"]);
    assert_eq!(inferred_rows(&import).await, ["1|5.0", "1|7.0", "1|1200.5"]);
    assert_mentions(import.report().notes().concat(), &["sign $", "column x"]);

    let mixed = column(&["$5", "5 €"]);
    assert_eq!(inferred_rows(&mixed).await, ["1|$5", "1|5 €"]);
    assert_mentions(refusal(&mixed, "id: int; x: long").await, &["line 3", "another currency", "line 2"]);
}

#[tokio::test]
async fn dotted_date_with_a_short_year_does_not_become_text() {
    let import = column(&["31.01.24"]);
    assert_mentions(import.infer_schema().await.unwrap_err(), &["--date-order"]);
    assert_eq!(inferred_rows(&import.date_order(DateOrder::DayFirst)).await, ["1|2024-01-31"]);
}
