//! What a manifest records about one column of one file.

use serde::{Deserialize, Serialize};

/// One column's size, counts and bounds in one file. Whatever is `None` is unknown, never zero.
///
/// Bounds are in the binary form of [`Value::to_bytes`](crate::Value::to_bytes), for the type that the column had
/// when the file was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ColumnMetrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) value_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) null_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) nan_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) lower: Option<Vec<u8>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) upper: Option<Vec<u8>>,
}

impl ColumnMetrics {
    /// Metrics of which nothing is known yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the [`size`](Self::size).
    #[must_use]
    pub fn with_size(self, bytes: impl Into<Option<u64>>) -> Self {
        Self { size: bytes.into(), ..self }
    }

    /// Sets the [`value_count`](Self::value_count).
    #[must_use]
    pub fn with_value_count(self, count: impl Into<Option<u64>>) -> Self {
        Self { value_count: count.into(), ..self }
    }

    /// Sets the [`null_count`](Self::null_count).
    #[must_use]
    pub fn with_null_count(self, count: impl Into<Option<u64>>) -> Self {
        Self { null_count: count.into(), ..self }
    }

    /// Sets the [`nan_count`](Self::nan_count).
    #[must_use]
    pub fn with_nan_count(self, count: impl Into<Option<u64>>) -> Self {
        Self { nan_count: count.into(), ..self }
    }

    /// Sets the [`lower`](Self::lower_bound) bound.
    #[must_use]
    pub fn with_lower_bound(self, bound: impl Into<Option<Vec<u8>>>) -> Self {
        Self { lower: bound.into(), ..self }
    }

    /// Sets the [`upper`](Self::upper_bound) bound.
    #[must_use]
    pub fn with_upper_bound(self, bound: impl Into<Option<Vec<u8>>>) -> Self {
        Self { upper: bound.into(), ..self }
    }

    /// The bytes that the column takes in the file.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// The number of values, with nulls and NaNs.
    pub fn value_count(&self) -> Option<u64> {
        self.value_count
    }

    /// The number of nulls.
    pub fn null_count(&self) -> Option<u64> {
        self.null_count
    }

    /// The number of NaNs.
    pub fn nan_count(&self) -> Option<u64> {
        self.nan_count
    }

    /// No value but a null or a NaN is below this.
    pub fn lower_bound(&self) -> Option<&[u8]> {
        self.lower.as_deref()
    }

    /// No value but a null or a NaN is above this.
    pub fn upper_bound(&self) -> Option<&[u8]> {
        self.upper.as_deref()
    }

    /// The part that pruning uses.
    pub fn view(&self) -> MetricsView<'_> {
        let Self { value_count, null_count, nan_count, .. } = *self;
        MetricsView { value_count, null_count, nan_count, lower: self.lower_bound(), upper: self.upper_bound() }
    }
}

/// The counts and bounds of [`ColumnMetrics`], borrowed. The default knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MetricsView<'a> {
    pub(super) value_count: Option<u64>,
    pub(super) null_count: Option<u64>,
    pub(super) nan_count: Option<u64>,
    pub(super) lower: Option<&'a [u8]>,
    pub(super) upper: Option<&'a [u8]>,
}

impl<'a> MetricsView<'a> {
    /// The number of values, with nulls and NaNs.
    pub fn value_count(&self) -> Option<u64> {
        self.value_count
    }

    /// The number of nulls.
    pub fn null_count(&self) -> Option<u64> {
        self.null_count
    }

    /// The number of NaNs.
    pub fn nan_count(&self) -> Option<u64> {
        self.nan_count
    }

    /// No value but a null or a NaN is below this.
    pub fn lower_bound(&self) -> Option<&'a [u8]> {
        self.lower
    }

    /// No value but a null or a NaN is above this.
    pub fn upper_bound(&self) -> Option<&'a [u8]> {
        self.upper
    }
}
