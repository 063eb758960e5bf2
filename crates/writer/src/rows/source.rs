//! The source rows of a merge, held in memory and indexed by key.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ahash::{AHashMap, AHashSet};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::Schema as ArrowSchema;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::internal::{Sieve, fold_columns, key_hashes};
use sastrugi_arrow::{ConformByName, evaluate_filter, from_arrow_schema, value_at};
use sastrugi_spec::expr::{BoundExpr, Expr, Filter, col};
use sastrugi_spec::{Error, Field, FieldId, Result, Schema, Value};
use sastrugi_storage::internal::compute;

use crate::input::compute_each;
use crate::keys::{Keys, name_of};

/// Up to this many values of a key column prune the table one by one. With more, only their range does.
const MAX_LISTED_VALUES: usize = 1 << 16;

/// The number of a batch, and of a row in it.
pub(super) type SourceRow = (usize, usize);

/// Turns a caller's batches into [`SourceBatch`]es.
struct SourceShape {
    /// The table's columns that the source has, all optional, since a row that deletes needs only its key.
    columns: Schema,
    required: Vec<usize>,
    /// The names of the table's other columns.
    absent: AHashSet<String>,
    /// Those columns, followed by the source's own that tell which rows delete.
    with_markers: Schema,
    conform: ConformByName,
    deletes: BoundExpr,
}

pub(super) struct SourceBatch {
    pub(super) rows: RecordBatch,
    /// Which rows ask for their match to be deleted.
    pub(super) deletes: BooleanArray,
    pub(super) matched: Vec<AtomicBool>,
}

impl SourceShape {
    /// `writes_rows` is false if nothing of the source goes into the table.
    fn new(table: &Schema, input: &ArrowSchema, deletes: Option<&Filter>, writes_rows: bool) -> Result<Self> {
        let (offered, known) = (names_of(input), table.fields().iter().map(Field::name).collect::<AHashSet<_>>());
        let given = table.fields().iter().filter(|column| offered.contains(column.name()));
        let required = given.clone().enumerate().filter(|(_, column)| column.is_required() && writes_rows);
        let required = required.map(|(position, _)| position).collect();
        let columns = Schema::new(given.map(|column| column.clone().with_required(false)))?;
        let absent = known.difference(&offered).map(|name| (*name).to_owned()).collect();
        let mut markers = Vec::new();
        let deletes = match deletes {
            None => BoundExpr::False,
            Some(filter) => {
                let own = input.fields().iter().filter(|field| !known.contains(field.name().as_str()));
                for (field, id) in own.zip(table.highest_field_id().0 + 1..) {
                    let alone = from_arrow_schema(&ArrowSchema::new([field.clone()]))?;
                    let primitive = alone.fields().iter().filter(|column| column.ty().is_primitive());
                    markers.extend(primitive.map(|column| column.clone().with_id(id).with_required(false)));
                }
                let visible = Schema::new(columns.fields().iter().chain(&markers).cloned())?;
                let deletes = filter.bind(&visible.with_identifier_case(table.identifier_case()))?;
                // Any other column that the table lacks is a mistake, and conforming will name it.
                let used = deletes.field_ids();
                markers.retain(|marker| used.contains(&marker.id()));
                deletes
            }
        };
        let with_markers = Schema::new(columns.fields().iter().cloned().chain(markers))?;
        Ok(Self { conform: ConformByName::new(&with_markers), columns, required, absent, with_markers, deletes })
    }

    fn conform(&self, batch: &RecordBatch, rows_before: u64) -> Result<SourceBatch> {
        let offered = names_of(batch.schema_ref());
        let lacking = |column: &&Field| !offered.contains(column.name());
        if let Some(column) = self.with_markers.fields().iter().find(lacking) {
            return Err(Error::invalid("the first batch has it, and a later one does not").with_field(column.name()));
        }
        let is_new = |name: &&String| self.absent.contains(*name);
        if let Some(name) = batch.schema_ref().fields().iter().map(|field| field.name()).find(is_new) {
            return Err(Error::invalid("the first batch lacks it, and a later one has it").with_field(name));
        }
        let all = self.conform.conform(batch, rows_before)?;
        let deletes = evaluate_filter(&self.deletes, &self.with_markers, &all)?;
        for &position in self.required.iter().filter(|position| all.column(**position).null_count() > 0) {
            if let Some(row) =
                (0..all.num_rows()).find(|row| all.column(position).is_null(*row) && !deletes.value(*row))
            {
                let row = rows_before + row as u64 + 1;
                let error = Error::invalid(format_args!("row {row}: the value is null, but the column is required"));
                return Err(error.with_field(all.schema_ref().field(position).name()));
            }
        }
        let rows = all.project(&(0..self.columns.fields().len()).collect::<Vec<_>>()).map_err(Error::invalid)?;
        Ok(SourceBatch { matched: (0..rows.num_rows()).map(|_| AtomicBool::new(false)).collect(), rows, deletes })
    }
}

