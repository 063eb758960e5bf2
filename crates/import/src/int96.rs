//! The types that a Parquet file's INT96 timestamps are read as. They state no unit and no zone.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, TimeUnit};
use parquet::column::reader::ColumnReader;
use parquet::errors::Result;
use parquet::file::reader::FileReader;
use sastrugi_spec::{Field, Type};

use crate::import::BATCH_ROWS;
use crate::names::Names;

/// The unit that holds every value of a leaf, if one does. The `parquet` crate would cut off or wrap around the others.
pub(crate) fn unit_of(file: &dyn FileReader, leaf: usize) -> Result<Option<TimeUnit>> {
    let (mut has_nanoseconds, mut has_far_years) = (false, false);
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for group in 0..file.num_row_groups() {
        let ColumnReader::Int96ColumnReader(mut reader) = file.get_row_group(group)?.get_column_reader(leaf)? else {
            continue;
        };
        while reader.read_records(BATCH_ROWS, Some(&mut definitions), Some(&mut repetitions), &mut values)?.2 > 0 {
            for value in values.drain(..) {
                has_nanoseconds |= value.to_nanos() != value.to_micros().wrapping_mul(1000);
                has_far_years |= value.to_nanos().div_euclid(1000) != value.to_micros();
            }
            definitions.clear();
            repetitions.clear();
        }
    }
    Ok(match (has_nanoseconds, has_far_years) {
        (false, _) => Some(TimeUnit::Microsecond),
        (true, false) => Some(TimeUnit::Nanosecond),
        (true, true) => None,
    })
}

/// The fields with each INT96 leaf in its unit, and in UTC if its namesake among `targets` has a zone, as scans take it.
/// `units` has an item for every leaf.
pub(crate) fn retype(
    fields: &[FieldRef],
    targets: &[Field],
    units: &mut dyn Iterator<Item = Option<TimeUnit>>,
) -> Vec<FieldRef> {
    let known = Names::new(targets.iter().map(Field::name));
    let target = |field: &FieldRef, place| targets.get(known.find(field.name(), place)?);
    fields.iter().enumerate().map(|(place, field)| retype_one(field, target(field, place), units)).collect()
}

fn retype_one(field: &FieldRef, target: Option<&Field>, units: &mut dyn Iterator<Item = Option<TimeUnit>>) -> FieldRef {
    let inner = target.map_or(&[][..], |target| target.ty().children());
    let ty = match field.data_type() {
        DataType::Struct(halves) if target.is_some_and(|target| matches!(target.ty(), Type::Map(_))) => {
            let halves = halves.iter().enumerate().map(|(place, half)| retype_one(half, inner.get(place), units));
            DataType::Struct(halves.collect())
        }
        DataType::Struct(fields) => DataType::Struct(retype(fields, inner, units).into()),
        DataType::List(element) => DataType::List(retype_one(element, inner.first(), units)),
        DataType::LargeList(element) => DataType::LargeList(retype_one(element, inner.first(), units)),
        DataType::FixedSizeList(element, size) => {
            DataType::FixedSizeList(retype_one(element, inner.first(), units), *size)
        }
        DataType::Map(entries, sorted) => DataType::Map(retype_one(entries, target, units), *sorted),
        leaf => match (units.next().flatten(), leaf) {
            (Some(unit), DataType::Timestamp(_, zone)) => {
                let has_zone = target.is_some_and(|it| matches!(it.ty(), Type::Timestamptz | Type::TimestamptzNs));
                DataType::Timestamp(unit, zone.clone().or_else(|| has_zone.then(|| "UTC".into())))
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}
