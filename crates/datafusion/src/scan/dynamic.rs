//! Narrowing tasks by what joins and sorts have learnt since the scan was planned.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::{self as logical, Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{self as physical, DynamicFilterPhysicalExpr};
use datafusion::physical_plan::metrics::Count;
use sastrugi_spec::expr::{BoundExpr, FileEvaluator};
use sastrugi_spec::{Result, ScanTask, SpecId};

use super::{Filters, ScanExec};
use crate::provider::Columns;

pub(super) struct Narrowing {
    filters: Vec<Arc<dyn PhysicalExpr>>,
    columns: Columns,
    skipped: Count,
    /// The filters' generations that the evaluators were made from.
    generations: Vec<u64>,
    evaluators: HashMap<SpecId, FileEvaluator>,
}

impl Narrowing {
    pub(super) fn new(scan: &ScanExec, skipped: Count) -> Self {
        Self {
            filters: scan.dynamic_filters.clone(),
            columns: scan.columns.clone(),
            skipped,
            generations: Vec::new(),
            evaluators: HashMap::new(),
        }
    }

    /// The task with the filters as they are now, unless its partition fails them.
    pub(super) fn narrow(&mut self, task: &ScanTask) -> Result<Option<ScanTask>> {
        if self.filters.is_empty() {
            return Ok(Some(task.clone()));
        }
        let generations: Vec<u64> = self.filters.iter().map(|filter| filter.snapshot_generation()).collect();
        if generations != self.generations {
            self.generations = generations;
            self.evaluators.clear();
        }
        let evaluator = self.evaluators.entry(task.spec_id()).or_insert_with(|| {
            let all = BoundExpr::all(self.filters.iter().map(|filter| implied(filter, &self.columns, task)));
            FileEvaluator::new(&all, task.spec())
        });
        match evaluator.partition_residual(task.partition().values()) {
            BoundExpr::False => {
                self.skipped.add(1);
                Ok(None)
            }
            residual => task.clone().narrowed(residual).map(Some),
        }
    }
}

/// A filter that keeps at least the rows that `filter` keeps.
fn implied(filter: &Arc<dyn PhysicalExpr>, columns: &Columns, task: &ScanTask) -> BoundExpr {
    let each = |part: &Arc<dyn PhysicalExpr>| implied(part, columns, task);
    if let Some(dynamic) = filter.downcast_ref::<DynamicFilterPhysicalExpr>() {
        return dynamic.current().map_or(BoundExpr::True, |current| each(&current));
    }
    // A partitioned join has a branch for each of its partitions.
    if let Some(case) = filter.downcast_ref::<physical::CaseExpr>() {
        return BoundExpr::any(case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr()).map(each));
    }
    match filter.downcast_ref::<physical::BinaryExpr>().map(|binary| (binary.op(), [binary.left(), binary.right()])) {
        Some((Operator::And, parts)) => BoundExpr::all(parts.map(each)),
        Some((Operator::Or, parts)) => BoundExpr::any(parts.map(each)),
        _ => {
            let ours = to_logical(filter, columns).and_then(|it| Filters::new(columns, task.projection()).exact(&it));
            let bound = ours.and_then(|ours| ours.bind(task.projection()).ok());
            // Sorts and joins tell NaNs apart by their bits, and our filters do not.
            bound.filter(|bound| !bound.predicates().any(|it| it.ty().is_floating())).unwrap_or(BoundExpr::True)
        }
    }
}

fn to_logical(expr: &Arc<dyn PhysicalExpr>, columns: &Columns) -> Option<Expr> {
    let inner = |expr: &Arc<dyn PhysicalExpr>| to_logical(expr, columns);
    if let Some(column) = expr.downcast_ref::<physical::Column>() {
        Some(Expr::Column(Column::new_unqualified(columns.schema().fields().get(column.index())?.name())))
    } else if let Some(literal) = expr.downcast_ref::<physical::Literal>() {
        Some(Expr::Literal(literal.value().clone(), None))
    } else if let Some(binary) = expr.downcast_ref::<physical::BinaryExpr>() {
        Some(logical::binary_expr(inner(binary.left())?, *binary.op(), inner(binary.right())?))
    } else if let Some(list) = expr.downcast_ref::<physical::InListExpr>() {
        Some(inner(list.expr())?.in_list(list.list().iter().map(inner).collect::<Option<_>>()?, list.negated()))
    } else if let Some(cast) = expr.downcast_ref::<physical::CastExpr>() {
        Some(logical::cast(inner(cast.expr())?, cast.cast_type().clone()))
    } else if let Some(test) = expr.downcast_ref::<physical::IsNullExpr>() {
        Some(inner(test.arg())?.is_null())
    } else {
        Some(inner(expr.downcast_ref::<physical::IsNotNullExpr>()?.arg())?.is_not_null())
    }
}
