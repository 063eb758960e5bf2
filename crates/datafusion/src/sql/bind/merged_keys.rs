//! The keys of `USING` and `NATURAL` joins.
//!
//! DataFusion takes a bare key from the left table, and for `*` from the table whose name sorts first, though an outer
//! join may have made that one null. So such a join is followed by a projection that adds the right key, where
//! DataFusion will find it first.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::{Column, JoinConstraint, JoinType, TableReference};
use datafusion::error::Result;
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::utils::expand_wildcard;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, TableFactor, TableWithJoins, Visit, Visitor};

/// Starts the name of the table that merged keys belong to, and sorts before other names.
const MERGED: char = '#';

/// Puts each such join, with all before it, in two pairs of parentheses, by which [`MergedKeys`] knows it.
pub(super) fn mark_joins(from: &mut TableWithJoins) {
    let nested = |inner| TableFactor::NestedJoin { table_with_joins: Box::new(inner), alias: None };
    for join in std::mem::take(&mut from.joins) {
        let merges = matches!(constraint(&join), Some(ast::JoinConstraint::Using(_) | ast::JoinConstraint::Natural));
        from.joins.push(join);
        if merges {
            let placeholder = TableFactor::TableFunction { expr: ast::Expr::value(ast::Value::Null), alias: None };
            let relation = std::mem::replace(&mut from.relation, placeholder);
            let relation = nested(TableWithJoins { relation, joins: std::mem::take(&mut from.joins) });
            from.relation = nested(TableWithJoins { relation, joins: Vec::new() });
        }
    }
}

/// Of a join that returns the columns of both sides.
fn constraint(join: &ast::Join) -> Option<&ast::JoinConstraint> {
    use ast::JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    match &join.join_operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) => Some(on),
        _ => None,
    }
}

/// A bare key of `USING` in `WHERE`. DataFusion finds it ambiguous, and in a subquery takes the outer query's column.
pub(super) fn bare_key_in_where(select: &ast::Select) -> Option<String> {
    let lists = select.from.iter().flat_map(|from| &from.joins).filter_map(|join| match constraint(join)? {
        ast::JoinConstraint::Using(keys) => Some(keys),
        _ => None,
    });
    let keys: Vec<_> = lists.flatten().flat_map(super::identifiers).map(|key| key.value).collect();
    let condition = select.selection.as_ref().filter(|_| !keys.is_empty())?;
    condition.visit(&mut BareKeys { keys, depth: 0 }).break_value()
}

struct BareKeys {
    keys: Vec<String>,
    /// In subqueries, which have columns of their own.
    depth: usize,
}

impl Visitor for BareKeys {
    type Break = String;

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<String> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<String> {
        match expr {
            ast::Expr::Identifier(name) if self.depth == 0 && self.keys.contains(&name.value) => {
                ControlFlow::Break(name.value.clone())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

/// Plans the joins that have been marked, and counts them.
#[derive(Debug, Default)]
pub(super) struct MergedKeys(AtomicUsize);

impl RelationPlanner for MergedKeys {
    fn plan_relation(&self, factor: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        let (inner, alias) = match factor {
            TableFactor::NestedJoin { table_with_joins: inner, alias } if inner.joins.is_empty() => {
                (inner.relation, alias)
            }
            other => return Ok(RelationPlanning::Original(Box::new(other))),
        };
        let plan = match context.plan(inner)? {
            // Under an alias no table's name is left to tell the keys apart.
            plan if alias.is_some() => {
                let columns = expand_wildcard(plan.schema(), &plan, None)?;
                LogicalPlanBuilder::from(plan).project(columns)?.build()?
            }
            LogicalPlan::Join(join) if needs_merged_keys(&join) => {
                let table = format!("{MERGED}{}", self.0.fetch_add(1, Ordering::Relaxed) + 1);
                with_merged_keys(join, &TableReference::bare(table))?
            }
            other => other,
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

fn needs_merged_keys(join: &Join) -> bool {
    let is_chosen_rightly = |(left, right): &(Expr, Expr)| match (left.try_as_col(), right.try_as_col()) {
        (Some(left), Some(right)) => left < right && join.schema.columns_with_unqualified_name(&left.name).len() == 2,
        _ => true,
    };
    let keeps_left = matches!(join.join_type, JoinType::Inner | JoinType::Left);
    join.join_constraint == JoinConstraint::Using
        && !is_key_list(join)
        && !(keeps_left && join.on.iter().all(is_chosen_rightly))
}

fn with_merged_keys(join: Join, table: &TableReference) -> Result<LogicalPlan> {
    let is_merged = |column: &Column| column.relation.as_ref().is_some_and(|it| it.table().starts_with(MERGED));
    let (mut columns, mut same) = (Vec::new(), Vec::new());
    for column in join.schema.columns() {
        let named = |(left, _): &&(Expr, Expr)| left.try_as_col().is_some_and(|left| left.name == column.name);
        let Some((left, right)) = join.on.iter().find(named) else {
            columns.push(Expr::Column(column));
            continue;
        };
        let merged = (left.try_as_col() == Some(&column)).then(|| {
            let key = match join.join_type {
                JoinType::Full => coalesce(vec![left.clone(), right.clone()]),
                JoinType::Right => right.clone(),
                _ => left.clone(),
            };
            key.alias_qualified(Some(table.clone()), &column.name)
        });
        let key = Expr::Column(Column::new(Some(table.clone()), &column.name));
        let own = (!is_merged(&column)).then_some(Expr::Column(column));
        same.extend(own.clone().map(|own| (key, own)));
        // A bare key that is the left table's column stays so, since `GROUP BY` may name it either way.
        let keeps_left = matches!(join.join_type, JoinType::Inner | JoinType::Left);
        columns.extend(if keeps_left { [own, merged] } else { [merged, own] }.into_iter().flatten());
    }
    let rows = LogicalPlanBuilder::from(LogicalPlan::Join(join.clone())).project(columns)?.build()?;
    let (schema, right) = (rows.schema().clone(), Arc::new(LogicalPlanBuilder::empty(true).build()?));
    Ok(LogicalPlan::Join(Join { left: Arc::new(rows), right, on: same, join_type: JoinType::Inner, schema, ..join }))
}

/// Whether it joins nothing, and only tells DataFusion's planner which columns are one key. Analysis removes it.
pub(crate) fn is_key_list(join: &Join) -> bool {
    join.join_constraint == JoinConstraint::Using && join.right.schema().fields().is_empty()
}
