//! Filters that are very long or very deep.

use sastrugi_spec::expr::{BoundExpr, Expr, FileEvaluator, col};
use sastrugi_spec::limits::MAX_FILTER_DEPTH;
use sastrugi_spec::{PartitionSpec, Value};
use serde_json::json;

use super::{bind, refusal, schema};

const MANY: i64 = 100_000;

fn keeps(filter: &BoundExpr, value: i64) -> bool {
    filter.evaluate(&mut |predicate| predicate.matches(Some(&value.into())))
}

fn through_json(filter: &BoundExpr) -> BoundExpr {
    serde_json::from_str(&serde_json::to_string(filter).unwrap()).unwrap()
}

#[test]
fn a_long_list_and_a_long_chain_of_equalities_are_one_predicate() {
    let keys = || (0..MANY).map(|key| key * 2);
    let list = bind(col("l").is_in(keys()).to_string());
    assert!(list.predicates().count() == 1 && keeps(&list, 199_998) && !keeps(&list, 199_997));
    assert!(bind(Expr::any(keys().map(|key| col("l").eq(key))).to_string()) == list);
    assert!(bind(keys().fold(Expr::from(false), |chain, key| col("l").eq(key).or(chain))) == list);

    let evaluator = FileEvaluator::new(&list, &PartitionSpec::parse("truncate(4, l)", &schema()).unwrap());
    assert!(evaluator.partition_residual(&[Some(Value::Long(199_996))]) == list);
    assert!(evaluator.partition_residual(&[Some(Value::Long(200_000))]) == BoundExpr::False);
}

#[test]
fn a_long_chain_of_ranges_is_flat() {
    let ranges = bind(Expr::any((0..MANY / 2).map(|key| col("l").between(key * 4, key * 4 + 1))));
    assert!(keeps(&ranges, 199_997) && !keeps(&ranges, 199_998));
    let evaluator = FileEvaluator::new(&ranges, &PartitionSpec::parse("l", &schema()).unwrap());
    assert!(evaluator.partition_residual(&[Some(Value::Long(199_997))]) == BoundExpr::True);
}

/// `AND` and `OR` in turn, so that no level folds into the next.
fn of_depth(depth: usize) -> Expr {
    (0..depth as i64).fold(col("l").gt(0), |inner, level| match level % 2 {
        0 => col("l").lt(level + 9).and(inner),
        _ => col("l").lt(-level).or(inner),
    })
}

#[test]
fn a_filter_at_the_limit_of_depth_survives_text_and_json() {
    let deepest = bind(of_depth(MAX_FILTER_DEPTH));
    assert!(keeps(&deepest, 1) && !keeps(&deepest, 0));
    assert!(bind(deepest.to_string()) == deepest && through_json(&deepest) == deepest);
    let projected =
        deepest.project_inclusive(&PartitionSpec::parse("truncate(3, l), truncate(5, l)", &schema()).unwrap());
    assert!(through_json(&projected) == projected);
}

#[test]
fn nesting_past_the_limit_is_refused_without_overflowing_the_stack() {
    let many = MANY as usize;
    let messages = [
        refusal(of_depth(MAX_FILTER_DEPTH + 1)),
        refusal(of_depth(many)),
        refusal(format!("{}ok{}", "(".repeat(many), ")".repeat(many))),
        refusal("not (ok and ".repeat(many)),
        // Three levels for each pair of parentheses.
        format!("{}ok{}", "ok or ok and not (".repeat(50), ")".repeat(50)).parse::<Expr>().unwrap_err().to_string(),
        serde_json::from_value::<BoundExpr>(json!(vec![json!({"and": 1}); many])).unwrap_err().to_string(),
    ];
    messages.iter().for_each(|message| assert!(message.contains("deeper than the limit of 128"), "{message}"));
    assert_eq!(bind(format!("{}ok", "not ".repeat(many))), bind("ok"));
}

#[test]
fn a_serialised_filter_must_have_as_many_terms_as_it_says() {
    for terms in [json!([]), json!([{"or": u64::MAX}, "true"]), json!(["true", "false"])] {
        assert!(serde_json::from_value::<BoundExpr>(terms).is_err());
    }
}