fn names_of(input: &ArrowSchema) -> AHashSet<&str> {
    input.fields().iter().map(|field| field.name().as_str()).collect()
}

pub(super) struct Source {
    pub(super) columns: Schema,
    pub(super) batches: Vec<SourceBatch>,
    /// A row with a null key matches nothing, and is not in here.
    pub(super) by_key: AHashMap<Box<[u8]>, SourceRow>,
    /// Spares most of the table's rows the encoding and the look-up.
    pub(super) sieve: Sieve,
    /// A filter that every row of the table with one of these keys passes.
    pub(super) key_filter: Expr,
}

impl Source {
    pub(super) async fn load(
        batches: BoxStream<'_, Result<RecordBatch>>,
        table: &Schema,
        keys: &Arc<Keys>,
        deletes: Option<Filter>,
        writes_rows: bool,
    ) -> Result<Self> {
        let mut batches = batches.map(|batch| fold_columns(&batch?, table));
        let Some(first) = batches.try_next().await? else { return Self::index(table.clone(), Vec::new(), keys) };
        keys.take_from(&first.slice(0, 0), 0)?;
        let shape = Arc::new(SourceShape::new(table, first.schema_ref(), deletes.as_ref(), writes_rows)?);
        let (columns, keys) = (shape.columns.clone(), keys.clone());
        let batches = futures::stream::iter([Ok(first)]).chain(batches).boxed();
        let batches = compute_each(batches, move |batch, rows_before| shape.conform(&batch, rows_before));
        let batches = batches.try_collect().await?;
        compute(move || Self::index(columns, batches, &keys)).await
    }

    fn index(columns: Schema, batches: Vec<SourceBatch>, keys: &Keys) -> Result<Self> {
        let mut by_key = AHashMap::with_capacity(batches.iter().map(|batch| batch.rows.num_rows()).sum());
        let mut spreads: Vec<_> = keys.ids().iter().map(|_| Spread::default()).collect();
        let mut hashes = Vec::new();
        for (number, batch) in batches.iter().enumerate() {
            let values = keys.columns(&columns, &batch.rows)?;
            hashes.extend(key_hashes(&values, batch.rows.num_rows()));
            for (row, key) in keys.encode(&values)?.iter().enumerate() {
                if values.iter().any(|column| column.is_null(row)) {
                    continue;
                }
                let key_values = || key_at(keys, &values, row);
                match by_key.entry(key.data().into()) {
                    Entry::Vacant(free) => drop(free.insert((number, row))),
                    Entry::Occupied(first) => {
                        return Err(repeated(keys, &key_values()?, &batches, [*first.get(), (number, row)]));
                    }
                }
                spreads.iter_mut().zip(key_values()?).for_each(|(spread, value)| spread.add(value));
            }
        }
        let filters = keys.ids().iter().zip(spreads).map(|(id, spread)| spread.filter(keys.schema(), *id));
        Ok(Self { key_filter: Expr::all(filters), sieve: Sieve::new(&hashes), columns, batches, by_key })
    }
}

fn key_at(keys: &Keys, columns: &[ArrayRef], row: usize) -> Result<Vec<Value>> {
    let types = keys.ids().iter().filter_map(|id| keys.schema().field(*id)).map(Field::ty);
    types.zip(columns).filter_map(|(ty, column)| value_at(column, row, ty).transpose()).collect()
}

fn repeated(keys: &Keys, values: &[Value], batches: &[SourceBatch], rows: [SourceRow; 2]) -> Error {
    let [first, second] =
        rows.map(|(batch, row)| batches.iter().take(batch).map(|it| it.rows.num_rows()).sum::<usize>() + row + 1);
    let parts = keys.ids().iter().zip(values).map(|(id, value)| format!("{} = {value}", name_of(keys.schema(), *id)));
    let key = parts.collect::<Vec<_>>().join(", ");
    Error::invalid(format_args!("rows {first} and {second} of the source have the same key, {key}"))
}

/// The values of one key column.
#[derive(Default)]
struct Spread {
    /// Stops growing one past the limit.
    listed: AHashSet<Value>,
    range: Option<(Value, Value)>,
}

impl Spread {
    fn add(&mut self, value: Value) {
        let (lowest, highest) = self.range.get_or_insert_with(|| (value.clone(), value.clone()));
        if value.as_scalar() < lowest.as_scalar() {
            lowest.clone_from(&value);
        } else if value.as_scalar() > highest.as_scalar() {
            highest.clone_from(&value);
        }
        if self.listed.len() <= MAX_LISTED_VALUES {
            self.listed.insert(value);
        }
    }

    fn filter(self, schema: &Schema, id: FieldId) -> Expr {
        match (schema.path(id).map(col), self.range) {
            (_, None) => false.into(),
            (Some(column), _) if self.listed.len() <= MAX_LISTED_VALUES => column.is_in(self.listed),
            (Some(column), Some((lowest, highest))) => column.between(lowest, highest),
            (None, _) => true.into(),
        }
    }
}
