//! Parquet's statistics, read in the table's types.

use arrow_schema::DataType;
use parquet::basic::{ColumnOrder, Type as PhysicalType};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use sastrugi_arrow::internal::nanos_per_unit;
use sastrugi_spec::expr::{BoundExpr, Predicate};
use sastrugi_spec::internal::{ColumnStats, Scalar, decimal_from_bytes};
use sastrugi_spec::{FieldId, Type};

use super::FileScan;

/// What is left of the job's filter for one row group.
pub(super) fn row_group_residual(file: &FileScan, group: &RowGroupMetaData) -> BoundExpr {
    file.job.filter.rewrite(&mut |predicate| {
        let id = predicate.field_id();
        let stats = match (StoredColumn::of(file, predicate), file.columns.tested.plan.constant_of(id)) {
            (Some(column), _) => column.in_row_group(group),
            (_, Some(value)) if !varies_by_row(id) => ColumnStats::constant(value),
            _ => ColumnStats::UNKNOWN,
        };
        stats.residual(predicate)
    })
}

/// Whether a column's values are worked out from the row's position, whatever the file stores.
fn varies_by_row(id: FieldId) -> bool {
    matches!(id, FieldId::POS | FieldId::ROW_ID | FieldId::LAST_UPDATED_SEQUENCE_NUMBER)
}

/// The column that a predicate reads, and how its physical values relate to the table's.
pub(super) struct StoredColumn<'a> {
    pub(super) leaf: usize,
    physical: PhysicalType,
    order: ColumnOrder,
    stored: &'a DataType,
    /// A stored integer, times the first and divided by the second, is the table's.
    ratio: (i128, i128),
    nans: Option<u64>,
}

impl<'a> StoredColumn<'a> {
    pub(super) fn of(file: &'a FileScan, predicate: &Predicate) -> Option<Self> {
        let id = predicate.field_id();
        let leaf = file.columns.tested.plan.leaf_of(id).filter(|_| !varies_by_row(id))?;
        let (footer, (_, wanted)) = (file.metadata.file_metadata(), leaf.target.as_ref()?);
        let ratio = match (&leaf.stored, predicate.ty()) {
            (DataType::Decimal128(_, stored) | DataType::Decimal256(_, stored), Type::Decimal { scale, .. }) => {
                (10i128.checked_pow((i32::from(*scale) - i32::from(*stored)).try_into().ok()?)?, 1)
            }
            (stored, _) => match nanos_per_unit(stored).zip(nanos_per_unit(wanted)) {
                Some((from, to)) => ((from / to).max(1).into(), (to / from).max(1).into()),
                None => (1, 1),
            },
        };
        Some(Self {
            leaf: leaf.index,
            physical: footer.schema_descr().columns().get(leaf.index)?.physical_type(),
            order: footer
                .column_orders()
                .and_then(|orders| orders.get(leaf.index))
                .copied()
                .unwrap_or(ColumnOrder::UNDEFINED),
            stored: &leaf.stored,
            ratio,
            nans: file.job.nan_free.contains(&id).then_some(0),
        })
    }

