//! The log of what this process scanned and wrote.

use std::sync::{Arc, Mutex};

use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion_distributed::NetworkBoundaryExt;
use sastrugi_datafusion::internal::ScanExec;
use uuid::Uuid;

use crate::caller::Caller;
use crate::lock;
use crate::plan::{Plan, touches_files};

#[derive(Debug)]
pub(crate) struct Activity {
    label: String,
    query: Uuid,
    nodes: Mutex<Vec<Plan>>,
}

impl Activity {
    pub(crate) fn new(caller: &Caller) -> Self {
        Self { label: caller.label.clone(), query: caller.query, nodes: Mutex::default() }
    }

    /// Notes the scans and writes of `plan` that run in this process.
    pub(crate) fn watch(&self, plan: &Plan) {
        if touches_files(plan.as_ref()) {
            lock(&self.nodes).push(Arc::clone(plan));
        }
        if !plan.is_network_boundary() {
            plan.children().into_iter().for_each(|child| self.watch(child));
        }
    }

    /// Logs each node once, if it did anything.
    pub(crate) fn report(&self) {
        let Self { label, query, nodes } = self;
        for node in std::mem::take(&mut *lock(nodes)) {
            let line = || displayable(node.as_ref()).one_line().to_string().trim_end().to_owned();
            if node.is::<ScanExec>() {
                let (files, rows) = (count(node.as_ref(), "files_read"), count(node.as_ref(), "output_rows"));
                if files + rows > 0 {
                    tracing::info!(files, rows, %query, ?label, node = ?line(), "scanned");
                }
            } else {
                let (files, rows) = (count(node.as_ref(), "files_written"), count(node.as_ref(), "rows_written"));
                if files + rows > 0 {
                    tracing::info!(files, rows, %query, ?label, node = ?line(), "wrote");
                }
            }
        }
    }
}

fn count(node: &dyn ExecutionPlan, name: &str) -> usize {
    let metrics = node.metrics().unwrap_or_default();
    metrics.iter().map(|metric| metric.value()).filter(|value| value.name() == name).map(|value| value.as_usize()).sum()
}
