//! Which snapshots and references have outlived their retention. This module only decides.

use std::collections::HashSet;

use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Snapshot, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, Result, SnapshotId};
use sastrugi_writer::internal::Properties;

const DEFAULT_MAX_AGE_MS: i64 = 5 * 24 * 3600 * 1000;

/// What the caller chose, in place of the table's properties.
#[derive(Clone, Debug, Default)]
pub(crate) struct Retention {
    pub(crate) older_than_ms: Option<i64>,
    pub(crate) keep: Option<usize>,
    /// If there are any, these go and nothing else does.
    pub(crate) ids: Vec<SnapshotId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Expiry {
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) refs: Vec<String>,
}

impl Retention {
    pub(crate) fn apply(&self, metadata: &TableMetadata, now_ms: i64) -> Result<Expiry> {
        if !self.ids.is_empty() {
            return self.chosen(metadata);
        }
        let table = Properties::of(metadata);
        let age = |key| table.number::<u64>(key).map(|age| age.map(|age| i64::try_from(age).unwrap_or(i64::MAX)));
        let max_age = age("history.expire.max-snapshot-age-ms")?.unwrap_or(DEFAULT_MAX_AGE_MS);
        let max_ref_age = age("history.expire.max-ref-age-ms")?;
        let older_than = self.older_than_ms.unwrap_or(now_ms.saturating_sub(max_age));
        let keep = self.keep.or(table.number("history.expire.min-snapshots-to-keep")?).unwrap_or(1);

        let (mut expiry, mut retained, mut on_a_branch) = (Expiry::default(), HashSet::new(), HashSet::new());
        for (name, reference) in metadata.refs() {
            let id = reference.snapshot_id();
            let ages = metadata.snapshot(id).zip(reference.max_ref_age_ms().or(max_ref_age));
            if name != MAIN_BRANCH && ages.is_some_and(|(it, most)| now_ms.saturating_sub(it.timestamp_ms()) > most) {
                expiry.refs.push(name.clone());
                continue;
            }
            retained.insert(id);
            if reference.kind() == RefKind::Branch {
                let since = reference.max_snapshot_age_ms().map_or(older_than, |age| now_ms.saturating_sub(age));
                let least = reference.min_snapshots_to_keep().map_or(keep, |count| count.try_into().unwrap_or(1));
                let line = metadata.ancestors(id).enumerate();
                let kept = line.take_while(|(place, snapshot)| *place < least || snapshot.timestamp_ms() >= since);
                retained.extend(kept.map(|(_, snapshot)| snapshot.id()));
                on_a_branch.extend(metadata.ancestors(id).map(Snapshot::id));
            }
        }
        // A young snapshot that is on no branch may be waiting to be published.
        let is_waiting = |it: &Snapshot| !on_a_branch.contains(&it.id()) && it.timestamp_ms() >= older_than;
        let expired = metadata.snapshots().iter().filter(|it| !retained.contains(&it.id()) && !is_waiting(it));
        expiry.snapshots.extend(expired.cloned());
        Ok(expiry)
    }

    fn chosen(&self, metadata: &TableMetadata) -> Result<Expiry> {
        let ids: HashSet<_> = self.ids.iter().collect();
        if let Some((name, reference)) = metadata.refs().iter().find(|(_, it)| ids.contains(&it.snapshot_id())) {
            return Err(Error::invalid(format_args!("{name:?} is at snapshot {}", reference.snapshot_id())));
        }
        let snapshots = metadata.snapshots().iter().filter(|snapshot| ids.contains(&snapshot.id()));
        Ok(Expiry { snapshots: snapshots.cloned().collect(), refs: Vec::new() })
    }
}

impl Expiry {
    /// A branch that is moved meanwhile may come to need a snapshot, so none may have been.
    pub(crate) fn commit(&self, metadata: &TableMetadata) -> (Vec<TableRequirement>, Vec<TableUpdate>) {
        let unmoved = metadata.refs().iter().map(|(name, reference)| TableRequirement::AssertRefSnapshotId {
            name: name.clone(),
            snapshot_id: Some(reference.snapshot_id()),
        });
        let mut updates: Vec<_> =
            self.refs.iter().map(|name| TableUpdate::RemoveSnapshotRef { name: name.clone() }).collect();
        let ids: Vec<_> = self.snapshots.iter().map(Snapshot::id).collect();
        updates.extend((!ids.is_empty()).then_some(TableUpdate::RemoveSnapshots { snapshot_ids: ids }));
        (unmoved.collect(), updates)
    }
}
