//! The footers of Parquet files that other programs wrote.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{DataType, Fields};
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use sastrugi_arrow::internal::{Leaf as StoredLeaf, nanos_per_unit};
use sastrugi_reader::internal::{chunk_range, parquet_footer};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::ColumnMetrics;
use sastrugi_spec::{Error, ErrorKind, FieldId, Result, Schema, Type, Value};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

use super::bounds::Bounds;
use super::layout::Layout;
use super::metrics_mode::{MetricsMode, modes};
use crate::properties::Properties;

pub(crate) struct Footer {
    pub(crate) file_size: u64,
    pub(crate) rows: u64,
    /// The file's columns, whatever Arrow schema it embeds.
    pub(crate) columns: Fields,
    metadata: ParquetMetaData,
}

/// What a footer proves of one column.
pub(crate) struct Proven {
    pub(crate) nulls: Option<u64>,
    /// No value but NaN lies outside them.
    pub(crate) range: Option<(Value, Value)>,
}

/// Which metrics a table's manifests keep.
pub(crate) struct MetricsModes(HashMap<FieldId, MetricsMode>);

impl MetricsModes {
    pub(crate) fn new(schema: &Schema, table: Properties<'_>) -> Result<Self> {
        let leaves = Layout::new(schema)?.leaves;
        Ok(Self(leaves.iter().map(|leaf| leaf.id).zip(modes(schema, &leaves, table)?).collect()))
    }
}

