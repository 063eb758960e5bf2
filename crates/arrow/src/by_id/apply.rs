//! Carrying out a plan on one batch.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow_schema::{DataType, Fields};
use sastrugi_spec::{Error, Result};

use super::promote::promote;
use super::{Child, Source, Step};
use crate::by_name::{mask, mask_throughout, variant};
use crate::repeat_value;

pub(super) fn children(plan: &[Child], fields: &Fields, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let by_name = LazyCell::new(|| fields.iter().map(|field| field.name()).zip(0..).collect::<HashMap<_, _>>());
    let child = |child: &Child| match &child.source {
        Source::Constant(value) => repeat_value(value.as_ref(), child.field.data_type(), rows),
        Source::Stored { name, rank, step } => {
            let at_rank = fields.get(*rank).is_some_and(|field| field.name() == name).then_some(*rank);
            let column = at_rank.or_else(|| by_name.get(name).copied()).and_then(|place| columns.get(place));
            apply(step, column.ok_or_else(unplanned)?, child.field.data_type())
        }
    };
    plan.iter().map(|plan| child(plan).map_err(|error| error.with_field(plan.field.name()))).collect()
}

fn unplanned() -> Error {
    Error::corrupt("its values do not have the shape that the file's schema declares")
}

fn apply(step: &Step, stored: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let nulls = stored.nulls().cloned();
    Ok(match (step, target) {
        (Step::Promote, _) => promote(stored, target)?,
        (Step::Null, _) => new_null_array(target, stored.len()),
        (Step::Variant, DataType::Struct(halves)) => {
            variant::from_stored(stored.as_struct_opt().ok_or_else(unplanned)?, halves)?
        }
        (Step::Struct(plan), DataType::Struct(fields)) => {
            let stored = stored.as_struct_opt().ok_or_else(unplanned)?;
            // Under a null struct, a required field holds filler that need not be a value of its type.
            let masked = stored.columns().iter().map(|column| mask(column.clone(), stored.nulls()));
            let masked = masked.collect::<Result<Vec<_>, _>>().map_err(Error::corrupt)?;
            let columns = children(plan, stored.fields(), &masked, stored.len())?;
            // Engines read a field without looking at its struct, so a default must not show under a null one.
            let columns = plan.iter().zip(columns).map(|(child, column)| match child.source {
                Source::Constant(_) => mask_throughout(column, stored.nulls()),
                Source::Stored { .. } => Ok(column),
            });
            let columns = columns.collect::<Result<_, _>>().map_err(Error::corrupt)?;
            Arc::new(
                StructArray::try_new_with_length(fields.clone(), columns, nulls, stored.len())
                    .map_err(Error::corrupt)?,
            )
        }
        (Step::List(step), DataType::List(element)) => {
            let narrowed = match stored.data_type() {
                DataType::LargeList(field) => {
                    arrow_cast::cast(stored, &DataType::List(field.clone())).map_err(Error::corrupt)?
                }
                _ => stored.clone(),
            };
            let list = narrowed.as_list_opt::<i32>().ok_or_else(unplanned)?;
            let elements = apply(step, list.values(), element.data_type())?;
            Arc::new(
                ListArray::try_new(element.clone(), list.offsets().clone(), elements, nulls).map_err(Error::corrupt)?,
            )
        }
        (Step::Map(steps), DataType::Map(entry, sorted)) => {
            let (Some(map), DataType::Struct(halves)) = (stored.as_map_opt(), entry.data_type()) else {
                return Err(unplanned());
            };
            let columns = steps.iter().zip([map.keys(), map.values()]).zip(halves);
            let columns =
                columns.map(|((step, stored), half)| apply(step, stored, half.data_type())).collect::<Result<_>>()?;
            let entries = StructArray::try_new(halves.clone(), columns, None).map_err(Error::corrupt)?;
            Arc::new(
                MapArray::try_new(entry.clone(), map.offsets().clone(), entries, nulls, *sorted)
                    .map_err(Error::corrupt)?,
            )
        }
        _ => return Err(unplanned()),
    })
}
