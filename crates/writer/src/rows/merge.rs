//! Updating, inserting and deleting rows by key.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use futures::Stream;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{Expr, Filter};
use sastrugi_spec::{ColumnPath, Error, Field, FieldId, Result, Schema};
use sastrugi_storage::internal::compute;

use super::change::RowChange;
use super::edit::Fate;
use super::join::{Join, MatchTest, position};
use super::settings::{Choices, row_steps};
use super::source::Source;
use super::traced;
use crate::input::with_our_errors;
use crate::keys::{Keys, name_of};
use crate::snapshot::SnapshotOptions;

/// What a [`Merge`] does to a row of the table whose key the source has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenMatched {
    /// Gives it the source's values.
    #[default]
    Update,
    /// Deletes it.
    Delete,
    /// Leaves it as it is.
    Ignore,
}

/// What a [`Merge`] does with a row of the source whose key the table lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenNotMatched {
    /// Adds it to the table.
    #[default]
    Insert,
    /// Drops it.
    Ignore,
}

/// Joins source rows to a table by key; updates the rows that match, and inserts the rest. It runs when awaited, and
/// gives the next [`Table`], whose [`last_commit`](Table::last_commit) tells the rows added, updated and removed.
///
/// | SQL | Step |
/// |---|---|
/// | `ON t.id = s.id AND t.day >= '2024-01-01'` | [`filter`](Self::filter) |
/// | `WHEN MATCHED THEN DELETE` | [`when_matched`](Self::when_matched) |
/// | `WHEN MATCHED AND s.op = 'D' THEN DELETE` | [`delete_where`](Self::delete_where) |
/// | `WHEN MATCHED AND s.version > t.version THEN …` | [`matched_if`](Self::matched_if) |
/// | `WHEN MATCHED THEN UPDATE SET a = s.a` | [`update_columns`](Self::update_columns) |
/// | no `WHEN NOT MATCHED` | [`when_not_matched`](Self::when_not_matched) |
/// | `WHEN NOT MATCHED BY SOURCE AND … THEN DELETE` | [`delete_unmatched`](Self::delete_unmatched) |
///
/// Batches are matched to the table by name, as for an append, and all must have the same columns. A column that they
/// lack keeps its value in an updated row. As in SQL, a null key matches nothing, and a source row acts on every row
/// of the table that has its key. An updated row keeps its row id.
///
/// The source is held in memory, in a hash table, outside the memory budget. The table streams past it, pruned by the
/// source's keys. [`write.merge.mode`](crate#changing-rows) says how the old rows go.
///
/// # Errors
/// Those of [`Append`](crate::Append), and:
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if two source rows have the same key, naming both; or if
///   a key lies in a list or a map, or is not of a primitive type that compares exactly.
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if a commit since this version of the table has changed rows that
///   may have these keys. Merge again into a refreshed table.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// use sastrugi_writer::Merge;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let changes = RecordBatch::try_from_iter([
///     ("id", Arc::new(Int64Array::from(vec![1, 2, 9])) as ArrayRef),
///     ("total", Arc::new(Int64Array::from(vec![Some(15), None, Some(40)]))),
///     ("op", Arc::new(StringArray::from(vec!["U", "D", "U"]))),
/// ])?;
/// let table = Merge::new(&table, [changes], ["id"]).delete_where("op = 'D'").await?;
///
/// let commit = table.last_commit().ok_or("no commit")?;
/// assert_eq!((commit.rows_updated(), commit.rows_removed(), commit.rows_added()), (1, 1, 1));
/// # Ok(()) }
/// ```
#[must_use = "a merge does nothing until it is awaited"]
pub struct Merge<'a> {
    table: Table,
    batches: BoxStream<'a, Result<RecordBatch>>,
    clauses: Clauses,
    options: SnapshotOptions,
    choices: Choices,
}

#[derive(Default)]
struct Clauses {
    on: Vec<ColumnPath>,
    filter: Filter,
    when_matched: WhenMatched,
    when_not_matched: WhenNotMatched,
    update_columns: Option<Vec<ColumnPath>>,
    matched_if: Option<(Vec<ColumnPath>, MatchTest)>,
    delete_where: Option<Filter>,
    delete_unmatched: Option<Filter>,
}

