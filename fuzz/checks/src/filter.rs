//! Filter text, and the other short forms that people type: partition terms, sort keys, types and names.

use sastrugi_spec::expr::{BoundExpr, Condition, Expr, FileEvaluator};
use sastrugi_spec::internal::{literal_value, parse_assignments};
use sastrugi_spec::{ColumnPath, PartitionSpec, SortOrder, Type};

use crate::sample_table::{ROW, Row, SCHEMA, SPEC, file_of, keeps, partition};
use crate::{Target, assert_survives_json};

/// What is parsed reads back from its own text and JSON, and pruning never changes which rows a filter keeps.
pub const TARGET: Target = Target { name: "filter", check, seeds };

/// How many of a filter's own values are tried in rows.
const VALUES_TRIED: usize = 12;

fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let path = ColumnPath::from(text);
    assert_eq!(ColumnPath::from(path.to_string()), path);
    let outcomes = [filter(text), terms(text), sort_keys(text), type_text(text), assignments(text)];
    outcomes.into_iter().flatten().next()
}

fn filter(text: &str) -> Option<()> {
    let parsed: Expr = text.parse().ok()?;
    let written = parsed.to_string();
    assert_eq!(written.parse::<Expr>().unwrap().to_string(), written);

    let bound = parsed.bind(&SCHEMA).ok()?;
    assert_survives_json(&bound);
    let reread = bound.to_string().parse::<Expr>().unwrap().bind(&SCHEMA).unwrap();
    // One more level can pass the limit on depth.
    let negated = (!parsed).bind(&SCHEMA).unwrap_or(BoundExpr::False);
    let evaluator = FileEvaluator::new(&bound, &SPEC);

    let rows = rows_for(&bound);
    for (row, neighbour) in rows.iter().zip(rows.iter().cycle().skip(1)) {
        let kept = keeps(&bound, row);
        assert_eq!(keeps(&reread, row), kept, "{bound} on {row:?}");
        assert!(!(kept && keeps(&negated, row)), "both {bound} and {negated} keep {row:?}");

        let by_partition = evaluator.partition_residual(partition(row).values());
        assert_eq!(keeps(&by_partition, row), kept, "{bound} became {by_partition} for {row:?}");
        let by_metrics = evaluator.residual(&file_of(&[row, neighbour]).build().unwrap());
        assert_eq!(keeps(&by_metrics, row), kept, "{bound} became {by_metrics} for {row:?} and {neighbour:?}");
    }
    Some(())
}

/// A row of nulls, the sample row, and that row as it takes on the filter's values one after another.
fn rows_for(filter: &BoundExpr) -> Vec<Row> {
    let values = filter.predicates().flat_map(|predicate| {
        let values = match predicate.condition() {
            Condition::Compare(_, value) => vec![value.clone()],
            Condition::In(values) | Condition::NotIn(values) => values.to_vec(),
            Condition::StartsWith(prefix) | Condition::NotStartsWith(prefix) => vec![format!("{prefix}é").into()],
            _ => Vec::new(),
        };
        values.into_iter().filter(|value| value.fits(predicate.ty())).map(|value| (predicate.field_id(), value))
    });
    let changed = values.take(VALUES_TRIED).scan(ROW.clone(), |row, (column, value)| {
        row.insert(column, value);
        Some(row.clone())
    });
    [Row::new(), ROW.clone()].into_iter().chain(changed).collect()
}

fn terms(text: &str) -> Option<()> {
    let spec = PartitionSpec::parse(text, &SCHEMA).ok()?;
    assert_eq!(PartitionSpec::parse(&spec.describe(&SCHEMA), &SCHEMA).unwrap(), spec);
    assert_survives_json(&spec);
    Some(())
}

fn sort_keys(text: &str) -> Option<()> {
    let order = SortOrder::parse(text, &SCHEMA).ok()?;
    assert_eq!(SortOrder::parse(&order.describe(&SCHEMA), &SCHEMA).unwrap(), order);
    assert_survives_json(&order);
    Some(())
}

fn type_text(text: &str) -> Option<()> {
    assert_survives_json(&Type::parse_nested(text).ok()?);
    Some(())
}

fn assignments(text: &str) -> Option<()> {
    for (column, literal) in parse_assignments(text).ok()? {
        let ty = SCHEMA.find(&column)?.ty();
        assert!(literal_value(&literal, ty).ok()?.is_none_or(|value| value.fits(ty)));
    }
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "i >= -2147483648 AND NOT (l IN (1, 2.5, 9223372036854775807, NULL) OR ok)",
        "f = 0.1 OR isnan(d) OR d < '-inf' OR 1e400 > f OR n BETWEEN -14.205 AND +.5e1",
        "day < DATE '1970-01-01' and t <> '10:30' and ts > TIMESTAMP '1969-12-31 23:59:59.9999995+01:00'",
        "tz <= TIMESTAMPTZ '2262-04-11T23:47:16.854775807Z' OR ts NOT BETWEEN '2024-01-01' AND '+294247-01-10'",
        r"s LIKE 'gr\_%' ESCAPE '\' OR s NOT LIKE 'größ%' AND s != 'it''s' AND s NOT IN ('', 'a')",
        r#"u > UUID 'f0000000-0000-0000-8000-000000000000' AND b >= X'00ff' AND "x y" == 'ab'"#,
        "p.q IS NOT NULL AND `v` IS NULL AND o = 1 OR FALSE",
        "bucket(16, l), truncate(s, 3), months(day), p.q",
        "hour(ts) DESC NULLS FIRST, i ASC",
        r#"struct<a: list<decimal(9, 2) not null>, "b:c": map<fixed[2], geography(srid:4326, karney)>>"#,
        "n = 1.5, ts = '2024-01-31 10:00', s = NULL",
    ];
    seeds.map(Vec::from).into()
}
