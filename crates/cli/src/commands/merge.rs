//! `sastrugi merge` and `sastrugi upsert`.

use clap::{Args, ValueEnum};
use futures::Stream;
use sastrugi::arrow::evaluate_filter;
use sastrugi::prelude::*;
use sastrugi::spec::expr::{Expr, Filter};
use sastrugi::spec::{ColumnPath, Field, Schema, Type};
use sastrugi::writer::{self, UpsertWriter, WhenMatched, WhenNotMatched};

use crate::arguments::{ColumnList, column_list};
use crate::change::{CommitArguments, TableToChange, committing, input_rows, perform, tell_change, tell_rows};
use crate::failure::Outcome;
use crate::input::InputArguments;
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
use crate::terminal::counted;

/// Update the rows whose keys the files have, and insert the others, all in one commit
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The input is held in memory. A key that it has twice is an error.

Examples:
  sastrugi merge shop.orders changes.csv --on id
  sastrugi merge shop.orders changes.jsonl --on id --delete-flag op=D
  sastrugi merge shop.orders cancelled.csv --on id --when-matched delete --when-not-matched ignore")]
pub(crate) struct Merge {
    #[command(flatten)]
    changes: Changes,
    /// What becomes of a row of the table whose key the input has
    #[arg(long, value_name = "ACTION", default_value = "update")]
    when_matched: Matched,
    /// What becomes of a row of the input whose key the table lacks
    #[arg(long, value_name = "ACTION", default_value = "insert")]
    when_not_matched: NotMatched,
    /// Update only these columns [default: all]
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Delete the table's rows for which this is true and whose key the input lacks; TRUE means all of those
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    delete_unmatched: Option<String>,
    #[command(flatten)]
    commit: CommitArguments,
    #[command(flatten)]
    input: InputArguments,
}

/// Apply change data by key, in order, with equality deletes and without reading the table
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The last row for a key counts. Snowflake and PyIceberg cannot read equality deletes: for their tables, use merge.

Examples:
  sastrugi upsert shop.orders changes.jsonl --on id --delete-flag op=D --commit-key offset-1042")]
pub(crate) struct Upsert {
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    commit: CommitArguments,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Args)]
struct Changes {
    #[command(flatten)]
    table: TableToChange,
    /// The key columns [default: the table's identifier fields]
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    on: Option<ColumnList>,
    /// An input column that marks the rows whose keys are to be deleted: by being true, or by having this text
    #[arg(long, value_name = "COLUMN[=TEXT]")]
    delete_flag: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Matched {
    Update,
    Delete,
    Ignore,
}

#[derive(Clone, Copy, ValueEnum)]
enum NotMatched {
    Insert,
    Ignore,
}

impl Changes {
    fn keys(&self) -> impl Iterator<Item = &String> {
        self.on.iter().flat_map(|keys| &keys.0)
    }

    /// The columns to read the input as, and the test for a row that deletes. Such a row needs nothing but its key.
    fn shape(&self, table: &Table, all_delete: bool) -> Outcome<(Schema, Option<Expr>)> {
        let schema = table.metadata().current_schema();
        let may_delete = all_delete || self.delete_flag.is_some();
        let columns =
            schema.fields().iter().map(|column| column.clone().with_required(column.is_required() && !may_delete));
        let Some(flag) = &self.delete_flag else { return Ok((Schema::new(columns)?, None)) };
        let (name, text) = flag.split_once('=').map_or((flag.as_str(), None), |(name, text)| (name, Some(text)));
        let name = schema.find(&name.into()).filter(|_| !name.contains('.')).map_or(name, Field::name);
        let (path, ty) = (ColumnPath::new([name]), if text.is_some() { Type::String } else { Type::Boolean });
        let own = Field::optional(schema.highest_field_id().0.saturating_add(1), name, ty);
        let columns = Schema::new(columns.chain(schema.find(&path).is_none().then_some(own)))?;
        let column = col(path);
        Ok((columns, Some(text.map_or(column.eq(true), |text| column.eq(text)))))
    }
}

impl Merge {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (import, table) = (self.input.import()?, self.changes.table.load(catalog).await?);
        let interrupt = Interrupt::watch()?;
        let (columns, deletes) = self.changes.shape(&table, self.when_matched == Matched::Delete)?;
        let mut merge =
            writer::Merge::from_stream(&table, input_rows(&import, &columns, &interrupt), self.changes.keys())
                .when_matched(match self.when_matched {
                    Matched::Update => WhenMatched::Update,
                    Matched::Delete => WhenMatched::Delete,
                    Matched::Ignore => WhenMatched::Ignore,
                })
                .when_not_matched(match self.when_not_matched {
                    NotMatched::Insert => WhenNotMatched::Insert,
                    NotMatched::Ignore => WhenNotMatched::Ignore,
                });
        merge = deletes.into_iter().fold(merge, |merge, test| merge.delete_where(test));
        merge = self.columns.into_iter().fold(merge, |merge, columns| merge.update_columns(columns.0));
        merge = self.delete_unmatched.into_iter().fold(merge, |merge, filter| merge.delete_unmatched(filter));
        tell_rows(&perform("merging:", &import, &interrupt, committing!(merge, self.commit, interrupt)).await?);
        Ok(())
    }
}

impl Upsert {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (import, table) = (self.input.import()?, self.changes.table.load(catalog).await?);
        let interrupt = Interrupt::watch()?;
        let (columns, deletes) = self.changes.shape(&table, false)?;
        let mut writer = committing!(UpsertWriter::new(&table, self.changes.keys())?, self.commit, interrupt);
        let (rows, width) =
            (input_rows(&import, &columns, &interrupt), table.metadata().current_schema().fields().len());
        let upsert = async {
            match feed(&mut writer, rows, &columns, width, deletes.unwrap_or(false.into())).await {
                Ok(()) => writer.commit().await,
                Err(error) => {
                    writer.abort().await;
                    Err(error.with_table("upsert into", &table))
                }
            }
        };
        let table = perform("upserting:", &import, &interrupt, upsert).await?;
        tell_change(&table, format_args!("applied {} to {table}", counted(import.report().rows_read(), "change")));
        Ok(())
    }
}

/// Passes on each run of upserts or deletes in its turn, with the first `width` columns, which are the table's.
async fn feed(
    writer: &mut UpsertWriter,
    mut batches: impl Stream<Item = sastrugi::Result<RecordBatch>> + Unpin,
    columns: &Schema,
    width: usize,
    deletes: Expr,
) -> sastrugi::Result<()> {
    let deletes = Filter::from(deletes).bind(columns)?;
    while let Some(mut batch) = batches.try_next().await? {
        let flags: Vec<bool> = evaluate_filter(&deletes, columns, &batch)?.values().iter().collect();
        if batch.num_columns() > width {
            batch.remove_column(width);
        }
        let mut start = 0;
        for run in flags.chunk_by(|a, b| a == b) {
            let rows = batch.slice(start, run.len());
            if run.first() == Some(&true) {
                writer.delete(rows).await?
            } else {
                writer.upsert(rows).await?
            }
            start += run.len();
        }
    }
    Ok(())
}
