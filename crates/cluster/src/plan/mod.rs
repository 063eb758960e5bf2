//! From one machine's plan to the cluster's.
//!
//! DataFusion plans a statement as it would on one machine. [`Placement`] then puts a `RemoteExec` in the place of each
//! largest part that touches data files and can be sent. When that node runs, datafusion-distributed cuts its part into
//! stages for the workers that answer at that moment.

mod codec;
mod placement;
mod portable;
mod remote;
pub(crate) mod settings;
mod stages;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};
use sastrugi_datafusion::internal::{ScanExec, WriteExec, functions};

pub(crate) use codec::Wire;
pub(crate) use placement::Placement;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// Whether a node reads or writes data files.
pub(crate) fn touches_files(node: &dyn ExecutionPlan) -> bool {
    node.is::<ScanExec>() || node.is::<WriteExec>()
}

pub(crate) fn with_children(node: Plan, children: Vec<Plan>) -> Result<Plan> {
    node.replace_children(children, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
}

/// A state with the functions that a worker knows.
pub(crate) fn worker_state(builder: SessionStateBuilder) -> Result<SessionState> {
    let mut state = builder.build();
    for function in functions() {
        let configured = function.inner().with_updated_config(state.config_options());
        state.register_udf(configured.map_or(function, Arc::new))?;
    }
    Ok(state)
}
