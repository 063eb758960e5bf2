//! Our nodes of a plan as bytes. They hold no credential: a worker loads the table from its own catalog.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use sastrugi_spec::Error;
use serde::{Deserialize, Serialize};

use crate::error::{external, invalid, unsupported};
use crate::origin::Catalogs;
use crate::scan::ScanExec;
use crate::scan::wire::SentScan;
use crate::write::{SentWrite, WriteExec};

/// The version of what [`encode`] writes, and of what a write sends back.
pub const PLAN_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(Box<SentScan>),
    Write(SentWrite),
}

/// A [`ScanExec`] or a [`WriteExec`], without its input and its dynamic filters.
pub fn encode(plan: &dyn ExecutionPlan) -> Result<Vec<u8>> {
    let node = match (plan.downcast_ref::<ScanExec>(), plan.downcast_ref::<WriteExec>()) {
        (Some(scan), _) => Node::Scan(Box::new(SentScan::of(scan).map_err(external)?)),
        (_, Some(write)) => Node::Write(SentWrite::of(write).map_err(external)?),
        _ => unsupported(format_args!("sending {} to a worker", plan.name()))?,
    };
    let mut bytes = PLAN_VERSION.to_le_bytes().to_vec();
    serde_json::to_writer(&mut bytes, &node).map_err(|error| external(Error::invalid(error)))?;
    Ok(bytes)
}

/// The node that [`encode`] wrote, over these inputs.
pub fn decode(
    bytes: &[u8],
    inputs: &[Arc<dyn ExecutionPlan>],
    catalogs: Arc<dyn Catalogs>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let json = match bytes.split_first_chunk().map(|(version, json)| (u32::from_le_bytes(*version), json)) {
        Some((PLAN_VERSION, json)) => json,
        Some((other, _)) => unsupported(format_args!("plan version {other}, on a worker of version {PLAN_VERSION},"))?,
        None => invalid("the plan is cut short")?,
    };
    let node =
        serde_json::from_slice(json).map_err(|error| external(Error::invalid(error).context("malformed plan")))?;
    Ok(match (node, inputs) {
        (Node::Scan(scan), []) => Arc::new(scan.into_scan(catalogs).map_err(external)?),
        (Node::Write(write), [input]) => Arc::new(write.into_write(input.clone(), catalogs).map_err(external)?),
        _ => invalid("a node of the plan has the wrong number of inputs")?,
    })
}
