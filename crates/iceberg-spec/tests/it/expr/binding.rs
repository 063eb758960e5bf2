//! What a filter becomes when it meets a schema.

use sastrugi_spec::Value;
use sastrugi_spec::expr::{Expr, col};

use super::{bind, check_bound, refusal};

#[test]
fn a_literal_out_of_range_compares_as_the_number_that_it_is() {
    check_bound(&[
        ("i < 1099511627776", "i IS NOT NULL"),
        ("i >= 2147483648 or i = 4294967297 or i < -2147483649", "FALSE"),
        ("not i = 4294967297", "i IS NOT NULL"),
        ("i in (1, 4294967298)", "i = 1"),
        ("l > -1e99999999999", "l IS NOT NULL"),
        ("l < 'inf' and m < 100", "l IS NOT NULL AND m IS NOT NULL"),
        ("f < 1e39", "f <= 3.4028235e38"),
        ("d > -1e999", "d > '-inf'"),
        ("ns < '9999-12-31'", "ns IS NOT NULL"),
    ]);
}

#[test]
fn a_literal_between_two_values_is_not_rounded() {
    check_bound(&[
        ("i < 1.5 and l >= -1.5", "i <= 1 AND l > -2"),
        ("i = 1.5 or m = 0.001", "FALSE"),
        ("i = 1.0 and m = 1e1", "i = 1 AND m = 10.00"),
        ("i > 1e-99999999999", "i > 0"),
        ("l = 9007199254740993", "l = 9007199254740993"),
        ("day >= '2024-01-31 00:00:01'", "day > '2024-01-31'"),
        ("ts < '1969-12-31 23:59:59.9999995'", "ts <= '1969-12-31T23:59:59.999999'"),
    ]);
}

#[test]
fn a_built_value_takes_the_type_of_its_column() {
    let cases = [
        (col("l").eq(7u8), "l = 7"),
        (col("l").lt(u64::MAX), "l IS NOT NULL"),
        (col("l").eq(2f64.powi(60)), "l = 1152921504606846976"),
        (col("m").eq(0.1), "m = 0.10"),
        (col("f").eq(0.1), "f = 0.1"),
        (col("f").gt(f64::MAX), "f > 3.4028235e38"),
        (col("i").gt(f64::NAN), "FALSE"),
        (col("ts").eq(Value::Date(1)), "ts = '1970-01-02T00:00:00'"),
        (col("day").lt(Value::TimestampNs(-1)), "day <= '1969-12-31'"),
    ];
    for (built, text) in cases {
        assert_eq!(bind(built).to_string(), text);
    }
}

#[test]
fn null_is_neither_equal_nor_unequal() {
    check_bound(&[
        ("i = null or i <> null or not i = null", "FALSE"),
        ("i in (1, null)", "i = 1"),
        ("i not in (1, null) or not i in (1, null)", "FALSE"),
        ("i not between null and 5", "i > 5"),
        ("not (i = null and l = 1)", "l <> 1"),
        ("none = 1 or not none = 1", "FALSE"),
    ]);
    assert!(!bind("i <> 5 or not i = 5 or i not in (5, 6)").evaluate(&mut |predicate| predicate.matches(None)));
    assert_eq!(bind(col("i").not_eq(None::<i32>)).to_string(), "FALSE");
}

#[test]
fn a_required_field_is_never_null_unless_a_struct_around_it_is() {
    check_bound(&[("key is null", "FALSE"), ("key is not null", "TRUE"), ("point.x is null", "point.x IS NULL")]);
}

#[test]
fn empty_lists_and_chains_have_their_usual_meaning() {
    check_bound(&[("i in ()", "FALSE"), ("i not in ()", "i IS NOT NULL")]);
    assert_eq!([Expr::all([]), Expr::any([])].map(|filter| bind(filter).to_string()), ["TRUE", "FALSE"]);
}

#[test]
fn equalities_on_one_column_become_one_list() {
    check_bound(&[
        ("i = 2 or l = 1 or i in (3, 1) or i > 9", "i IN (1, 2, 3) OR l = 1 OR i > 9"),
        ("not (i = 2 or i = 1)", "i NOT IN (1, 2)"),
        ("i = 1 or i = 1", "i = 1"),
        ("i = 1 and i = 2", "i = 1 AND i = 2"),
        ("i <> 1 or i <> 2", "i <> 1 OR i <> 2"),
    ]);
}

#[test]
fn what_does_not_suit_a_column_is_refused_by_name() {
    let cases = [
        ("s = 1", "put it in 'single quotes'"),
        ("day = 20240131", "write it as '2024-01-31'"),
        ("ts > 'yesterday'", "write it as '2024-01-31 10:30:00'"),
        ("i = 'one'", "'one' is of the wrong type"),
        ("i = true", "true is of the wrong type"),
        ("ok = 1", "1 is of the wrong type"),
        ("u in ('not a uuid')", "is of the wrong type"),
        ("t = date '2024-01-31'", "is of the wrong type"),
        ("i like '1%'", "LIKE does not apply to int"),
        ("isnan(i)", "isnan does not apply to int"),
        ("v = 1", "a comparison does not apply to variant"),
        ("tags in ('a')", "IN does not apply to list<string>"),
        ("tags.element = 'a'", "cannot reach inside a list"),
        ("true or point.y = 1", "did you mean \"point"),
    ];
    for (text, reason) in cases {
        assert!(refusal(text).contains(reason), "{text}: {}", refusal(text));
    }
    assert_eq!(col("point.x").eq("a").bind(&super::schema()).unwrap_err().field(), Some("point.x"));
}
