//! Correlated subqueries that DataFusion would get wrong.
//!
//! It makes a join of one by moving the conditions on the outer row to the top, whatever they pass on the way.

use datafusion::common::JoinType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, SkipType, Subquery};

use super::membership::becomes_scalar;
use crate::error::refuse;

/// What a subquery is asked.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Whether it has a row of some kind.
    Test,
    Rows,
}

/// How the rows of a node depend on the outer row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Correlation {
    None,
    ByEquality,
    Otherwise,
}

pub(super) fn refuse_unsound_subqueries(plan: &LogicalPlan) -> Result<()> {
    let check = |subquery: &Subquery, used| match subquery.outer_ref_columns.is_empty() {
        true => Ok(TreeNodeRecursion::Continue),
        false => correlation(&subquery.subquery, used, true).map(|_| TreeNodeRecursion::Continue),
    };
    let in_expression = |part: &Expr| match part {
        Expr::Exists(it) => check(&it.subquery, Use::Test),
        Expr::InSubquery(it) if becomes_scalar(&it.subquery) => check(&it.subquery, Use::Rows),
        Expr::InSubquery(it) => check(&it.subquery, Use::Test),
        Expr::SetComparison(it) => check(&it.subquery, Use::Test),
        Expr::ScalarSubquery(it) => check(it, Use::Rows),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(|node| {
        for input in node.inputs() {
            if let LogicalPlan::Subquery(lateral) = input {
                check(lateral, Use::Rows)?;
            }
        }
        node.apply_expressions(|expr| expr.apply(in_expression))
    })
    .map(drop)
}

/// `is_last` holds while nothing but projections, filters and orders follow `node`.
fn correlation(node: &LogicalPlan, used: Use, is_last: bool) -> Result<Correlation> {
    use LogicalPlan as P;
    let keeps_last = matches!(node, P::Projection(_) | P::SubqueryAlias(_) | P::Filter(_) | P::Sort(_) | P::Limit(_));
    let inputs = node.inputs().into_iter().filter(|input| !matches!(input, P::Subquery(_)));
    let inputs = inputs.map(|input| correlation(input, used, is_last && keeps_last)).collect::<Result<Vec<_>>>()?;
    let below = inputs.iter().copied().max().unwrap_or(Correlation::None);
    let counts_copies = below == Correlation::Otherwise && (used == Use::Rows || !is_last);
    let unsound = match node {
        _ if below == Correlation::None => None,
        P::Window(_) => Some("a window function"),
        P::Limit(it) if !matches!(it.get_skip_type()?, SkipType::Literal(0)) || !is_last => Some("LIMIT or OFFSET"),
        P::Aggregate(it) if matches!(it.group_expr[..], [Expr::GroupingSet(_)]) => Some("a grouping set"),
        P::Aggregate(it) if it.group_expr.is_empty() && (used == Use::Test || !is_last) => {
            Some("an aggregate without GROUP BY, other than as a scalar subquery's result,")
        }
        // DataFusion refuses this by itself if there are aggregate functions.
        P::Aggregate(it) if counts_copies && it.aggr_expr.is_empty() => Some("GROUP BY after an inequality"),
        P::Distinct(_) if counts_copies => Some("DISTINCT after an inequality"),
        P::Join(it) => match (it.join_type, &inputs[..]) {
            (JoinType::Inner, _)
            | (JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti, [_] | [_, Correlation::None])
            | (JoinType::Right, [Correlation::None, _]) => None,
            _ => Some("an outer join, EXCEPT or INTERSECT"),
        },
        _ => None,
    };
    if let Some(what) = unsound {
        refuse(&[(&format!("{what} over the outer query's columns in a subquery"), true)])?;
    }
    let P::Filter(filter) = node else { return Ok(below) };
    let conditions = split_conjunction(&filter.predicate).into_iter().filter(|part| part.contains_outer());
    Ok(conditions.map(kind_of).fold(below, Correlation::max))
}

fn kind_of(condition: &Expr) -> Correlation {
    let ties = |inner: &Expr, outer: &Expr| matches!(inner, Expr::Column(_)) && !outer.any_column_refs();
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if ties(left, right) || ties(right, left) => {
            Correlation::ByEquality
        }
        _ => Correlation::Otherwise,
    }
}
