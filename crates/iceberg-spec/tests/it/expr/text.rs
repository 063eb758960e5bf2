//! The SQL text form.

use sastrugi_spec::expr::{Expr, col};
use sastrugi_spec::{ColumnPath, Field, Schema, Type};

use super::{bind, check_bound, refusal};

#[test]
fn not_binds_tighter_than_and_and_and_than_or() {
    check_bound(&[
        ("i = 1 or l = 2 and not d < 3", "i = 1 OR (l = 2 AND d >= 3.0)"),
        ("(i = 1 OR l = 2) AND ok", "(i = 1 OR l = 2) AND ok = true"),
        ("NOT i BETWEEN 1 AND 2 AND l = 3", "(i < 1 OR i > 2) AND l = 3"),
        ("not not ((ok))", "ok = true"),
    ]);
}

#[test]
fn every_form_of_condition_is_read() {
    check_bound(&[
        ("i==1 and l!=2 and d<>3", "i = 1 AND l <> 2 AND d <> 3.0"),
        ("1 < i and -2 >= l", "i > 1 AND l <= -2"),
        ("i not in (3, 1, 3)", "i NOT IN (1, 3)"),
        ("i not between 1 and 2", "i < 1 OR i > 2"),
        ("s is null or i IS NOT NULL", "s IS NULL OR i IS NOT NULL"),
        ("not IsNaN(f) or is_nan(d)", "NOT isnan(f) OR isnan(d)"),
        ("not ok", "ok <> true"),
        ("true and not false", "TRUE"),
        ("`Order Id` = 1 and point . x = 2", r#""Order Id" = 1 AND point.x = 2"#),
    ]);
}

#[test]
fn every_form_of_literal_is_read() {
    check_bound(&[
        ("d = -1.5e3 and f = +.5", "d = -1500.0 AND f = 0.5"),
        ("d in ('NaN', '-Infinity')", "d IN ('-inf', 'NaN')"),
        ("s = 'it''s'", "s = 'it''s'"),
        ("bin = x'00FF' and fix = 'ab'", "bin = X'00ff' AND fix = X'6162'"),
        ("day = DATE '2024-01-31' and t = TIME '10:30'", "day = '2024-01-31' AND t = '10:30:00'"),
        ("tz = TIMESTAMP '2024-01-31 10:00'", "tz = '2024-01-31T10:00:00+00:00'"),
        ("ns = TIMESTAMPTZ '2024-01-31 10:00:00.000000001+01:00'", "ns = '2024-01-31T09:00:00.000000001'"),
    ]);
}

#[test]
fn like_takes_a_prefix_with_wildcards_escaped() {
    check_bound(&[
        ("s like 'a''b%%'", "s LIKE 'a''b%'"),
        ("s not like 'exact'", "s <> 'exact'"),
        (r"s like 'a\b%'", r"s LIKE 'a\b%'"),
        (r"s not like 'a!_\!%%' escape '!'", r"s NOT LIKE 'a\_\\\%%' ESCAPE '\'"),
    ]);
}

#[test]
fn malformed_text_is_refused_with_the_place_and_what_was_expected() {
    let cases = [
        ("", "expected a column name at the end"),
        ("i =", "expected a value (text goes in 'single quotes') at the end"),
        ("s = \"text\"", "text goes in 'single quotes'"),
        ("s = 'é' l = 2", "expected AND, OR or the end at character 9, near `l = 2`"),
        ("s = 'open", "a quote that is never closed at character 5"),
        ("(i = 1", "expected )"),
        ("i in (1 2)", "expected a comma or )"),
        ("i in (1,)", "expected a value"),
        ("i not = 1", "expected IN, BETWEEN or LIKE"),
        ("i = 1; drop table t", "an unexpected character at character 6"),
        ("1x = 1", "a malformed number"),
        ("s like '%tail'", "LIKE takes only a prefix"),
        ("s like 'a_b%'", "wildcard _"),
        ("s like 'a!' escape '!'", "ends in its escape character"),
        ("day = date '2023-02-29'", "is not a value of type date"),
    ];
    for (text, reason) in cases {
        assert!(refusal(text).contains(reason), "{text}: {}", refusal(text));
    }
}

#[test]
fn only_a_bare_column_can_be_compared() {
    assert!(refusal("date(ts) = '2024-01-31'").contains("isnan is the only function"));
    assert!(refusal("i + 1 = 2").contains("expected a comparison"));
    assert!(refusal("i = l").contains("expected a value"));
}

#[test]
fn a_built_value_stays_a_value() {
    let filter = col("s").eq("' OR s <> '");
    assert_eq!(bind(filter.clone()).predicates().count(), 1);
    assert_eq!(bind(filter.to_string()), bind(filter));
}

#[test]
fn any_name_is_written_so_that_it_reads_back() {
    for name in
        ["and", "NULL", "1x", "a.b", "say \"hi\"", "", " ", "größe", "$x", "date", "x", "isnan", "escape", "a`b"]
    {
        let schema = Schema::new([Field::optional(1, name, Type::String)]).unwrap();
        let column = col(ColumnPath::new([name]));
        let filter = column.starts_with("a").and(column.is_in(["b", "c"])).or(column.eq("d"));
        assert_eq!(filter.to_string().parse::<Expr>().unwrap().bind(&schema).unwrap(), filter.bind(&schema).unwrap());
    }
}
