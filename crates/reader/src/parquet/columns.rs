//! Which of a file's columns are decoded at each step, and into which Arrow types.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ParquetMetaData;
use sastrugi_arrow::internal::{ConformById, Leaf};
use sastrugi_spec::{Field, Result, Schema};

use super::{flat, undecodable};
use crate::read::FileJob;

/// Columns that are decoded together.
pub(super) struct Step {
    pub(super) plan: ConformById,
    /// The leaves that the fast path decodes, each with its place among the stored columns that are read, and its field.
    pub(super) flat: Vec<(usize, usize, FieldRef)>,
    /// For the other leaves, if there are any.
    pub(super) levels: Option<FieldLevels>,
}

impl Step {
    fn new(footer: &ParquetMetaData, stored: &Fields, job: &FileJob, columns: &Schema) -> Result<Arc<Self>> {
        let plan = job.bind(stored, columns)?;
        let (mut flat, mut others, mut wanted) = (Vec::new(), Vec::new(), HashMap::new());
        for (place, leaves) in plan.leaves().chunk_by(|a, b| a.column == b.column).enumerate() {
            for leaf in leaves {
                let direct = direct_type(footer, leaf);
                let ty = direct.as_ref().unwrap_or(&leaf.stored);
                if footer.row_groups().iter().all(|group| flat::supports(group.column(leaf.index), ty)) {
                    let field = stored[leaf.column].as_ref().clone().with_data_type(ty.clone());
                    flat.push((leaf.index, place, Arc::new(field)));
                } else {
                    others.push(leaf.index);
                    wanted.extend(direct.map(|ty| (leaf.index, ty)));
                }
            }
        }
        let levels = (!others.is_empty()).then(|| {
            let hint = (!wanted.is_empty()).then(|| retype(stored, &wanted, &mut 0));
            let descriptor = footer.file_metadata().schema_descr();
            parquet_to_arrow_field_levels(descriptor, ProjectionMask::leaves(descriptor, others), hint.as_ref())
        });
        Ok(Arc::new(Self { plan, flat, levels: levels.transpose().map_err(undecodable)? }))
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
fn direct_type(footer: &ParquetMetaData, leaf: &Leaf) -> Option<DataType> {
    let (_, wanted) = leaf.target.as_ref()?;
    let physical = footer.file_metadata().schema_descr().columns().get(leaf.index)?.physical_type();
    Some(match (&leaf.stored, wanted) {
        (DataType::Utf8, DataType::Utf8View | DataType::Dictionary(..)) => wanted.clone(),
        (DataType::Binary, DataType::BinaryView) => wanted.clone(),
        // The decoder's own choice, nanoseconds, ends in the year 2262.
        (_, DataType::Timestamp(..)) if physical == PhysicalType::INT96 => wanted.clone(),
        _ => return None,
    })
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
