//! Dividing rows among partitions, with one `Partition` built for each group rather than for each row.

use std::hash::Hash;
use std::sync::Arc;

use ahash::AHashMap;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, DecimalType, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use sastrugi_arrow::{apply_transform, nested_column, value_at};
use sastrugi_spec::{Error, FieldId, Partition, PartitionSpec, Result, Schema, Transform, Type};

use super::piece::{Piece, Rows};
use crate::footprint::{overhead_bytes, value_bytes};

/// A partition's rows get arrays of their own if their values are this many times what the arrays cost.
const MIN_VALUES_PER_OVERHEAD: usize = 8;

/// A partition spec, bound to the columns of a schema.
#[derive(Debug)]
pub(crate) struct Splitter {
    /// Each with its field's name. `None` for a field that is always null.
    keys: Vec<Option<(String, Key)>>,
}

/// A transform of one column.
#[derive(Debug)]
pub(super) struct Key {
    positions: Vec<usize>,
    source: Type,
    transform: Transform,
}

impl Splitter {
    pub(crate) fn new(spec: &PartitionSpec, schema: &Schema) -> Result<Self> {
        let keys = spec.fields().iter().map(|field| {
            let refuse = |error: Error| Err(error.context(format_args!("partition field {}", field.name())));
            match (field.transform(), field.source_id().and_then(|id| Key::new(field.transform(), id, schema))) {
                (Transform::Void, _) => Ok(None),
                (Transform::Unknown(name), _) => {
                    refuse(Error::unsupported(format_args!("writing with the transform {name}")))
                }
                (_, Some(key)) => Ok(Some((field.name().to_owned(), key))),
                (transform, _) => refuse(Error::invalid(format_args!("the schema has no column for its {transform}"))),
            }
        });
        Ok(Self { keys: keys.collect::<Result<_>>()? })
    }

    /// The rows of each partition, in their order of arrival.
    pub(super) fn split(&self, batches: Vec<RecordBatch>) -> Result<Vec<Piece>> {
        let own = |partition: &Partition, batch| Piece { partition: partition.clone(), rows: Rows::Own(batch) };
        let Some(first) = batches.first() else { return Ok(Vec::new()) };
        if self.keys.iter().all(Option::is_none) {
            let partition: Partition = self.keys.iter().map(|_| None).collect();
            return Ok(batches.into_iter().map(|batch| own(&partition, batch)).collect());
        }
        let groups = self.group_all(&batches)?;
        if let [(partition, _)] = &groups[..] {
            let rows = concat_batches(first.schema_ref(), &batches).map_err(Error::invalid)?;
            return Ok(vec![own(partition, rows)]);
        }
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let row_bytes = batches.iter().map(value_bytes).sum::<usize>() / rows.max(1);
        let least_bytes = MIN_VALUES_PER_OVERHEAD * overhead_bytes(first);
        let is_short = |members: &UInt32Array| members.len() * row_bytes < least_bytes;

        let (short, long): (Vec<_>, Vec<_>) = groups.iter().map(|(_, members)| members).partition(|it| is_short(it));
        let shared = UInt32Array::from(short.iter().map(|members| &members.values()[..]).collect::<Vec<_>>().concat());
        let mut gathered = gather(batches, &[vec![&shared], long].concat())?.into_iter();
        let (shared, mut start) = (gathered.next().map(Arc::new), 0);
        let pieces = groups.into_iter().filter_map(|(partition, members)| {
            let rows = if is_short(&members) {
                start += members.len();
                Rows::Shared(shared.clone()?, start - members.len()..start)
            } else {
                Rows::Own(gathered.next()?)
            };
            Some(Piece { partition, rows })
        });
        Ok(pieces.collect())
    }

    /// Each partition that has rows, with their numbers in ascending order.
    pub(crate) fn group(&self, rows: &RecordBatch) -> Result<Vec<(Partition, UInt32Array)>> {
        self.group_all(std::slice::from_ref(rows))
    }

    fn group_all(&self, batches: &[RecordBatch]) -> Result<Vec<(Partition, UInt32Array)>> {
        let typed = |(name, key): &(String, Key)| key.partition_values(name, batches);
        let values: Vec<Option<(ArrayRef, Type)>> =
            self.keys.iter().map(|key| key.as_ref().map(typed).transpose()).collect::<Result<_>>()?;
        let mut groups = Groups::new(batches.iter().map(RecordBatch::num_rows).sum());
        values.iter().flatten().try_for_each(|(array, _)| groups.divide_by(array))?;
        let partition_of = |members: &UInt32Array| -> Result<Partition> {
            let row = members.value(0) as usize;
            values.iter().map(|key| key.as_ref().map_or(Ok(None), |(array, ty)| value_at(array, row, ty))).collect()
        };
        groups.members().into_iter().map(|members| Ok((partition_of(&members)?, members))).collect()
    }
}

impl Key {
    /// `None` if the schema has no such column, or the transform is unknown or does not take its type.
    pub(super) fn new(transform: &Transform, source_id: FieldId, schema: &Schema) -> Option<Self> {
        let source = schema.field(source_id)?.ty().clone();
        let usable = transform.accepts(&source) && !matches!(transform, Transform::Unknown(_));
        Some(Self { positions: schema.positions(source_id).filter(|_| usable)?, source, transform: transform.clone() })
    }

