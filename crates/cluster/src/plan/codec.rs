//! Our nodes inside DataFusion's encoding of a plan.

use std::sync::{Arc, Mutex};

use datafusion::common::{internal_datafusion_err, internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use prost_0_14::Message;
use sastrugi_datafusion::internal::{Catalogs, ScanExec, decode, encode};

use super::{Plan, touches_files, with_children};
use crate::lock;

#[derive(Message)]
#[prost(prost_path = "::prost_0_14")]
struct Envelope {
    #[prost(bytes = "bytes", tag = 1)]
    node: bytes::Bytes,
    /// Decoding joins each to the node that fills it, if that is in the same stage.
    #[prost(message, repeated, tag = 2)]
    dynamic_filters: Vec<PhysicalExprNode>,
}

#[derive(Debug)]
pub(crate) enum Wire {
    /// On a coordinator, which only encodes.
    Sending,
    /// On a worker, whose nodes load their tables from these catalogs.
    Receiving(Arc<dyn Catalogs>),
    /// For a copy within one process: a node is kept here with its tasks, and only its place in the list is encoded.
    Keeping(Mutex<Vec<Plan>>),
}

impl PhysicalExtensionCodec for Wire {
    fn try_encode(
        &self,
        node: Plan,
        into: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if !touches_files(node.as_ref()) {
            return not_impl_err!("{} cannot be sent to a worker", node.name());
        }
        // They only prune, so one that cannot be encoded is left out.
        let filters = node.downcast_ref::<ScanExec>().map_or(&[][..], ScanExec::dynamic_filters).iter();
        let dynamic_filters =
            filters.filter_map(|filter| converter.physical_expr_to_proto(filter, self).ok()).collect();
        let node = match self {
            Self::Keeping(kept) => {
                let mut kept = lock(kept);
                kept.push(node);
                (kept.len() - 1).to_le_bytes().to_vec()
            }
            _ => encode(node.as_ref())?,
        };
        let envelope = Envelope { node: node.into(), dynamic_filters };
        envelope.encode(into).map_err(|error| internal_datafusion_err!("cannot encode a plan: {error}"))
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let envelope = Envelope::decode(bytes).map_err(|error| internal_datafusion_err!("damaged plan: {error}"))?;
        let node = match self {
            Self::Sending => return internal_err!("a coordinator runs no plans of others"),
            Self::Receiving(catalogs) => decode(&envelope.node, inputs, Arc::clone(catalogs))?,
            Self::Keeping(kept) => {
                let place = envelope.node.as_ref().try_into().ok().map(usize::from_le_bytes);
                let node = place.and_then(|place| lock(kept).get(place).cloned());
                let node = node.ok_or_else(|| internal_datafusion_err!("a node of the plan was not kept"))?;
                if inputs.is_empty() { node } else { with_children(node, inputs.to_vec())? }
            }
        };
        let Some(scan) = node.downcast_ref::<ScanExec>() else { return Ok(node) };
        let (schema, context) = (node.schema(), PhysicalPlanDecodeContext::new(context, self));
        let filters = envelope.dynamic_filters.iter();
        let filters = filters.filter_map(|filter| converter.proto_to_physical_expr(filter, &schema, &context).ok());
        Ok(Arc::new(scan.with_dynamic_filters(filters.collect())))
    }
}
