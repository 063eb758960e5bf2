//! What can be sent to a worker, found by trying it.

use std::sync::{Arc, LazyLock, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_proto_converter, physical_plan_to_bytes_with_proto_converter,
};
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    DeduplicatingProtoConverter, PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};

use super::{Plan, Wire, worker_state};

/// Protobuf limits how deep a message is, and cutting a plan into stages adds a few nodes.
const SPARE_DEPTH: usize = 4;

static WORKER: LazyLock<Result<Arc<TaskContext>>> =
    LazyLock::new(|| Ok(worker_state(SessionStateBuilder::new().with_default_features())?.task_ctx()));

pub(super) fn is_portable(plan: &Plan) -> bool {
    let padded = (0..SPARE_DEPTH).fold(Arc::clone(plan), |plan, _| Arc::new(CoalescePartitionsExec::new(plan)));
    let copy = WORKER.as_ref().ok().and_then(|worker| copy(Arc::clone(&padded), worker, Subqueries::Pending).ok());
    copy.is_some_and(|copy| has_same_shape(&padded, &copy))
}

fn has_same_shape(plan: &Plan, copy: &Plan) -> bool {
    let shape = |node: &Plan| {
        let types = Vec::from_iter(node.schema().fields().iter().map(|field| field.data_type().clone()));
        (types, node.output_partitioning().partition_count(), node.children().len())
    };
    shape(plan) == shape(copy) && plan.children().into_iter().zip(copy.children()).all(|(a, b)| has_same_shape(a, b))
}

/// Whether DataFusion would encode a node without an error, and decode one that gives other rows.
fn is_garbled(node: &Plan) -> bool {
    // Limits are cut to 32 bits.
    let skip = node.downcast_ref::<GlobalLimitExec>().map_or(0, GlobalLimitExec::skip);
    let has_large_limit = u32::try_from(node.fetch().unwrap_or(0).saturating_add(skip)).is_err();

    // A window loses its FILTER, its IGNORE NULLS and its direction. Only `Debug` shows them.
    let bounded = node.downcast_ref().map(BoundedWindowAggExec::window_expr);
    let windows = bounded.or(node.downcast_ref().map(WindowAggExec::window_expr)).map(|all| format!("{all:?}"));
    let lost = ["filter: Some(", "ignore_nulls: true", "is_reversed: true"];
    has_large_limit || windows.is_some_and(|windows| lost.iter().any(|part| windows.contains(part)))
}

/// A copy of `plan` that has not run yet, with the values of its scalar subqueries in their places.
pub(super) fn bound(plan: Plan, context: &TaskContext) -> Result<Plan> {
    copy(plan, context, Subqueries::Finished)
}

fn copy(plan: Plan, context: &TaskContext, subqueries: Subqueries) -> Result<Plan> {
    let wire = Wire::Keeping(Mutex::default());
    let bytes = physical_plan_to_bytes_with_proto_converter(plan, &wire, &subqueries)?;
    physical_plan_from_bytes_with_proto_converter(&bytes, context, &wire, &DeduplicatingProtoConverter {})
}

/// Encodes scalar subqueries as literals.
///
/// Their values are shared through memory, so the coordinator collects them. The engine would make joins of them
/// instead, which give a wrong answer in place of an error when a subquery has several rows.
#[derive(Clone, Copy)]
enum Subqueries {
    Pending,
    Finished,
}

impl PhysicalProtoConverterExtension for Subqueries {
    fn execution_plan_to_proto(&self, plan: &Plan, codec: &dyn PhysicalExtensionCodec) -> Result<PhysicalPlanNode> {
        if plan.is::<ScalarSubqueryExec>() || is_garbled(plan) {
            return not_impl_err!("{} runs on the coordinator", plan.name());
        }
        PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)
    }

    fn physical_expr_to_proto(
        &self,
        expression: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if !expression.is::<ScalarSubqueryExpr>() {
            return serialize_physical_expr_with_converter(expression, codec, self);
        }
        let nothing = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let value = match self {
            Self::Pending => ScalarValue::try_new_null(&expression.data_type(nothing.schema_ref())?)?,
            Self::Finished => match expression.evaluate(&nothing)? {
                ColumnarValue::Scalar(value) => value,
                ColumnarValue::Array(values) => ScalarValue::try_from_array(&values, 0)?,
            },
        };
        serialize_physical_expr_with_converter(&(Arc::new(Literal::new(value)) as _), codec, self)
    }

    fn proto_to_execution_plan(
        &self,
        node: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        self.default_proto_to_execution_plan(node, context)
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        self.default_proto_to_physical_expr(node, schema, context)
    }
}