    pub(super) fn result_type(&self) -> Type {
        self.transform.result_type(&self.source)
    }

    pub(super) fn source(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        nested_column(rows, &self.positions)
    }

    pub(super) fn values(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        apply_transform(&self.transform, &self.source(rows)?, &self.source)
    }

    fn partition_values(&self, name: &str, batches: &[RecordBatch]) -> Result<(ArrayRef, Type)> {
        let values = batches.iter().map(|rows| self.storable_values(name, rows)).collect::<Result<_>>()?;
        Ok((joined(values)?, self.result_type()))
    }

    /// Truncation can give the most negative decimals one digit more than their type has. Iceberg Java reads such a
    /// partition, but fails every commit that has to rewrite its manifest.
    fn storable_values(&self, name: &str, rows: &RecordBatch) -> Result<ArrayRef> {
        let (values, ty) = (self.values(rows)?, self.result_type());
        if let (Some(decimals), Type::Decimal { precision, .. }) = (values.as_primitive_opt::<Decimal128Type>(), &ty) {
            let overflows = |value| !Decimal128Type::is_valid_decimal_precision(value, *precision);
            if let Some(row) = decimals.iter().position(|value| value.is_some_and(overflows)) {
                let value = self.source(rows)?.as_primitive::<Decimal128Type>().value_as_string(row);
                let error = Error::invalid(format_args!("{} of {value} does not fit {ty}", self.transform));
                return Err(error.context(format_args!("partition field {name}")));
            }
        }
        Ok(values)
    }
}

/// A batch for each list of rows. It goes a column at a time, so that the random reads stay in the cache and each
/// source is freed early.
fn gather(batches: Vec<RecordBatch>, lists: &[&UInt32Array]) -> Result<Vec<RecordBatch>> {
    let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(Vec::new()) };
    let mut columns = vec![Vec::new(); schema.fields().len()];
    for batch in batches {
        columns.iter_mut().zip(batch.into_parts().1).for_each(|(column, part)| column.push(part));
    }
    let mut gathered: Vec<_> = lists.iter().map(|_| Vec::with_capacity(columns.len())).collect();
    for column in columns {
        let column = joined(column)?;
        for (arrays, rows) in gathered.iter_mut().zip(lists) {
            arrays.push(arrow_select::take::take(&column, rows, None).map_err(Error::invalid)?);
        }
    }
    gathered.into_iter().map(|columns| RecordBatch::try_new(schema.clone(), columns).map_err(Error::invalid)).collect()
}

fn joined(parts: Vec<ArrayRef>) -> Result<ArrayRef> {
    arrow_select::concat::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(Error::invalid)
}

/// The group of each row. Groups are numbered from 0, and none is empty.
struct Groups {
    of_row: Vec<u32>,
    count: usize,
}

impl Groups {
    fn new(rows: usize) -> Self {
        Self { of_row: vec![0; rows], count: rows.min(1) }
    }

    /// Splits each group wherever its rows differ in `values`. All NaNs are alike, and the two zeros are not.
    fn divide_by(&mut self, values: &dyn Array) -> Result<()> {
        let identity = |value: f64| (if value.is_nan() { f64::NAN } else { value }).to_bits();
        match values.data_type() {
            DataType::Null => {}
            DataType::Boolean => self.divide(values.as_boolean().iter()),
            DataType::Utf8 => self.divide(values.as_string::<i32>().iter()),
            DataType::Binary => self.divide(values.as_binary::<i32>().iter()),
            DataType::FixedSizeBinary(_) => self.divide(values.as_fixed_size_binary().iter()),
            DataType::Decimal128(..) => self.divide(values.as_primitive::<Decimal128Type>().iter()),
            DataType::Float32 => {
                self.divide(values.as_primitive::<Float32Type>().iter().map(|value| Some(identity(value?.into()))));
            }
            DataType::Float64 => self.divide(values.as_primitive::<Float64Type>().iter().map(|it| it.map(identity))),
            other => {
                let integers = arrow_cast::cast(values, &DataType::Int64);
                let integers = integers.map_err(|_| Error::unsupported(format_args!("partitioning by {other}")))?;
                self.divide(integers.as_primitive::<Int64Type>().iter());
            }
        }
        Ok(())
    }

    fn divide<K: Copy + Eq + Hash>(&mut self, values: impl Iterator<Item = K>) {
        let mut numbers = AHashMap::new();
        let mut previous = None;
        for (group, value) in self.of_row.iter_mut().zip(values) {
            let key = (*group, value);
            *group = match previous {
                // Sorted input repeats its key, and needs no hashing.
                Some((previous_key, number)) if previous_key == key => number,
                _ => {
                    let unused = numbers.len() as u32;
                    *numbers.entry(key).or_insert(unused)
                }
            };
            previous = Some((key, *group));
        }
        self.count = numbers.len();
    }

    /// The rows of each group, ascending.
    fn members(self) -> Vec<UInt32Array> {
        let mut sizes = vec![0; self.count];
        self.of_row.iter().for_each(|group| sizes[*group as usize] += 1);
        let mut members: Vec<_> = sizes.into_iter().map(Vec::with_capacity).collect();
        for (row, group) in (0_u32..).zip(self.of_row) {
            members[group as usize].push(row);
        }
        members.into_iter().map(UInt32Array::from).collect()
    }
}
