//! Clauses that DataFusion parses and then ignores or gets wrong. Each is given another spelling, or refused.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, SelectItem, SetExpr, SetOperator, SetQuantifier, TableFactor,
};

use super::merged_keys::bare_key_in_where;
use crate::error::{Result, invalid, refuse};

pub(super) fn query(query: &mut ast::Query) -> Result<()> {
    refuse(&[(
        "SETTINGS, FORMAT or FOR after a query",
        query.settings.is_some() || query.format_clause.is_some() || query.for_clause.is_some(),
    )])?;
    if let Some(fetch) = query.fetch.take() {
        let limits = query.limit_clause.get_or_insert(ast::LimitClause::LimitOffset {
            limit: None,
            offset: None,
            limit_by: Vec::new(),
        });
        match limits {
            ast::LimitClause::LimitOffset { limit: limit @ None, .. } if !fetch.with_ties && !fetch.percent => {
                *limit = fetch.quantity.or(Some(Expr::value(ast::Value::Number("1".to_owned(), false))));
            }
            _ => refuse(&[("FETCH with PERCENT, WITH TIES or LIMIT", true)])?,
        }
    }
    let mut pending = vec![&mut *query.body];
    while let Some(body) = pending.pop() {
        match body {
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let counts_copies = *op != SetOperator::Union && *set_quantifier == SetQuantifier::All;
                refuse(&[("EXCEPT ALL or INTERSECT ALL", counts_copies)])?;
                pending.extend([&mut **left, &mut **right]);
            }
            SetExpr::Values(values) => keep_doubles(values),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn to_type(value: Expr, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(value), data_type, array: false, format: None }
}

/// In a column of `VALUES` that has a double, numbers with a fraction become doubles too, and not the other way round.
fn keep_doubles(values: &mut ast::Values) {
    fn unsigned(value: &Expr) -> &Expr {
        if let Expr::UnaryOp { expr, .. } = value { expr } else { value }
    }
    let is_double = |value: &Expr| {
        use ast::DataType::{Double, DoublePrecision, Float, Float4, Float8, Real};
        matches!(
            unsigned(value),
            Expr::Cast { data_type: Double(_) | DoublePrecision | Float(_) | Float4 | Float8 | Real, .. }
        )
    };
    let cells = values.rows.iter().flat_map(|row| row.content.iter().enumerate());
    let doubles: HashSet<usize> = cells.filter(|(_, value)| is_double(value)).map(|(column, _)| column).collect();
    for (column, value) in values.rows.iter_mut().flat_map(|row| row.content.iter_mut().enumerate()) {
        if doubles.contains(&column)
            && matches!(unsigned(value), Expr::Value(it) if matches!(&it.value, ast::Value::Number(digits, _) if digits.contains('.')))
        {
            *value = to_type(value.clone(), ast::DataType::DoublePrecision);
        }
    }
}

pub(super) fn select(select: &mut ast::Select) -> Result<()> {
    let has_pattern = |item: &SelectItem| matches!(item, SelectItem::Wildcard(it) | SelectItem::QualifiedWildcard(_, it) if it.opt_ilike.is_some());
    refuse(&[
        ("PREWHERE", select.prewhere.is_some()),
        ("CONNECT BY", !select.connect_by.is_empty()),
        ("ILIKE after *", select.projection.iter().any(has_pattern)),
        ("EXCLUDE after a list of columns", select.exclude.is_some()),
        ("SELECT INTO (use CREATE TABLE AS)", select.into.is_some()),
    ])?;
    if let Some(key) = bare_key_in_where(select) {
        return invalid(format_args!("in WHERE, the key {key} of USING needs its table's name"));
    }
    if let ast::GroupByExpr::Expressions(keys, modifiers) = &mut select.group_by
        && let [modifier @ (ast::GroupByWithModifier::Rollup | ast::GroupByWithModifier::Cube)] = modifiers.as_slice()
    {
        let sets = keys.drain(..).map(|key| vec![key]).collect();
        keys.push(if *modifier == ast::GroupByWithModifier::Cube { Expr::Cube(sets) } else { Expr::Rollup(sets) });
        modifiers.clear();
    }
    let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    refuse(&[("this form of GROUP BY", !modifiers.is_empty())])?;

    // DataFusion wants a name of its own for each column.
    let mut seen = HashSet::new();
    for (place, item) in select.projection.iter_mut().enumerate() {
        if let SelectItem::UnnamedExpr(expr) = item
            && !seen.insert(expr.to_string())
        {
            let alias = Ident::with_quote('"', format!("{}_{}", expr.to_string().replace('"', ""), place + 1));
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
    Ok(())
}

pub(super) fn table(factor: &TableFactor) -> Result<()> {
    match factor {
        TableFactor::Table { sample, partitions, with_ordinality, json_path, .. } => refuse(&[
            ("TABLESAMPLE", sample.is_some()),
            ("PARTITION or a path after a table", !partitions.is_empty() || json_path.is_some()),
            ("WITH ORDINALITY", *with_ordinality),
        ]),
        TableFactor::Derived { sample, .. } => refuse(&[("TABLESAMPLE", sample.is_some())]),
        _ => Ok(()),
    }
}
