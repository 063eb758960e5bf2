//! Lists and maps in any layout.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, OffsetSizeTrait, StructArray, UInt64Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, FieldRef};
use sastrugi_spec::{Field, ListType, MapType, Type};

use super::misfit::{Fit, Misfit};
use super::{column, mismatch};

pub(super) fn list(input: &ArrayRef, ty: &ListType, element: &FieldRef) -> Fit<ArrayRef> {
    let (values, ranges) = match input.data_type() {
        DataType::List(_) => (input.as_list::<i32>().values(), between(input.as_list::<i32>().value_offsets())),
        DataType::LargeList(_) => (input.as_list::<i64>().values(), between(input.as_list::<i64>().value_offsets())),
        DataType::ListView(_) => viewed::<i32>(input),
        DataType::LargeListView(_) => viewed::<i64>(input),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            (input.as_fixed_size_list().values(), (0..input.len()).map(|row| row * size..(row + 1) * size).collect())
        }
        _ => return Err(mismatch(input, &Type::List(ty.clone()))),
    };
    let contents = Contents::of(input, ranges)?;
    let elements = contents.conform(values, ty.element(), element.data_type())?;
    Ok(Arc::new(ListArray::try_new(element.clone(), contents.offsets, elements, input.nulls().cloned())?))
}

pub(super) fn map(input: &ArrayRef, ty: &MapType, entry: &FieldRef) -> Fit<ArrayRef> {
    let (Some(maps), DataType::Struct(halves)) = (input.as_map_opt(), entry.data_type()) else {
        return Err(mismatch(input, &Type::Map(ty.clone())));
    };
    let contents = Contents::of(input, between(maps.value_offsets()))?;
    let columns = [(maps.keys(), ty.key()), (maps.values(), ty.value())].into_iter().zip(halves);
    let columns = columns.map(|((values, field), half)| contents.conform(values, field, half.data_type()));
    let entries = StructArray::try_new(halves.clone(), columns.collect::<Fit<_>>()?, None)?;
    Ok(Arc::new(MapArray::try_new(entry.clone(), contents.offsets, entries, input.nulls().cloned(), false)?))
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.iter().zip(offsets.iter().skip(1)).map(|(start, end)| start.as_usize()..end.as_usize()).collect()
}

fn viewed<O: OffsetSizeTrait>(input: &ArrayRef) -> (&ArrayRef, Vec<Range<usize>>) {
    let lists = input.as_list_view::<O>();
    let views = lists.value_offsets().iter().zip(lists.value_sizes());
    (lists.values(), views.map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize()).collect())
}

/// The part of a child array that a column's rows refer to. The rest belongs to null rows or to other slices.
struct Contents {
    offsets: OffsetBuffer<i32>,
    /// In row order, with neighbours joined.
    ranges: Vec<Range<usize>>,
}

impl Contents {
    fn of(input: &dyn Array, rows: Vec<Range<usize>>) -> Fit<Self> {
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        offsets.push(0);
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut total = 0_usize;
        for (row, range) in rows.into_iter().enumerate() {
            if input.is_valid(row) && !range.is_empty() {
                total += range.len();
                match ranges.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => ranges.push(range),
                }
            }
            offsets.push(i32::try_from(total).map_err(|_| Misfit::at(row, "the batch has too many elements"))?);
        }
        Ok(Self { offsets: OffsetBuffer::new(offsets.into()), ranges })
    }

    fn conform(&self, values: &ArrayRef, field: &Field, target: &DataType) -> Fit<ArrayRef> {
        let used = match self.ranges.as_slice() {
            [] => values.slice(0, 0),
            [only] => values.slice(only.start, only.len()),
            several => {
                let indices = UInt64Array::from_iter_values(several.iter().cloned().flatten().map(|at| at as u64));
                arrow_select::take::take(values, &indices, None)?
            }
        };
        column(&used, None, field, target).map_err(|misfit| misfit.in_container(&self.offsets).within(field.name()))
    }
}