impl Footer {
    pub(crate) async fn read(storage: &Storage, location: &str) -> Result<Self> {
        let file_size = storage.size(location).await?;
        // The file is the caller's input, and not yet the table's.
        let metadata = parquet_footer(storage, location, file_size).await.map_err(|error| match error.kind() {
            ErrorKind::CorruptFile => error.with_kind(ErrorKind::InvalidInput),
            _ => error,
        })?;
        let metadata = metadata.ok_or_else(|| Error::unsupported("adding an encrypted Parquet file"))?;
        compute(move || {
            let schema = parquet::arrow::parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None);
            let schema = schema.map_err(|error| Error::invalid("its schema cannot be decoded").with_source(error))?;
            let rows = metadata.row_groups().iter().map(|group| group.num_rows().unsigned_abs()).sum();
            Ok(Self { file_size, rows, columns: schema.fields, metadata })
        })
        .await
    }

    /// Where each row group starts, or nothing if the footer's offsets make no sense.
    pub(crate) fn split_offsets(&self) -> Vec<i64> {
        let start = |chunk| chunk_range(chunk).ok().map(|range| range.start as i64).filter(|start| *start > 0);
        let offsets = self.metadata.row_groups().iter().map(|group| start(group.columns().first()?));
        let is_sound = |all: &Vec<i64>| all.is_sorted() && all.iter().all(|it| it.unsigned_abs() < self.file_size);
        offsets.collect::<Option<_>>().filter(is_sound).unwrap_or_default()
    }

    pub(crate) fn is_int96(&self, leaf: &StoredLeaf) -> bool {
        self.metadata.file_metadata().schema_descr().column(leaf.index).physical_type() == Physical::INT96
    }

    fn chunks(&self, leaf: &StoredLeaf) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let index = leaf.index;
        self.metadata.row_groups().iter().filter_map(move |group| group.columns().get(index))
    }

    /// Counts a null in any of the column's parents too.
    fn nulls(&self, leaf: &StoredLeaf) -> Option<u64> {
        if self.metadata.file_metadata().schema_descr().column(leaf.index).max_def_level() == 0 {
            return Some(0);
        }
        self.chunks(leaf).try_fold(0_u64, |sum, chunk| sum.checked_add(chunk.statistics()?.null_count_opt()?))
    }

    pub(crate) fn proven(&self, leaf: &StoredLeaf, ty: &Type) -> Proven {
        let range = match self.bounds(leaf, ty, usize::MAX) {
            Bounds::Range(lower, upper) => upper.map(|upper| (lower, upper)),
            _ => None,
        };
        Proven { nulls: self.nulls(leaf), range }
    }

    /// A footer counts no NaNs, so that number stays unknown.
    pub(crate) fn metrics(
        &self,
        leaves: &[StoredLeaf],
        schema: &Schema,
        modes: &MetricsModes,
    ) -> BTreeMap<FieldId, ColumnMetrics> {
        let of_leaf = |leaf: &StoredLeaf| {
            let field = schema.field(leaf.target.as_ref()?.0)?;
            let mode = modes.0.get(&field.id()).filter(|mode| **mode != MetricsMode::None)?;
            let size =
                self.chunks(leaf).map(|chunk| chunk.compressed_size().unsigned_abs()).fold(0, u64::saturating_add);
            let mut metrics = ColumnMetrics::new().with_size(size);
            if schema.positions(field.id()).is_some() {
                metrics = metrics.with_value_count(self.rows).with_null_count(self.nulls(leaf));
                if let MetricsMode::Bounds(length) = mode {
                    let (lower, upper) = self.bounds(leaf, field.ty(), *length).to_bytes();
                    metrics = metrics.with_lower_bound(lower).with_upper_bound(upper);
                }
            }
            Some((field.id(), metrics))
        };
        leaves.iter().filter_map(of_leaf).collect()
    }

    fn bounds(&self, leaf: &StoredLeaf, ty: &Type, length: usize) -> Bounds {
        let mut bounds = Bounds::NoValues;
        for chunk in self.chunks(leaf) {
            let nulls = chunk.statistics().and_then(Statistics::null_count_opt).unwrap_or(0);
            if chunk.num_values().unsigned_abs() > nulls {
                bounds.merge(self.bounds_of_chunk(chunk, leaf, ty, length).unwrap_or(Bounds::Unknown));
            }
        }
        bounds
    }

    /// In the table's type, if the statistics can be trusted.
    fn bounds_of_chunk(
        &self,
        chunk: &ColumnChunkMetaData,
        leaf: &StoredLeaf,
        ty: &Type,
        length: usize,
    ) -> Option<Bounds> {
        let statistics = chunk.statistics().filter(|_| ty.is_ordered() && !self.is_int96(leaf))?;
        let is_bytes = matches!(chunk.column_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let is_ordered_well = match self.metadata.file_metadata().column_order(leaf.index) {
            ColumnOrder::UNKNOWN => false,
            // Old writers ordered bytes as signed.
            order => !is_bytes || (order != ColumnOrder::UNDEFINED && !statistics.is_min_max_deprecated()),
        };
        if !is_ordered_well {
            return None;
        }
        let bounds = match nanos_per_unit(&leaf.stored).zip(nanos_per_unit(&leaf.target.as_ref()?.1)) {
            Some((from, to)) if from != to => {
                let (min, max) = match statistics {
                    Statistics::Int32(it) => (i64::from(*it.min_opt()?), i64::from(*it.max_opt()?)),
                    Statistics::Int64(it) => (*it.min_opt()?, *it.max_opt()?),
                    _ => return None,
                };
                let rescaled = |units: i64| {
                    let nanos = i128::from(units) * i128::from(from);
                    Scalar::Integer(nanos.div_euclid(to.into())).to_value(ty)
                };
                Bounds::Range(rescaled(min)?, rescaled(max))
            }
            _ if leaf.stored == DataType::Float16 => return None,
            _ => Bounds::of_chunk(chunk, ty, length),
        };
        match &bounds {
            Bounds::Range(lower, upper) if lower.is_nan() || upper.as_ref().is_some_and(Value::is_nan) => None,
            Bounds::Range(lower, Some(upper)) if lower.as_scalar() > upper.as_scalar() => None,
            _ => Some(bounds),
        }
    }
}