    fn in_row_group<'s>(&self, group: &'s RowGroupMetaData) -> ColumnStats<'s> {
        let Some(stats) = group.column(self.leaf).statistics() else { return ColumnStats::UNKNOWN };
        let counted = ColumnStats::from_counts(Some(group.num_rows() as u64), stats.null_count_opt(), self.nans);
        match stats.is_min_max_deprecated() && self.is_bytes() {
            // Old writers ordered bytes as signed.
            true => counted,
            false => self.bounded(
                counted,
                stats.min_bytes_opt().and_then(|min| self.plain(min)),
                stats.max_bytes_opt().and_then(|max| self.plain(max)),
            ),
        }
    }

    /// The statistics of one page, which has `rows` rows.
    pub(super) fn in_page<'s>(&self, index: &'s ColumnIndexMetaData, page: usize, rows: u64) -> ColumnStats<'s> {
        let nulls = index.null_counts().and_then(|counts| u64::try_from(*counts.get(page)?).ok());
        if index.is_null_page(page) {
            // Some writers mark a page that they kept no statistics for in the same way.
            return if nulls == Some(rows) { ColumnStats::constant(None) } else { ColumnStats::UNKNOWN };
        }
        macro_rules! bounds {
            ($index:expr, $scalar:expr) => {
                ($index.min_value(page).and_then($scalar), $index.max_value(page).and_then($scalar))
            };
        }
        let (lower, upper) = match index {
            ColumnIndexMetaData::BOOLEAN(index) => bounds!(index, |value| self.integer((*value).into())),
            ColumnIndexMetaData::INT32(index) => bounds!(index, |value| self.integer((*value).into())),
            ColumnIndexMetaData::INT64(index) => bounds!(index, |value| self.integer((*value).into())),
            ColumnIndexMetaData::FLOAT(index) => bounds!(index, |value| Some(Scalar::Float((*value).into()))),
            ColumnIndexMetaData::DOUBLE(index) => bounds!(index, |value| Some(Scalar::Float(*value))),
            ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
                bounds!(index, |bytes| self.plain(bytes))
            }
            ColumnIndexMetaData::NONE | ColumnIndexMetaData::INT96(_) => (None, None),
        };
        self.bounded(ColumnStats::from_counts(Some(rows), nulls, self.nans), lower, upper)
    }

    fn bounded<'s>(
        &self,
        counted: ColumnStats<'s>,
        lower: Option<Scalar<'s>>,
        upper: Option<Scalar<'s>>,
    ) -> ColumnStats<'s> {
        match self.order {
            ColumnOrder::UNKNOWN => counted,
            ColumnOrder::UNDEFINED if self.is_bytes() => counted,
            _ => counted.with_bounds(lower, upper),
        }
    }

    fn is_bytes(&self) -> bool {
        matches!(self.physical, PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY)
    }

    /// A value in Parquet's plain encoding.
    fn plain<'s>(&self, bytes: &'s [u8]) -> Option<Scalar<'s>> {
        match (self.physical, self.stored) {
            (PhysicalType::BOOLEAN, _) => self.integer((*bytes.first()? != 0).into()),
            (PhysicalType::INT32, _) => self.integer(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            (PhysicalType::INT64, _) => self.integer(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            (PhysicalType::FLOAT | PhysicalType::DOUBLE, _) => Scalar::from_bytes(bytes, &Type::Double),
            (PhysicalType::INT96, _) | (_, DataType::Float16) => None,
            (_, DataType::Decimal128(..) | DataType::Decimal256(..)) => self.integer(decimal_from_bytes(bytes)?),
            _ => Some(Scalar::Bytes(bytes)),
        }
    }

    fn integer<'s>(&self, stored: i128) -> Option<Scalar<'s>> {
        let (times, divided_by) = self.ratio;
        (!self.stored.is_unsigned_integer())
            .then_some(Scalar::Integer(stored.checked_mul(times)?.div_euclid(divided_by)))
    }

    /// The bytes that a bloom filter hashed for this value of the table's type, if there is just one answer.
    pub(super) fn hashed_bytes(&self, value: Scalar<'_>, width: usize) -> Option<Vec<u8>> {
        if self.ratio != (1, 1) || self.stored.is_unsigned_integer() {
            return None;
        }
        match (value, self.physical) {
            (Scalar::Integer(value), PhysicalType::INT32) => Some(i32::try_from(value).ok()?.to_le_bytes().into()),
            (Scalar::Integer(value), PhysicalType::INT64) => Some(i64::try_from(value).ok()?.to_le_bytes().into()),
            (Scalar::Integer(value), PhysicalType::FIXED_LEN_BYTE_ARRAY) => {
                value.to_be_bytes().get(16usize.checked_sub(width)?..).map(Vec::from)
            }
            // Zero and NaN have more than one bit pattern.
            (Scalar::Float(value), _) if value == 0.0 || value.is_nan() => None,
            (Scalar::Float(value), PhysicalType::FLOAT) => Some((value as f32).to_le_bytes().into()),
            (Scalar::Float(value), PhysicalType::DOUBLE) => Some(value.to_le_bytes().into()),
            (Scalar::Bytes(bytes), _) => Some(bytes.into()),
            _ => None,
        }
    }
}

/// Whether a chunk of 32-bit integers may hold two values that are further apart than `i32::MAX`.
pub(super) fn spans_half_of_i32(chunk: &ColumnChunkMetaData) -> bool {
    match chunk.statistics() {
        Some(Statistics::Int32(stats)) => stats
            .min_opt()
            .zip(stats.max_opt())
            .is_none_or(|(min, max)| max.checked_sub(*min).is_none_or(|span| span < 0)),
        _ => true,
    }
}
