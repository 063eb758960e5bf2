//! The orders that rows can be put in, as bytes to compare.

use std::sync::Arc;

use arrow_array::{BinaryArray, RecordBatch};
use arrow_row::{RowConverter, Rows, SortField};
use futures::TryStreamExt;
use sastrugi_arrow::internal::to_arrow_type;
use sastrugi_arrow::{StringLayout, nested_column};
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::read_numbered;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{ColumnPath, Error, FieldId, Result, ScanTask, Schema, SortOrder, SortOrderId};
use sastrugi_storage::internal::{CORES, compute};
use sastrugi_writer::internal::Sorter;

const MOST_Z_COLUMNS: usize = 8;
/// About this many values of each column give the ranks of all.
const SAMPLE_ROWS: u64 = 8192;
/// Values that are alike in so many bytes share a rank.
const SAMPLED_BYTES: usize = 128;

pub(super) type KeyMaker = Box<dyn Fn(&RecordBatch) -> Result<BinaryArray> + Send + Sync>;

pub(crate) enum Order {
    /// With its id, if it is one of the table's.
    Sorted(Arc<Sorter>, Option<SortOrderId>),
    Z(Arc<ZColumns>),
}

pub(crate) struct ZColumns {
    table: Schema,
    columns: Vec<(FieldId, RowConverter)>,
}

impl Order {
    /// `None` if it has no keys, or one that cannot be computed.
    pub(crate) fn sorted(order: &SortOrder, metadata: &TableMetadata) -> Option<Self> {
        let known = metadata.sort_orders().iter().find(|known| known.fields() == order.fields());
        Some(Self::Sorted(Sorter::new(order, metadata.current_schema())?.into(), known.map(SortOrder::id)))
    }

    pub(super) fn z(names: &[ColumnPath], table: &Schema) -> Result<Self> {
        if !(1..=MOST_Z_COLUMNS).contains(&names.len()) {
            return Err(Error::invalid(format_args!("a z-order takes from 1 to {MOST_Z_COLUMNS} columns")));
        }
        let column = |name: &ColumnPath| match table.resolve(name)? {
            field if field.ty().is_ordered() && table.positions(field.id()).is_some() => {
                let encoder = RowConverter::new(vec![SortField::new(to_arrow_type(field.ty(), StringLayout::Plain))]);
                Ok((field.id(), encoder.map_err(Error::invalid)?))
            }
            _ => {
                Err(Error::invalid("a z-order takes fields that have an order, outside lists and maps")
                    .with_field(name))
            }
        };
        Ok(Self::Z(ZColumns { table: table.clone(), columns: names.iter().map(column).collect::<Result<_>>()? }.into()))
    }

    pub(super) fn id(&self) -> Option<SortOrderId> {
        if let Self::Sorted(_, id) = self { *id } else { None }
    }

    /// A z-order first samples `tasks`. It interleaves ranks, and not the values' own bits, so that each column has an
    /// equal say however its values are spread.
    pub(super) async fn keys(&self, reader: &TaskReader, tasks: &[ScanTask]) -> Result<KeyMaker> {
        Ok(match self {
            Self::Sorted(sorter, _) => {
                let sorter = sorter.clone();
                Box::new(move |rows| sorter.encode(rows)?.try_into_binary().map_err(Error::invalid))
            }
            Self::Z(columns) => {
                let (samples, columns) = (columns.sample(reader, tasks).await?, columns.clone());
                Box::new(move |rows| Ok(interleaved(&columns.encode(&columns.table, rows)?, &samples, rows.num_rows())))
            }
        })
    }
}

/// Encoded values of one column, sorted.
type Sample = Vec<Box<[u8]>>;

impl ZColumns {
    fn encode(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<Rows>> {
        let encode = |(id, encoder): &(FieldId, RowConverter)| {
            let values = nested_column(rows, &schema.positions(*id).unwrap_or_default())?;
            encoder.convert_columns(&[values]).map_err(Error::invalid)
        };
        self.columns.iter().map(encode).collect()
    }

    async fn sample(self: &Arc<Self>, reader: &TaskReader, tasks: &[ScanTask]) -> Result<Vec<Sample>> {
        let projection = self.table.select(self.columns.iter().map(|(id, _)| *id));
        let one_in = (tasks.iter().map(ScanTask::record_count).sum::<u64>() / SAMPLE_ROWS).max(1);
        let tasks: Vec<_> = tasks.iter().map(|task| (task.reshaped(&projection, BoundExpr::True), None)).collect();
        let (mut samples, mut seen) = (vec![Sample::new(); self.columns.len()], 0_u64);
        let mut batches = read_numbered(reader, tasks.into_iter(), *CORES);
        while let Some((_, rows)) = batches.try_next().await? {
            let (columns, projection, first) = (self.clone(), projection.clone(), seen);
            seen += rows.num_rows() as u64;
            samples = compute(move || {
                // A fixed stride would fall in step with values that repeat.
                let is_drawn = |row: &usize| {
                    ((first + *row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24).is_multiple_of(one_in)
                };
                for (sample, values) in samples.iter_mut().zip(columns.encode(&projection, &rows)?) {
                    sample.extend((0..rows.num_rows()).filter(is_drawn).map(|row| start_of(&values, row).into()));
                }
                Ok(samples)
            })
            .await?;
        }
        samples.iter_mut().for_each(|sample| sample.sort_unstable());
        Ok(samples)
    }
}

fn start_of(values: &Rows, row: usize) -> &[u8] {
    let bytes = values.row(row).data();
    &bytes[..bytes.len().min(SAMPLED_BYTES)]
}

fn interleaved(columns: &[Rows], samples: &[Sample], rows: usize) -> BinaryArray {
    let key = |row: usize| {
        let mut ranks = [0_u16; MOST_Z_COLUMNS];
        for ((rank, values), sample) in ranks.iter_mut().zip(columns).zip(samples) {
            let below = sample.partition_point(|value| **value < *start_of(values, row));
            *rank = ((below << 16) / sample.len().max(1)).try_into().unwrap_or(u16::MAX);
        }
        let bits = (0..16).rev().flat_map(|bit| ranks[..columns.len()].iter().map(move |rank| rank >> bit & 1));
        bits.fold(0_u128, |key, bit| key << 1 | u128::from(bit)).to_be_bytes()
    };
    BinaryArray::from_iter_values((0..rows).map(key))
}
