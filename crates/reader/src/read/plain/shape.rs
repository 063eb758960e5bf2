//! A file's own columns in Arrow: their declared types, which of them are wanted, and nested arrays of them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, ListArray, MapArray, PrimitiveArray, RecordBatch, StructArray,
    make_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields, Schema, UnionFields, UnionMode};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use sastrugi_arrow::internal::Leaf;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use crate::read::assemble;

/// Counts a file's leaves as a walk of its schema passes them, depth first.
pub(crate) struct Leaves<'a> {
    wanted: &'a [Leaf],
    next: usize,
}

impl<'a> Leaves<'a> {
    pub(super) fn new(wanted: &'a [Leaf]) -> Self {
        Self { wanted, next: 0 }
    }

    /// Passes one leaf, and returns it if it is wanted.
    pub(crate) fn pass(&mut self) -> Option<&'a Leaf> {
        self.next += 1;
        let (leaf, rest) = self.wanted.split_first().filter(|(leaf, _)| leaf.index + 1 == self.next)?;
        self.wanted = rest;
        Some(leaf)
    }
}

/// A column that may hold nulls: whether the table allows them is checked on its values.
pub(crate) fn field(name: &str, data_type: DataType, id: Option<i32>) -> Field {
    let id = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
    Field::new(name, data_type, true).with_metadata(HashMap::from_iter(id))
}

pub(crate) fn map_type(key: Field, value: Field) -> DataType {
    DataType::Map(Arc::new(Field::new_struct("key_value", vec![key, value], false)), false)
}

/// Stands for a union, which no Iceberg type matches. Only a scan that asks for the column fails.
pub(crate) fn union_type() -> DataType {
    DataType::Union(UnionFields::empty(), UnionMode::Sparse)
}

/// Where each string, or each list, of a batch ends.
pub(crate) struct Offsets(Vec<i32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    /// Batches are bounded far below what an offset can count.
    #[inline]
    pub(crate) fn push(&mut self, length: usize) {
        let end = self.0.last().map_or(0, |end| end.saturating_add(length.try_into().unwrap_or(i32::MAX)));
        self.0.push(end);
    }

    fn finish(self) -> OffsetBuffer<i32> {
        OffsetBuffer::new(self.0.into())
    }
}

pub(crate) fn row_too_large() -> Error {
    Error::corrupt(format_args!("one row decodes to more than the limit of {MAX_BLOCK_BYTES} bytes"))
}

/// Strings and fixed values leave as binary too. They are checked when they become the table's type.
pub(crate) fn binary(offsets: Offsets, bytes: Vec<u8>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(BinaryArray::try_new(offsets.finish(), bytes.into(), nulls).map_err(Error::corrupt)?))
}

fn named(columns: Vec<(&str, ArrayRef)>) -> (Fields, Vec<ArrayRef>) {
    let fields = columns.iter().map(|(name, column)| Field::new(*name, column.data_type().clone(), true)).collect();
    (fields, columns.into_iter().map(|(_, column)| column).collect())
}

pub(crate) fn batch(columns: Vec<(&str, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let (fields, columns) = named(columns);
    assemble(Arc::new(Schema::new(fields)), columns, rows)
}

pub(crate) fn structure(columns: Vec<(&str, ArrayRef)>, nulls: Option<NullBuffer>, rows: usize) -> Result<ArrayRef> {
    let (fields, columns) = named(columns);
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, nulls, rows).map_err(Error::corrupt)?))
}

pub(crate) fn list(offsets: Offsets, elements: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let element = Arc::new(Field::new("element", elements.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(element, offsets.finish(), elements, nulls).map_err(Error::corrupt)?))
}

pub(crate) fn map(offsets: Offsets, keys: ArrayRef, values: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if keys.logical_null_count() > 0 {
        return Err(Error::corrupt("a map has a null key"));
    }
    let halves = Fields::from(vec![
        Field::new("key", keys.data_type().clone(), false),
        Field::new("value", values.data_type().clone(), true),
    ]);
    let entry = Arc::new(Field::new_struct("key_value", halves.clone(), false));
    let entries = StructArray::try_new(halves, vec![keys, values], None).map_err(Error::corrupt)?;
    Ok(Arc::new(MapArray::try_new(entry, offsets.finish(), entries, nulls, false).map_err(Error::corrupt)?))
}

/// Numbers of the type `data_type`, whose values they must be the native form of.
pub(crate) fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    data_type: &DataType,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let array = PrimitiveArray::<T>::try_new(values.into(), nulls).map_err(Error::corrupt)?;
    array.into_data().into_builder().data_type(data_type.clone()).build().map(make_array).map_err(Error::corrupt)
}
