//! Statistics for query planners.

mod partitions;
mod sketches;

use std::collections::BTreeMap;
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_reader::internal::{UnifiedPartition, partition_totals};
use sastrugi_spec::internal::new_uuid;
use sastrugi_spec::table::{MAIN_BRANCH, Snapshot};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ColumnPath, Error, ErrorKind, Field, FieldId, Result, Schema};
use sastrugi_writer::internal::commit_metadata;

use crate::Progress;
use crate::action::{action, head, newest, report_basics};
use crate::text::{counted, verb};

/// Computes statistics of a branch's head, and records them in the table for query planners. It runs when awaited.
///
/// Each column gets a theta sketch of its distinct values, which is exact up to a few thousand and within about 3%
/// beyond. A table that has ever been partitioned also gets a partition statistics file, in Parquet.
///
/// ```
/// use sastrugi_maintenance::Analyze;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let report = Analyze::new(&table).await?;
/// assert_eq!(report.distinct_counts()["status"], 2);
/// assert_eq!(report.table().metadata().statistics().len(), 1);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "an analysis does nothing until it is awaited"]
pub struct Analyze {
    table: Table,
    branch: String,
    columns: Option<Vec<ColumnPath>>,
    is_dry_run: bool,
    progress: Progress,
}

action!(Analyze, "analyze", "analyze", AnalyzeReport);

impl Analyze {
    /// An analysis of the main branch: of each top-level column whose values can be compared, and of its partitions.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            branch: MAIN_BRANCH.to_owned(),
            columns: None,
            is_dry_run: false,
            progress: Progress::new(),
        }
    }

    /// Analyses this branch instead.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    /// Sketches only these columns or fields of structs. With none, no data is read.
    pub fn columns(self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { columns: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Computes and reports the statistics, and writes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<AnalyzeReport> {
        let table = newest(&self.table, self.is_dry_run).await?;
        let (schema, distinct) = (table.metadata().current_schema(), BTreeMap::new());
        let mut report = AnalyzeReport { table: table.clone(), is_dry_run: self.is_dry_run, distinct, partitions: 0 };
        let ids = self.field_ids(schema)?;
        let Some(snapshot) = head(table.metadata(), &self.branch)? else { return Ok(report) };

        self.progress.begin("counting distinct values", 0);
        let sketches = if ids.is_empty() {
            BTreeMap::new()
        } else {
            sketches::compute(&table, &self.branch, &ids, &self.progress).await?
        };
        let named = sketches
            .iter()
            .filter_map(|(id, sketch)| Some((schema.path(*id)?.parts().join("."), sketches::estimate(sketch))));
        report.distinct = named.collect();
        self.progress.begin("totalling partitions", 0);
        let is_partitioned = !UnifiedPartition::of(table.metadata())?.fields.is_empty();
        let totals = partition_totals(&table, Some(snapshot).filter(|_| is_partitioned)).await?;
        report.partitions = totals.len() as u64;
        if self.is_dry_run {
            return Ok(report);
        }

        let files = locations(&table, snapshot);
        let record = async {
            let mut updates = Vec::new();
            if !sketches.is_empty() {
                updates.push(TableUpdate::SetStatistics {
                    statistics: sketches::write(&table, snapshot, &sketches, &files[0]).await?,
                });
            }
            if !totals.is_empty() {
                let partition_statistics = partitions::write(&table, snapshot, totals, &files[1]).await?;
                updates.push(TableUpdate::SetPartitionStatistics { partition_statistics });
            }
            let id = snapshot.id();
            let expired = move || Error::new(ErrorKind::Conflict, format_args!("snapshot {id} has expired meanwhile"));
            commit_metadata(&table, move |now| {
                now.snapshot(id).map(|_| (Vec::new(), updates.clone())).ok_or_else(expired)
            })
            .await
        };
        let outcome = record.await;
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::CommitStateUnknown) {
            // What cannot be removed is an orphan, and the first error is the one that matters.
            let _ = futures::join!(table.storage().delete(&files[0]), table.storage().delete(&files[1]));
        }
        Ok(AnalyzeReport { table: outcome?, ..report })
    }

    fn field_ids(&self, schema: &Schema) -> Result<Vec<FieldId>> {
        let Some(names) = &self.columns else {
            return Ok(schema.fields().iter().filter(|field| field.ty().is_ordered()).map(Field::id).collect());
        };
        let id_of = |name: &ColumnPath| match schema.resolve(name)? {
            field if field.ty().is_ordered() && schema.positions(field.id()).is_some() => Ok(field.id()),
            _ => Err(Error::invalid("only plain values outside lists and maps can be counted").with_field(name)),
        };
        names.iter().map(id_of).collect()
    }
}

fn locations(table: &Table, snapshot: &Snapshot) -> [String; 2] {
    let (folder, name) = (table.metadata().metadata_folder(), format!("{}-{}", snapshot.id(), new_uuid()));
    [format!("{folder}/{name}.stats"), format!("{folder}/partition-stats-{name}.parquet")]
}

/// What an [`Analyze`] found. `Display` says it with a line for each column.
#[derive(Clone, Debug)]
pub struct AnalyzeReport {
    table: Table,
    is_dry_run: bool,
    distinct: BTreeMap<String, u64>,
    partitions: u64,
}

impl AnalyzeReport {
    report_basics!();

    /// About how many distinct values each column has, not counting null or an empty string.
    pub fn distinct_counts(&self) -> &BTreeMap<String, u64> {
        &self.distinct
    }

    /// How many partitions have statistics.
    pub fn partitions(&self) -> u64 {
        self.partitions
    }
}

impl fmt::Display for AnalyzeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (columns, partitions) = (counted(self.distinct.len(), "column"), counted(self.partitions, "partition"));
        write!(
            f,
            "{} statistics of {columns} and {partitions} of {}",
            verb(self.is_dry_run, "record", "recorded"),
            self.table
        )?;
        self.distinct
            .iter()
            .try_for_each(|(name, count)| write!(f, "\n  {name}: {}", counted(*count, "distinct value")))
    }
}
