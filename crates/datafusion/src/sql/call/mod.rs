//! `CALL`, with the procedures that Spark has for Iceberg, and a few of our own.

mod arguments;
mod maintenance;
mod snapshots;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array};
use datafusion::prelude::DataFrame;
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, IdentifierCase};
use sastrugi_writer::AddFiles;

use self::arguments::Arguments;
use super::Run;
use super::cursor::Cursor;
use super::names::Scope;
use super::text::tokenize;
use crate::error::Result;

/// Each with its arguments, in Spark's order.
const PROCEDURES: [(&str, &[&str]); 16] = [
    ("add_files", &["table", "files"]),
    ("cherrypick_snapshot", &["table", "snapshot_id"]),
    ("compute_table_stats", &["table", "snapshot_id", "columns"]),
    ("erase_rows", &["table", "where", "confirm"]),
    (
        "expire_snapshots",
        &["table", "older_than", "retain_last", "max_concurrent_deletes", "stream_results", "snapshot_ids"],
    ),
    ("fast_forward", &["table", "branch", "to"]),
    ("register_table", &["table", "metadata_file"]),
    ("remove_orphan_files", &["table", "older_than", "location", "dry_run"]),
    ("rewrite_data_files", &["table", "strategy", "sort_order", "options", "where", "branch"]),
    ("rewrite_manifests", &["table"]),
    ("rewrite_position_delete_files", &["table", "options"]),
    ("rollback_to_snapshot", &["table", "snapshot_id"]),
    ("rollback_to_timestamp", &["table", "timestamp"]),
    ("set_current_snapshot", &["table", "snapshot_id", "ref"]),
    ("upgrade_table", &["table", "version"]),
    ("verify_table", &["table", "deep"]),
];

type Columns = Vec<(&'static str, ArrayRef)>;

/// One row of numbers.
fn numbers<const N: usize>(numbers: [(&'static str, impl TryInto<i64>); N]) -> Columns {
    let column = |number: Option<i64>| Arc::new(Int64Array::from(vec![number])) as ArrayRef;
    numbers.into_iter().map(|(name, number)| (name, column(number.try_into().ok()))).collect()
}

impl Run<'_> {
    pub(super) async fn call(&self, cursor: &mut Cursor<'_>) -> Result<DataFrame> {
        let mut name = cursor.name()?;
        let typed = name.pop().map(|last| last.value.to_lowercase()).unwrap_or_default();
        name.pop_if(|namespace| namespace.value.eq_ignore_ascii_case("system"));
        let Some((procedure, names)) = PROCEDURES.into_iter().find(|(known, _)| *known == typed) else {
            let known = PROCEDURES.map(|(name, _)| name).join(", ");
            return Err(Error::not_found(format_args!("there is no procedure {typed}; there are {known}")).into());
        };
        let called = self.scope.place(&self.state, &name, 0)?;
        if let Some(unknown) = called.parts.first() {
            return Err(Error::not_found(format_args!("there is no catalog {unknown}")).into());
        }
        let scope = Scope { catalog: Some(called.catalog), namespace: called.namespace, ..self.scope.clone() };
        let mut arguments = Arguments::parse(&self.state, cursor, procedure, names)?;
        let tokens = tokenize(&arguments.required::<String>("table", Arguments::get)?)?;
        let mut name = Cursor::new(&tokens);
        let place = scope.table_place(&self.state, &name.name()?)?;
        name.finish()?;

        self.begin_change();
        if procedure == "register_table" {
            self.ensure_free(procedure)?;
            let file: String = arguments.required("metadata_file", Arguments::get)?;
            place.provider.ensure_exists().await?;
            let table = place.lake().await?.register_table(place.new_table_name().await?, file).await?;
            return self.columns([("current_snapshot_id", snapshots::head(&table, "main"))]);
        }
        let (table, case) = (self.load(&place).await?, place.case().await?);
        self.columns(self.run_procedure(procedure, &table, case, arguments).await?)
    }

    async fn run_procedure(
        &self,
        procedure: &str,
        table: &Table,
        case: IdentifierCase,
        mut arguments: Arguments<'_>,
    ) -> Result<Columns> {
        match procedure {
            "add_files" => {
                self.ensure_free(procedure)?;
                let table = AddFiles::new(table, arguments.required::<Vec<String>>("files", Arguments::list)?).await?;
                Ok(numbers([("added_files_count", table.last_commit().map_or(0, |commit| commit.files_added()))]))
            }
            "compute_table_stats" => maintenance::analyze(table, case, arguments).await,
            "erase_rows" => maintenance::erase(table, case, arguments).await,
            "expire_snapshots" => maintenance::expire(table, arguments).await,
            "remove_orphan_files" => maintenance::clean(table, arguments).await,
            "rewrite_data_files" => maintenance::compact(table, case, arguments).await,
            "rewrite_manifests" => maintenance::rewrite_manifests(table).await,
            "rewrite_position_delete_files" => maintenance::rewrite_deletes(table, arguments).await,
            "upgrade_table" => maintenance::upgrade(table, arguments).await,
            "verify_table" => maintenance::verify(table, arguments).await,
            _ => snapshots::move_branch(procedure, table, arguments).await,
        }
    }
}
