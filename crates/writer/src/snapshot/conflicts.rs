//! Whether the commits since a change's input was read make the change wrong.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::manifests::MANIFESTS_IN_FLIGHT;
use super::options::history_of;
use super::reach::{Isolation, Partitions, Reading, RowSet, Writing};
use super::rivals::{Rules, check_snapshot};
use super::search::Search;

pub(super) struct Validator {
    reading: Reading,
    writing: Writing,
}

impl Validator {
    pub(super) fn new(reading: Reading, writing: Writing) -> Self {
        Self { reading, writing }
    }

    /// Checks each snapshot up to `head` that the change has not seen and no earlier attempt has checked.
    pub(super) async fn check(&mut self, table: &Table, head: Option<&Snapshot>, search: &Search) -> Result<()> {
        if head.map(Snapshot::id) == self.reading.snapshot {
            return Ok(());
        }
        let Some(rules) = self.rules(table.metadata(), search)?.map(Arc::new) else { return Ok(()) };
        let unseen = self.unseen(&*history_of(table).await?, head)?;
        let ids: Vec<_> = unseen.iter().map(Snapshot::id).collect();
        let checks: Vec<_> = unseen.into_iter().map(|it| check_snapshot(table.clone(), it, rules.clone())).collect();
        stream::iter(checks).buffered(MANIFESTS_IN_FLIGHT).try_collect::<()>().await?;
        self.reading.also_seen.extend(ids);
        Ok(())
    }

    /// `None` if no commit can conflict.
    fn rules(&self, metadata: &TableMetadata, search: &Search) -> Result<Option<Rules>> {
        let rows = &self.reading.rows;
        let mut read = (self.reading.isolation == Isolation::Serializable).then(|| rows.clone());
        read.take_if(|rows| rows.filter == BoundExpr::False && rows.partitions.is_empty());
        if let Some(RowSet { filter, .. }) = &mut read {
            // The bounds of a column that has been widened since cannot be compared with the filter's values.
            *filter = filter.rewrite(&mut |it| match metadata.find_field(it.field_id()) {
                Some(field) if field.ty() == it.ty() => it.clone().into(),
                _ => BoundExpr::True,
            });
        }
        let (mut files, mut partitions) = (BTreeSet::new(), Partitions::default());
        let mut removes_data = false;
        for hit in search.hits().filter(|hit| hit.content == FileContent::Data) {
            files.insert(hit.path.clone());
            partitions.insert(metadata, hit.partition.0, hit.partition.1.clone())?;
            removes_data |= hit.is_removed;
        }
        let is_exposed = read.is_some() || !files.is_empty() || !self.writing.unnamed.is_empty();
        let mut writing = self.writing.clone();
        writing.data_sequence_number.take_if(|_| !removes_data);
        Ok(is_exposed.then_some(Rules { read, files, partitions, writing }))
    }

    fn unseen(&self, history: &TableMetadata, head: Option<&Snapshot>) -> Result<Vec<Snapshot>> {
        let mut unseen = Vec::new();
        let mut reached = head.map(Snapshot::id);
        for snapshot in head.into_iter().flat_map(|head| history.ancestors(head.id())) {
            if reached == self.reading.snapshot {
                break;
            }
            if !self.reading.also_seen.contains(&snapshot.id()) {
                unseen.push(snapshot.clone());
            }
            reached = snapshot.parent_id();
            // Some writers erase the parent's id when they expire it, but then the snapshot inherits files.
            if reached.is_none() && snapshot.summary().count("total-data-files") > Some(0) {
                let added = snapshot.summary().count("added-data-files");
                reached = (added < snapshot.summary().count("total-data-files")).then(|| snapshot.id());
            }
        }
        if reached == self.reading.snapshot {
            return Ok(unseen);
        }
        let read = self.reading.snapshot.map_or("the empty table".to_owned(), |id| format!("snapshot {id}"));
        let message = format!("the branch's history no longer reaches back to {read}, which the change was made from");
        Err(Error::new(ErrorKind::Conflict, message))
    }
}
