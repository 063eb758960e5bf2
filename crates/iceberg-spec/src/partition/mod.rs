//! How a table's rows are divided among files, and ordered within them.

pub(crate) mod kernels;
mod sort;
mod spec;
mod term;
mod transform;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use sort::{NullOrder, SortDirection, SortField, SortOrder};
pub use spec::{PartitionField, PartitionSpec};
pub use transform::Transform;

use crate::Value;

/// The partition that a file belongs to: a value, or null, for each field of its [`PartitionSpec`]. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Partition(Arc<[Option<Value>]>);

impl Partition {
    /// The order of two partitions of one spec: field by field, with nulls first.
    #[doc(hidden)]
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let [ours, theirs] = [self, other].map(|it| it.values().iter().map(|value| value.as_ref()?.as_scalar()));
        ours.cmp(theirs)
    }

    /// The values, in the order of the spec's fields.
    pub fn values(&self) -> &[Option<Value>] {
        &self.0
    }
}

impl FromIterator<Option<Value>> for Partition {
    fn from_iter<I: IntoIterator<Item = Option<Value>>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl From<&[Option<Value>]> for Partition {
    fn from(values: &[Option<Value>]) -> Self {
        Self(values.into())
    }
}

/// Lets a map keyed by partition be searched with borrowed values.
impl std::borrow::Borrow<[Option<Value>]> for Partition {
    fn borrow(&self) -> &[Option<Value>] {
        &self.0
    }
}
