//! Rules for where DataFusion would give other values than Spark, DuckDB and our own filters do.

mod correlation;
mod logical;
mod membership;
mod nanoseconds;
mod operands;
mod overflow;
mod physical;
mod shield;
mod top_rows;
mod zeros;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, cast};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

pub(crate) use self::logical::correct_logical_rules;
pub(crate) use self::operands::{Operands, retyped};
pub(crate) use self::overflow::CheckedWrites;
pub(crate) use self::physical::correct_physical_rules;
pub(crate) use self::shield::Shields;
use crate::sql::is_key_list;

/// Runs before DataFusion coerces types.
#[derive(Debug)]
pub(crate) struct SqlMeaning;

impl AnalyzerRule for SqlMeaning {
    fn name(&self) -> &str {
        "sastrugi_sql_meaning"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let plan = plan
            .transform_up_with_subqueries(|node| match node {
                LogicalPlan::Join(join) if is_key_list(&join) => Ok(Transformed::yes(Arc::unwrap_or_clone(join.left))),
                other => Ok(Transformed::no(other)),
            })?
            .data;
        correlation::refuse_unsound_subqueries(&plan)?;
        let mut any_changed = false;
        let plan = plan.transform_up_with_subqueries(|node| {
            let is_filter = matches!(node, LogicalPlan::Filter(_));
            let node = rewrite_expressions(node, |expr, schema| {
                let expr = expr.transform_up(|part| {
                    let part = membership::as_comparison(part);
                    part.transform_data(|part| Ok(retyped(membership::with_float_operands(part, schema)?, schema)))
                })?;
                expr.transform_data(|expr| membership::with_nulls(expr, is_filter, schema))
            })?;
            let node = node.transform_data(with_float_columns)?;
            any_changed |= node.transformed;
            if any_changed {
                node.map_data(LogicalPlan::recompute_schema).map(|it| Transformed::yes(it.data))
            } else {
                Ok(node)
            }
        });
        Ok(plan?.data)
    }
}

/// The plan with the types that its columns will have. No rule of an embedder's runs.
pub(crate) fn with_final_types(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    TypeCoercion::new().analyze(SqlMeaning.analyze(plan, options)?, options)
}

/// Changes each expression of a node, and keeps its name.
fn rewrite_expressions(
    node: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
    let named = |expr: Expr| {
        let name = names.save(&expr);
        Ok(rewrite(expr, &schema)?.update_data(|expr| name.restore(expr)))
    };
    node.map_expressions(|expr| if let Expr::GroupingSet(_) = expr { expr.map_children(named) } else { named(expr) })
}

/// Makes a double of each column in which a union or a join brings floats and decimals together.
fn with_float_columns(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let union = match node {
        LogicalPlan::Union(union) => union,
        LogicalPlan::Join(mut join) => {
            let schema = merge_schema(&[&join.left, &join.right]);
            let pairs = join.on.iter_mut().map(|(left, right)| operands::unify(vec![left, right], true, &schema));
            let changed = pairs.filter(|changed| *changed).count() > 0;
            return Ok(Transformed::new_transformed(LogicalPlan::Join(join), changed));
        }
        other => return Ok(Transformed::no(other)),
    };
    let is_mixed = |column: usize| {
        let mut types = union.inputs.iter().map(|input| input.schema().field(column).data_type());
        types.clone().any(DataType::is_floating)
            && !types.clone().all(DataType::is_floating)
            && types.all(|it| it.is_numeric() || it.is_null())
    };
    let mixed: Vec<bool> = (0..union.schema.fields().len()).map(is_mixed).collect();
    if !mixed.contains(&true) {
        return Ok(Transformed::no(LogicalPlan::Union(union)));
    }
    let inputs = union.inputs.into_iter().map(|input| with_doubles(input, &mixed).map(Arc::new));
    Ok(Transformed::yes(LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?)))
}

fn with_doubles(plan: Arc<LogicalPlan>, chosen: &[bool]) -> Result<LogicalPlan> {
    let columns = plan.schema().iter().zip(chosen).map(|((table, field), chosen)| match Expr::from((table, field)) {
        column if *chosen => cast(column, DataType::Float64).alias_qualified(table.cloned(), field.name()),
        column => column,
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}
