//! What a restore did, or would do.

use std::fmt;

use super::table::instant;
use super::{Difference, LaterChanges};
use crate::dialect::{Identifier, ObjectName};

/// What a [`Restore`](super::Restore) did, or would do. It displays as a report for people, with the steps that are left.
#[derive(Clone, Debug)]
pub struct RestoreReport {
    pub(super) table: ObjectName,
    pub(super) backup: ObjectName,
    pub(super) point_ms: i64,
    /// Those that were compared.
    pub(super) columns: Vec<Identifier>,
    pub(super) changed_columns: Vec<Identifier>,
    pub(super) masked_columns: Vec<Identifier>,
    pub(super) added: Difference,
    pub(super) removed: Difference,
    pub(super) streams: Option<Vec<String>>,
    /// `None` in a dry run.
    pub(super) done: Option<LaterChanges>,
}

impl RestoreReport {
    /// The name of the table of version 3 after the restore. Drop it once it is no longer needed.
    pub fn backup(&self) -> &ObjectName {
        &self.backup
    }

    /// The time that the clone is of, in milliseconds since 1970.
    pub fn restore_point_ms(&self) -> i64 {
        self.point_ms
    }

    /// The rows that the table has gained since.
    pub fn added(&self) -> &Difference {
        &self.added
    }

    /// The rows that it has lost since.
    pub fn removed(&self) -> &Difference {
        &self.removed
    }

    /// The statements that recreate the table's streams, which go on watching the backup; drain them first. `None` if
    /// the streams could not be listed.
    pub fn stream_statements(&self) -> Option<&[String]> {
        self.streams.as_deref()
    }

    fn write_rows(&self, f: &mut fmt::Formatter<'_>, verb: &str, difference: &Difference) -> fmt::Result {
        write!(f, "\nrows {verb} since: {}", difference.rows())?;
        for row in difference.sample() {
            let cell = |(place, column): (usize, &Identifier)| {
                format!("{} = {:.60}", column.as_str(), row.at(place).unwrap_or("NULL").replace('\n', " "))
            };
            write!(f, "\n  {}", self.columns.iter().enumerate().map(cell).collect::<Vec<_>>().join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for RestoreReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, backup, .. } = self;
        let verb = if self.done.is_some() { "restored" } else { "would restore" };
        write!(f, "{verb} {table} to format version 2, as of {}", instant(self.point_ms))?;
        self.write_rows(f, "added", &self.added)?;
        self.write_rows(f, "removed", &self.removed)?;
        self.changed_columns.iter().try_for_each(|column| write!(f, "\ncolumn changed since: {column}"))?;
        self.masked_columns.iter().try_for_each(|it| write!(f, "\ncolumn whose mask may hide changes: {it}"))?;
        match self.done.filter(|_| self.added.rows() > 0 || self.removed.rows() > 0 || !self.changed_columns.is_empty())
        {
            Some(LaterChanges::Apply) => write!(f, "\nthese changes were applied")?,
            Some(_) => write!(f, "\nthese changes are only in the backup")?,
            None => {}
        }
        match &self.streams {
            Some(streams) => streams.iter().try_for_each(|it| write!(f, "\nnext: drain the old stream, then {it}"))?,
            None => write!(f, "\nnext: drain and recreate any stream on the table; they could not be listed")?,
        }
        write!(
            f,
            "\nnext: review the owner, future grants, masking and row access policies, views and dynamic tables"
        )?;
        write!(f, "\nnext: when the backup is no longer needed, DROP ICEBERG TABLE {backup}")
    }
}
