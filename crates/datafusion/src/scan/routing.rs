//! Filters that go astray on their way down a physical plan.
//!
//! DataFusion 55 passes a filter down by the names of its columns. Where two tables of a join both have an `id`, the
//! filter on one reaches the scan of the other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::JoinType;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;

use super::ScanExec;

type Names = HashSet<String>;
/// For each filter that was made further up, the names of a node's columns that may not be the ones it is about.
type Doubts = HashMap<u64, Names>;

/// Takes from scans the dynamic filters that may be about other columns.
#[derive(Debug)]
pub(crate) struct CheckedRouting;

impl CheckedRouting {
    pub(crate) fn is_among(rules: &[Arc<dyn PhysicalOptimizerRule + Send + Sync>]) -> bool {
        rules.iter().any(|rule| rule.name() == Self.name())
    }
}

impl PhysicalOptimizerRule for CheckedRouting {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(check(plan, Doubts::new())?.data)
    }

    fn name(&self) -> &str {
        "sastrugi_checked_routing"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether a filter on some column of `node` could reach another column.
pub(crate) fn may_misroute(node: &Arc<dyn ExecutionPlan>) -> bool {
    let own = Names::from_iter(names(node));
    let mut children = node.children().into_iter().enumerate();
    !repeated_names(node).is_empty()
        || children.any(|(place, child)| {
            let doubted = passed_down(&Names::new(), node, place, child);
            names(child).iter().any(|name| doubted.contains(name) && own.contains(name))
        })
}

fn check(node: Arc<dyn ExecutionPlan>, mut doubts: Doubts) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let repeated = repeated_names(&node);
    doubts.values_mut().for_each(|doubted| doubted.extend(repeated.iter().cloned()));
    if let Some(scan) = node.downcast_ref::<ScanExec>() {
        let is_sure = |filter: &&Arc<dyn PhysicalExpr>| {
            let doubted = filter.expression_id().and_then(|id| doubts.get(&id));
            doubted.is_some_and(|doubted| columns_in(filter).all(|name| !doubted.contains(&name)))
        };
        let sure: Vec<_> = scan.dynamic_filters().iter().filter(is_sure).cloned().collect();
        let changed = sure.len() < scan.dynamic_filters().len();
        return Ok(if changed {
            Transformed::yes(Arc::new(scan.with_dynamic_filters(sure)))
        } else {
            Transformed::no(node)
        });
    }
    // An aggregate makes `a < min` for `min(a), max(b)` while it has no maximum, and that drops rows which the maximum needs.
    let made = if node.is::<AggregateExec>() { Vec::new() } else { node.dynamic_expressions_produced() };
    let mut places = 0..;
    node.clone().map_children(|child| {
        let place = places.next().unwrap_or_default();
        let inherited = doubts.iter().map(|(id, doubted)| (*id, passed_down(doubted, &node, place, &child)));
        let own = made.iter().filter_map(|filter| Some((filter.expression_id()?, Names::new())));
        let doubts = inherited.chain(own).collect();
        check(child, doubts)
    })
}

/// The names that are in doubt in the child at `place`, if `doubted` are in `node`.
fn passed_down(doubted: &Names, node: &Arc<dyn ExecutionPlan>, place: usize, child: &Arc<dyn ExecutionPlan>) -> Names {
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let items = projection.expr().iter().filter(|item| doubted.contains(&item.alias));
        return items.flat_map(|item| columns_in(&item.expr)).collect();
    }
    let mut doubted = doubted.clone();
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let computed = aggregate.group_expr().expr().iter().filter(|(key, alias)| name_of(key) != Some(alias));
        doubted.extend(computed.map(|(_, alias)| alias.clone()));
    } else if node.is::<UnionExec>() {
        let moved = names(child).into_iter().zip(names(node)).filter(|(own, outer)| own != outer);
        doubted.extend(moved.map(|(own, _)| own));
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && matches!((join.join_type(), place), (JoinType::LeftSemi, 1) | (JoinType::RightSemi, 0))
    {
        // A filter on a key also goes to the side that is only probed, where the name may be another column's.
        let is_key_of_both = |name: &str| join.on().iter().any(|(l, r)| [name_of(l), name_of(r)] == [Some(name); 2]);
        doubted.extend(names(child).into_iter().filter(|name| !is_key_of_both(name)));
    }
    doubted
}

fn names(node: &Arc<dyn ExecutionPlan>) -> Vec<String> {
    node.schema().fields().iter().map(|field| field.name().clone()).collect()
}

fn repeated_names(node: &Arc<dyn ExecutionPlan>) -> Vec<String> {
    let mut seen = Names::new();
    names(node).into_iter().filter(|name| !seen.insert(name.clone())).collect()
}

fn name_of(expr: &Arc<dyn PhysicalExpr>) -> Option<&str> {
    expr.downcast_ref::<Column>().map(Column::name)
}

fn columns_in(expr: &Arc<dyn PhysicalExpr>) -> impl Iterator<Item = String> + use<> {
    collect_columns(expr).into_iter().map(|column| column.name().to_owned())
}
