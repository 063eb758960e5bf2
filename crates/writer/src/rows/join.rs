//! A merge as an edit: the table's rows, looked up among the source's.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::{Array, BooleanArray, RecordBatch, UInt64Array};
use arrow_row::Row;
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use arrow_select::interleave::{interleave, interleave_record_batch};
use arrow_select::take::{take_arrays, take_record_batch};
use sastrugi_arrow::evaluate_filter;
use sastrugi_arrow::internal::key_hashes;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, Field, FieldId, Result, ScanTask, Schema};

use super::edit::{Edit, Fate};
use super::source::{Source, SourceRow};
use crate::input::{AnyError, failure_of};
use crate::keys::Keys;

/// Judges the table's rows and their matches in the source, side by side.
pub(super) type MatchTest = Arc<dyn Fn(&RecordBatch, &RecordBatch) -> Result<BooleanArray, AnyError> + Send + Sync>;

pub(super) struct Join {
    pub(super) table: Schema,
    pub(super) output: SchemaRef,
    pub(super) keys: Arc<Keys>,
    pub(super) source: Source,
    pub(super) when_matched: Fate,
    /// The top-level columns that an update takes from the source.
    pub(super) updated: HashSet<FieldId>,
    /// With the top-level columns of the table that it is shown.
    pub(super) match_test: Option<(Vec<FieldId>, MatchTest)>,
    pub(super) delete_unmatched: BoundExpr,
}

impl Join {
    /// The source's rows that matched nothing and do not ask for a delete. Known once the table has been searched.
    pub(super) fn unmatched(&self, batch: usize) -> Result<RecordBatch> {
        let batch = &self.source.batches[batch];
        let flags = batch.matched.iter().zip(batch.deletes.values());
        let wanted: Vec<_> = flags.map(|(matched, deletes)| !matched.load(Ordering::Relaxed) && !deletes).collect();
        filter_record_batch(&batch.rows, &wanted.into()).map_err(Error::invalid)
    }

    /// The rows that have a match, ascending, each with it.
    fn matches(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<(usize, SourceRow)>> {
        let columns = self.keys.columns(schema, rows)?;
        let suspects = self.source.sieve.suspects(&key_hashes(&columns, rows.num_rows()));
        let suspects = UInt64Array::from(suspects.set_indices().map(|row| row as u64).collect::<Vec<_>>());
        let keys = self.keys.encode(&take_arrays(&columns, &suspects, None).map_err(Error::invalid)?)?;
        let found = |(key, row): (Row<'_>, &u64)| Some((*row as usize, *self.source.by_key.get(key.data())?));
        Ok(keys.iter().zip(suspects.values()).filter_map(found).collect())
    }

    /// The batches that hold these rows, and each row's place among them. A source may have very many batches.
    fn gather(&self, matches: &[(usize, SourceRow)]) -> (Vec<&RecordBatch>, Vec<SourceRow>) {
        let (mut batches, mut numbers) = (Vec::new(), ahash::AHashMap::new());
        let places = matches.iter().map(|&(_, (batch, row))| {
            let number = numbers.entry(batch).or_insert_with(|| {
                batches.push(&self.source.batches[batch].rows);
                batches.len() - 1
            });
            (*number, row)
        });
        let places = places.collect();
        (batches, places)
    }

    /// For each row that has a match, whether it is to be acted on.
    fn test(
        &self,
        schema: &Schema,
        rows: &RecordBatch,
        matches: &[(usize, SourceRow)],
    ) -> Result<Option<BooleanArray>> {
        let (batches, places) = self.gather(matches);
        let Some((shown, test)) = self.match_test.as_ref().filter(|_| !places.is_empty()) else { return Ok(None) };
        let columns: Vec<_> = shown.iter().filter_map(|id| position(schema, *id)).collect();
        let matched = UInt64Array::from_iter_values(matches.iter().map(|(row, _)| *row as u64));
        let sides = rows
            .project(&columns)
            .and_then(|rows| Ok((take_record_batch(&rows, &matched)?, interleave_record_batch(&batches, &places)?)));
        let (target, source) = sides.map_err(Error::invalid)?;
        let passed = test(&target, &source).map_err(|error| failure_of("testing the matched rows", error))?;
        match (passed.len(), places.len()) {
            (got, wanted) if got == wanted => Ok(Some(passed)),
            (got, wanted) => Err(Error::invalid(format_args!("the test gave {got} answers for {wanted} matched rows"))),
        }
    }
}

/// The place of a top-level column. `None` for a nested field.
pub(super) fn position(schema: &Schema, column: FieldId) -> Option<usize> {
    schema.positions(column).filter(|positions| positions.len() == 1)?.pop()
}

impl Edit for Join {
    fn fate_of_file(&self, _: &ScanTask) -> Option<Fate> {
        None
    }

    fn deciding_fields(&self) -> Vec<FieldId> {
        let shown = self.match_test.iter().flat_map(|(shown, _)| shown);
        self.keys.ids().iter().chain(shown).copied().chain(self.delete_unmatched.field_ids()).collect()
    }

    fn fates(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<Fate>> {
        let matches = self.matches(schema, rows)?;
        let passed = self.test(schema, rows, &matches)?;
        let mut passed = passed.iter().flatten().map(|answer| answer == Some(true));
        let deleted_if_unmatched = evaluate_filter(&self.delete_unmatched, schema, rows)?;
        let mut fates = vec![Fate::Keep; rows.num_rows()];
        deleted_if_unmatched.values().set_indices().for_each(|row| fates[row] = Fate::Delete);
        for (target, (batch, row)) in matches {
            let batch = &self.source.batches[batch];
            batch.matched[row].store(true, Ordering::Relaxed);
            fates[target] = match passed.next() {
                Some(false) => Fate::Keep,
                _ if batch.deletes.value(row) => Fate::Delete,
                _ => self.when_matched,
            };
        }
        Ok(fates)
    }

    fn replacing_fields(&self, table: &Schema) -> Vec<FieldId> {
        let kept = table.fields().iter().map(Field::id).filter(|id| !self.updated.contains(id));
        kept.chain(self.keys.ids().iter().copied()).collect()
    }

    fn replace(&self, schema: &Schema, rows: &RecordBatch) -> Result<RecordBatch> {
        let (batches, places) = self.gather(&self.matches(schema, rows)?);
        let columns = self.table.fields().iter().map(|column| {
            let from_source =
                position(&self.source.columns, column.id()).filter(|_| self.updated.contains(&column.id()));
            match (from_source, position(schema, column.id())) {
                (Some(position), _) => {
                    let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(position).as_ref()).collect();
                    interleave(&arrays, &places).map_err(Error::invalid)
                }
                (None, Some(position)) => Ok(rows.column(position).clone()),
                (None, None) => Err(Error::invalid("it is updated, but the source lacks it").with_field(column.name())),
            }
        });
        RecordBatch::try_new(self.output.clone(), columns.collect::<Result<_>>()?).map_err(Error::invalid)
    }
}