fn paths(names: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Vec<ColumnPath> {
    names.into_iter().map(Into::into).collect()
}

impl<'a> Merge<'a> {
    /// A merge of batches that are at hand, on these key columns, or on the table's identifier fields if none is named.
    pub fn new(
        table: &Table,
        batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>,
        on: impl IntoIterator<Item = impl Into<ColumnPath>>,
    ) -> Self {
        Self::from_stream(table, futures::stream::iter(batches.into_iter().map(Ok::<_, Error>)), on)
    }

    /// A merge of all that a stream yields. An error in the stream ends it, and commits nothing.
    pub fn from_stream<E>(
        table: &Table,
        batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a,
        on: impl IntoIterator<Item = impl Into<ColumnPath>>,
    ) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self {
            table: table.clone(),
            batches: with_our_errors(batches),
            clauses: Clauses { on: paths(on), ..Clauses::default() },
            options: SnapshotOptions::default(),
            choices: Choices::default(),
        }
    }

    /// Looks only at the table's rows for which `filter` is true, and every earlier filter too. That prunes the table
    /// where the keys cannot, but a source row whose match lies outside counts as not matched.
    pub fn filter(mut self, filter: impl Into<Filter>) -> Self {
        self.clauses.filter = self.clauses.filter.and(filter);
        self
    }

    /// Says what happens to the table's rows that the source matches.
    pub fn when_matched(mut self, action: WhenMatched) -> Self {
        self.clauses.when_matched = action;
        self
    }

    /// Says what happens to the source's rows that match nothing.
    pub fn when_not_matched(mut self, action: WhenNotMatched) -> Self {
        self.clauses.when_not_matched = action;
        self
    }

    /// Updates only these top-level columns. Inserted rows still get all of the source's.
    pub fn update_columns(mut self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.clauses.update_columns = Some(paths(columns));
        self
    }

    /// Updates or deletes a matched row only if `test` is true of it. Otherwise it stays, and nothing is inserted.
    ///
    /// `test` gets these top-level `columns` of some matched rows of the table, and the source's rows for them in the
    /// same order and in the table's types. It runs on several threads at once, off the async runtime.
    pub fn matched_if<F>(mut self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>, test: F) -> Self
    where
        F: Fn(&RecordBatch, &RecordBatch) -> Result<BooleanArray, Box<dyn std::error::Error + Send + Sync>>,
        F: Send + Sync + 'static,
    {
        self.clauses.matched_if = Some((paths(columns), Arc::new(test)));
        self
    }

    /// Takes the source's rows for which `filter` is true as deletes: their matches go, and they are never inserted.
    ///
    /// The filter may name primitive columns that only the source has. Such rows may have null in required columns.
    pub fn delete_where(mut self, filter: impl Into<Filter>) -> Self {
        self.clauses.delete_where = Some(filter.into());
        self
    }

    /// Deletes the table's rows for which `filter` is true and whose key the source lacks. With `"TRUE"`, the table
    /// ends up with the source's keys alone.
    pub fn delete_unmatched(mut self, filter: impl Into<Filter>) -> Self {
        self.clauses.delete_unmatched = Some(filter.into());
        self
    }

    row_steps!();

    async fn run(self) -> Result<Table> {
        let Self { table, batches, clauses, options, choices } = self;
        let mut change = RowChange::new(&table, &options, choices.for_command("merge", table.metadata())?)?;
        if let Some(replayed) = options.replayed(&table).await? {
            return Ok(replayed);
        }
        let inserts = clauses.when_not_matched == WhenNotMatched::Insert;
        let (join, filter) = clauses.bind(table.metadata().current_schema(), batches).await?;
        let join = Arc::new(join);
        let work = async {
            change.edit(&filter, join.clone()).await?;
            for batch in (0..join.source.batches.len()).filter(|_| inserts) {
                let join = join.clone();
                let rows = compute(move || join.unmatched(batch)).await?;
                // A source that only updates may lack required columns.
                if rows.num_rows() > 0 {
                    change.insert(rows).await?;
                }
            }
            Ok(())
        };
        let work = work.await;
        change.commit(work, |commit| commit.read_filter(filter)).await
    }
}

impl Clauses {
    /// The join, and a filter for the table's rows that it may touch. All that can be checked first is.
    async fn bind(self, schema: &Schema, batches: BoxStream<'_, Result<RecordBatch>>) -> Result<(Join, Filter)> {
        let keys = Arc::new(Keys::new(schema, &self.on)?);
        let unmatched = self.delete_unmatched.unwrap_or_else(|| Expr::from(false).into());
        let delete_unmatched = unmatched.bind(schema)?;
        self.filter.bind(schema)?;
        let named = self.update_columns.map(|names| top_level(schema, &names)).transpose()?;
        let match_test = match self.matched_if {
            Some((names, test)) => Some((top_level(schema, &names)?, test)),
            None => None,
        };
        let writes_rows = self.when_matched == WhenMatched::Update || self.when_not_matched == WhenNotMatched::Insert;
        let source = Source::load(batches, schema, &keys, self.delete_where, writes_rows).await?;
        if let Some(id) = named.iter().flatten().find(|id| source.columns.field(**id).is_none()) {
            return Err(Error::invalid("it is to be updated, but the source lacks it").with_field(name_of(schema, *id)));
        }
        let filter = Filter::from(source.key_filter.clone()).or(unmatched).and(self.filter);
        let join = Join {
            table: schema.clone(),
            output: to_arrow_schema(schema, StringLayout::Plain).into(),
            updated: named.map_or_else(|| source.columns.fields().iter().map(Field::id).collect(), HashSet::from_iter),
            when_matched: match self.when_matched {
                WhenMatched::Update => Fate::Replace,
                WhenMatched::Delete => Fate::Delete,
                WhenMatched::Ignore => Fate::Keep,
            },
            keys,
            source,
            match_test,
            delete_unmatched,
        };
        Ok((join, filter))
    }
}

fn top_level(schema: &Schema, names: &[ColumnPath]) -> Result<Vec<FieldId>> {
    let id_of = |name: &ColumnPath| match schema.resolve(name)?.id() {
        id if position(schema, id).is_some() => Ok(id),
        _ => Err(Error::invalid("this clause takes whole columns, not nested fields").with_field(name)),
    };
    names.iter().map(id_of).collect()
}

impl<'a> IntoFuture for Merge<'a> {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'a, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        traced("merge into", self.table.clone(), self.run())
    }
}

impl fmt::Debug for Merge<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merge").field("table", &self.table).field("on", &self.clauses.on).finish_non_exhaustive()
    }
}
