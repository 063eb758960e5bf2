//! Which metrics the manifests keep for each column.

use std::collections::HashMap;

use sastrugi_spec::{FieldId, Result, Schema};

use super::layout::Leaf;
use crate::properties::Properties;

const PER_COLUMN: &str = "write.metadata.metrics.column.";
const CHOICES: &str = "none, counts, truncate(length) or full";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MetricsMode {
    None,
    Counts,
    /// Counts, and bounds of at most this many characters or bytes.
    Bounds(usize),
}

impl MetricsMode {
    fn parse(text: &str) -> Option<Self> {
        match text {
            "none" => Some(Self::None),
            "counts" => Some(Self::Counts),
            "full" => Some(Self::Bounds(usize::MAX)),
            _ => {
                let length = text.strip_prefix("truncate(")?.strip_suffix(')')?.trim().parse().ok()?;
                (length > 0).then_some(Self::Bounds(length))
            }
        }
    }
}

/// The mode of each leaf. Unless the table sets a default, only the first columns of a wide table get metrics.
pub(super) fn modes(schema: &Schema, leaves: &[Leaf], table: Properties<'_>) -> Result<Vec<MetricsMode>> {
    let default = table.read("write.metadata.metrics.default", CHOICES, MetricsMode::parse)?;
    let inferred = table.number("write.metadata.metrics.max-inferred-column-defaults")?.unwrap_or(100);
    let mut chosen = HashMap::new();
    for name in table.suffixes(PER_COLUMN) {
        let mode = table.read(&format!("{PER_COLUMN}{name}"), CHOICES, MetricsMode::parse)?;
        chosen.extend(schema.find(&name.into()).map(|field| field.id()).zip(mode));
    }
    // Readers tell from these bounds which data files a position delete file concerns.
    chosen.extend([FieldId::DELETE_FILE_PATH, FieldId::DELETE_POS].map(|id| (id, MetricsMode::Bounds(usize::MAX))));
    let mut fields_seen = 0_usize;
    let mut previous = None;
    let modes = leaves.iter().map(|leaf| {
        fields_seen += usize::from(previous.replace(leaf.id) != Some(leaf.id));
        let implied = if fields_seen <= inferred { MetricsMode::Bounds(16) } else { MetricsMode::None };
        chosen.get(&leaf.id).copied().or(default).unwrap_or(implied)
    });
    Ok(modes.collect())
}
