//! The footers of Parquet files that other programs wrote.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{DataType, Fields};
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::statistics::Statistics;
use sastrugi_arrow::internal::{Leaf as StoredLeaf, nanos_per_unit};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::ColumnMetrics;
use sastrugi_spec::{Error, FieldId, Result, Schema, Type, Value};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

use super::bounds::Bounds;
use super::layout::Layout;
use super::metrics_mode::{MetricsMode, modes};
use crate::properties::Properties;

/// Most footers come with the first request.
const TAIL_BYTES: u64 = 64 << 10;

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
        let not_parquet =
            || Error::invalid("it does not end in a Parquet footer: it is cut short, or of another format");
        if file_size < 12 {
            return Err(not_parquet());
        }
        let tail = storage.read_range(location, file_size.saturating_sub(TAIL_BYTES)..file_size).await?;
        let length = match tail.last_chunk() {
            Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([a, b, c, d])),
            Some([.., b'P', b'A', b'R', b'E']) => return Err(Error::unsupported("adding an encrypted Parquet file")),
            _ => return Err(not_parquet()),
        };
        let start = (file_size - 8).checked_sub(length).ok_or_else(not_parquet)?;
        let bytes = match (tail.len() as u64).checked_sub(length + 8) {
            Some(offset) => tail.slice(offset as usize..tail.len() - 8),
            None => storage.read_range(location, start..file_size - 8).await?,
        };
        compute(move || {
            let undecodable = |error| Error::corrupt("its footer cannot be decoded").with_source(error);
            let metadata = ParquetMetaDataReader::decode_metadata(&bytes).map_err(undecodable)?;
            let descriptor = metadata.file_metadata().schema_descr();
            let columns = parquet::arrow::parquet_to_arrow_schema(descriptor, None).map_err(undecodable)?.fields;
            let mut counts = metadata.row_groups().iter().map(|group| group.num_rows());
            let rows = counts.try_fold(0_i64, |sum, rows| sum.checked_add(rows).filter(|_| rows >= 0));
            let rows = rows.ok_or_else(|| Error::corrupt("a row group has an impossible number of rows"))?;
            Ok(Self { file_size, rows: rows.unsigned_abs(), columns, metadata })
        })
        .await
    }

    /// Where each row group starts, or nothing if the footer's offsets make no sense.
    pub(crate) fn split_offsets(&self) -> Vec<i64> {
        let start = |chunk: &ColumnChunkMetaData| {
            [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())]
                .into_iter()
                .flatten()
                .filter(|it| *it > 0)
                .min()
        };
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
                    metrics = metrics.with_lower(lower).with_upper(upper);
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
