//! A file's column metrics, gathered from its row groups.

use std::collections::BTreeMap;

use parquet::file::metadata::ColumnChunkMetaData;
use sastrugi_spec::FieldId;
use sastrugi_spec::manifest::ColumnMetrics;

use super::ParquetFormat;
use super::bounds::Bounds;
use super::layout::Leaf;
use super::metrics_mode::MetricsMode;

/// The metrics of one Parquet column so far.
#[derive(Debug)]
pub(super) struct LeafMetrics {
    size: u64,
    values: u64,
    nulls: Option<u64>,
    nans: u64,
    bounds: Bounds,
}

impl LeafMetrics {
    pub(super) fn new() -> Self {
        Self { size: 0, values: 0, nulls: Some(0), nans: 0, bounds: Bounds::NoValues }
    }

    pub(super) fn add(&mut self, chunk: &ColumnChunkMetaData, nans: u64, leaf: &Leaf, mode: MetricsMode) {
        let values = chunk.num_values().unsigned_abs();
        let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
        self.size += chunk.compressed_size().unsigned_abs();
        self.values += values;
        self.nulls = self.nulls.zip(nulls).map(|(before, now)| before + now);
        self.nans += nans;
        if let MetricsMode::Bounds(length) = mode
            && leaf.positions.is_some()
            && values > nulls.unwrap_or(0) + nans
        {
            self.bounds.merge(Bounds::of_chunk(chunk, &leaf.ty, length));
        }
    }
}

/// The metrics of each field. Inside lists and maps there is only a size: Parquet counts an empty list as a null.
pub(super) fn by_field(format: &ParquetFormat, leaves: &[LeafMetrics]) -> BTreeMap<FieldId, ColumnMetrics> {
    let mut fields = BTreeMap::<FieldId, ColumnMetrics>::new();
    for ((leaf, mode), found) in format.layout.leaves.iter().zip(&format.modes).zip(leaves) {
        if *mode == MetricsMode::None {
            continue;
        }
        let mut metrics = fields.remove(&leaf.id).unwrap_or_default();
        if leaf.positions.is_some() {
            let (lower, upper) = found.bounds.to_bytes();
            metrics = metrics
                .with_value_count(found.values)
                .with_null_count(found.nulls)
                .with_nan_count(leaf.ty.is_floating().then_some(found.nans))
                .with_lower_bound(lower)
                .with_upper_bound(upper);
        }
        let size = metrics.size().unwrap_or(0) + found.size;
        fields.insert(leaf.id, metrics.with_size(size));
    }
    fields
}
