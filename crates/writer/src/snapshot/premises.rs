//! What a change's new files took for granted of the table when they were written.

use std::collections::HashMap;

use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, Field, Result, Schema, SnapshotId};

use super::search::Search;
use crate::keys::name_of;

pub(super) struct Premises {
    adds_data: bool,
    /// The sequence number that the files are dated at, and the snapshot that had it. That gets another if it is of the
    /// same transaction, and the transaction is rebased.
    dated_by: Option<(i64, SnapshotId)>,
    /// The first row id and the sequence number of each data file that rows may have been copied from.
    lineage: HashMap<String, Option<(i64, i64)>>,
    /// The schema that the new data files were written for.
    schema: Schema,
}

impl Premises {
    pub(super) fn new(metadata: &TableMetadata, added: &[DataFile], data_sequence_number: Option<i64>) -> Self {
        let having = |number| metadata.snapshots().iter().rfind(|it| it.sequence_number() == number);
        Self {
            adds_data: added.iter().any(|file| file.content() == FileContent::Data),
            dated_by: data_sequence_number.and_then(|number| Some((number, having(number)?.id()))),
            lineage: HashMap::new(),
            schema: metadata.current_schema().clone(),
        }
    }

    /// Fails unless they all hold in this version, which `search` has been run on.
    pub(super) fn check(&mut self, metadata: &TableMetadata, search: &Search) -> Result<()> {
        let has_moved = |(number, id)| metadata.snapshot(id).is_some_and(|it| it.sequence_number() != number);
        if self.dated_by.is_some_and(has_moved) {
            let message = "another commit has taken the sequence number that the transaction gave its new files";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        if self.adds_data {
            self.check_lineage(search)?;
            self.check_required_columns(metadata.current_schema())?;
        }
        Ok(())
    }

    /// New data files spell out the lineage of the rows that they copy. A transaction's own rows get other numbers
    /// when it is rebased, and then the copies would share their ids with another writer's rows. Rows from before an
    /// upgrade get their ids from the first commit after it, and copies that were made earlier would lose them.
    fn check_lineage(&mut self, search: &Search) -> Result<()> {
        for hit in search.hits() {
            let now = hit.first_row_id.map(|first| (first, hit.sequence_number));
            let message = match *self.lineage.entry(hit.path.clone()).or_insert(now) {
                then if then == now => continue,
                Some(_) => "another commit has taken the row ids of rows that the transaction added and then rewrote",
                None => "another commit has given row ids to rows that the change may have copied without any",
            };
            return Err(Error::new(ErrorKind::Conflict, message).with_file(&hit.path));
        }
        Ok(())
    }

    /// A file without values for a required column would fail every scan, as after the table has been replaced.
    fn check_required_columns(&self, now: &Schema) -> Result<()> {
        let is_unfilled = |field: &&Field| match self.schema.field(field.id()) {
            Some(then) => !then.is_required(),
            // What lies inside a new column is null with it.
            None => {
                let is_known = |outer: &&Field| outer.id() == field.id() || self.schema.field(outer.id()).is_some();
                field.initial_default().is_none() && now.ancestry(field.id()).is_some_and(|it| it.iter().all(is_known))
            }
        };
        match now.all_fields().filter(|field| field.is_required()).find(is_unfilled) {
            None => Ok(()),
            Some(field) => {
                let message = "another commit has made it required, and the new files may lack its values";
                Err(Error::new(ErrorKind::Conflict, message).with_field(name_of(now, field.id())))
            }
        }
    }
}
