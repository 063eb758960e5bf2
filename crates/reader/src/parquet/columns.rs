//! Which of a file's columns are decoded at each step, and into which Arrow types.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use sastrugi_arrow::internal::{ConformById, Leaf};
use sastrugi_spec::{Field, Result, Schema};

use super::undecodable;
use crate::read::FileJob;

/// Columns that are decoded together.
pub(super) struct Step {
    pub(super) plan: ConformById,
    pub(super) levels: FieldLevels,
}

impl Step {
    fn new(footer: &ParquetMetaData, stored: &Fields, job: &FileJob, columns: &Schema) -> Result<Arc<Self>> {
        let plan = job.bind(stored, columns)?;
        let wanted: HashMap<usize, DataType> =
            plan.leaves().iter().filter_map(|leaf| direct_type(footer, leaf)).collect();
        let hint = (!wanted.is_empty()).then(|| retype(stored, &wanted, &mut 0));
        let descriptor = footer.file_metadata().schema_descr();
        let mask = ProjectionMask::leaves(descriptor, plan.leaves().iter().map(|leaf| leaf.index));
        let levels = parquet_to_arrow_field_levels(descriptor, mask, hint.as_ref()).map_err(undecodable)?;
        Ok(Arc::new(Self { plan, levels }))
    }

    pub(super) fn leaves(&self) -> impl Iterator<Item = usize> {
        self.plan.leaves().iter().map(|leaf| leaf.index)
    }
}

pub(super) struct ColumnPlan {
    stored: Fields,
    /// The columns to return.
    pub(super) returned: Arc<Step>,
    /// The columns that decide which rows are returned.
    pub(super) tested: Arc<Step>,
    /// For each returned column, its place among the tested ones if it is one of them.
    pub(super) reusable: Vec<Option<usize>>,
    /// The returned columns that are not also tested.
    remaining: OnceLock<Result<Arc<Step>>>,
}

impl ColumnPlan {
    pub(super) fn new(footer: &ParquetMetaData, job: &FileJob) -> Result<Self> {
        // Without the file's key-value metadata, so that a foreign Arrow schema in it has no say in the types.
        let stored = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None).map_err(undecodable)?.fields;
        let place = |column: &Field| job.tested.positions(column.id())?.first().copied();
        let reusable =
            job.projection.fields().iter().map(|column| place(column).filter(|at| job.tested.fields()[*at] == *column));
        Ok(Self {
            returned: Step::new(footer, &stored, job, &job.projection)?,
            tested: Step::new(footer, &stored, job, &job.tested)?,
            reusable: reusable.collect(),
            remaining: OnceLock::new(),
            stored,
        })
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        self.returned.plan.schema()
    }

    pub(super) fn remaining(&self, footer: &ParquetMetaData, job: &FileJob) -> Result<Arc<Step>> {
        let step = self.remaining.get_or_init(|| {
            let columns = job.projection.fields().iter().zip(&self.reusable).filter(|(_, tested)| tested.is_none());
            Step::new(footer, &self.stored, job, &Schema::new(columns.map(|(column, _)| column.clone()))?)
        });
        step.clone()
    }

    /// Every leaf that either step reads, each once.
    pub(super) fn all_leaves(&self) -> impl Iterator<Item = usize> {
        let mut leaves: Vec<usize> = self.returned.leaves().chain(self.tested.leaves()).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves.into_iter()
    }
}

/// The type that the decoder should produce, if not the one that it would choose.
fn direct_type(footer: &ParquetMetaData, leaf: &Leaf) -> Option<(usize, DataType)> {
    let (_, wanted) = leaf.target.as_ref()?;
    let physical = footer.file_metadata().schema_descr().columns().get(leaf.index)?.physical_type();
    let direct = match (&leaf.stored, wanted) {
        (DataType::Utf8, DataType::Utf8View | DataType::Dictionary(..)) => wanted.clone(),
        (DataType::Binary, DataType::BinaryView) => wanted.clone(),
        // Conforming spells a small dictionary out faster than the decoder does.
        (DataType::Utf8, DataType::Utf8)
            if footer.row_groups().iter().all(|group| holds_codes(group.column(leaf.index))) =>
        {
            DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
        }
        // The decoder's own choice, nanoseconds, ends in the year 2262.
        (_, DataType::Timestamp(..)) if physical == PhysicalType::INT96 => wanted.clone(),
        _ => return None,
    };
    Some((leaf.index, direct))
}

/// Whether a chunk is a small dictionary and keys into it throughout, which then take under two bytes a value.
fn holds_codes(chunk: &ColumnChunkMetaData) -> bool {
    let only = |encoding| chunk.page_encoding_stats_mask().is_some_and(|encodings| encodings.is_only(encoding));
    (only(Encoding::RLE_DICTIONARY) || only(Encoding::PLAIN_DICTIONARY))
        && chunk.uncompressed_size() / 2 < chunk.num_values()
}

/// The same fields, with the leaves in `wanted` given other types.
fn retype(fields: &[FieldRef], wanted: &HashMap<usize, DataType>, next_leaf: &mut usize) -> Fields {
    fields.iter().map(|field| retype_one(field, wanted, next_leaf)).collect()
}

fn retype_one(field: &FieldRef, wanted: &HashMap<usize, DataType>, next_leaf: &mut usize) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(retype(fields, wanted, next_leaf)),
        DataType::List(element) => DataType::List(retype_one(element, wanted, next_leaf)),
        DataType::Map(entry, sorted) => DataType::Map(retype_one(entry, wanted, next_leaf), *sorted),
        _ => {
            *next_leaf += 1;
            let Some(data_type) = wanted.get(&(*next_leaf - 1)) else { return field.clone() };
            data_type.clone()
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
