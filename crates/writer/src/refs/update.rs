//! Making, moving, renaming and dropping branches and tags.

use std::collections::BTreeMap;
use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Revision, SnapshotRef, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, Result, SnapshotId};

use super::wrong_kind;
use crate::evolve::edit::{Edit, Meaning, awaitable};

/// Makes, moves, renames and drops branches and tags. It runs when awaited, and gives the next [`Table`].
///
/// Steps apply in order, and are committed together or not at all. Unless an earlier step has set it, a [`Revision`]
/// means what it does in the version of the table that was passed in. So a tag on `"main"` marks the snapshot that the
/// caller saw, whoever commits meanwhile.
///
/// # Errors
/// - [`AlreadyExists`](ErrorKind::AlreadyExists) for a name that is taken, and [`NotFound`](ErrorKind::NotFound) for
///   a missing branch, tag or snapshot.
/// - [`Conflict`](ErrorKind::Conflict) if another writer has moved a branch or tag that is to be replaced or dropped.
///
/// ```
/// # use sastrugi_spec::{Field, Schema, Type};
/// use std::time::Duration;
///
/// use sastrugi_writer::{Retention, TableWriteExt, UpdateRefs};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// # let table = table.append([]).await?;
/// let table = UpdateRefs::new(&table)
///     .create_tag("before-load", "main")
///     .create_branch("audit", "main")
///     .set_retention("audit", Retention::new().max_ref_age(Duration::from_secs(7 * 86_400)))
///     .await?;
///
/// let table = table.append([]).branch("audit").await?;
/// let table = table.fast_forward("main", "audit").await?;
/// assert_eq!(table.metadata().current_snapshot(), table.metadata().snapshot_by_ref("audit"));
///
/// let table = table.rollback("before-load").await?;
/// let table = table.cherry_pick("audit").await?;
/// assert_eq!(table.metadata().current_snapshot(), table.metadata().snapshot_by_ref("audit"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "branches and tags change only when this is awaited"]
pub struct UpdateRefs {
    table: Table,
    steps: Vec<(String, Step)>,
    /// The snapshots that lose a name.
    abandoned: Meaning<Vec<SnapshotId>>,
}

/// How long expiry keeps a branch or a tag. Where nothing is set, the table's `history.expire.*` properties apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    max_ref_age: Option<Duration>,
    max_snapshot_age: Option<Duration>,
    min_snapshots_to_keep: Option<u32>,
}

impl Retention {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The branch or tag itself expires when its snapshot is this old. `main` never does.
    #[must_use]
    pub fn max_ref_age(self, age: Duration) -> Self {
        Self { max_ref_age: Some(age), ..self }
    }

    /// The branch's snapshots may expire when they are this old.
    #[must_use]
    pub fn max_snapshot_age(self, age: Duration) -> Self {
        Self { max_snapshot_age: Some(age), ..self }
    }

    /// This many of the branch's snapshots stay, whatever their age.
    #[must_use]
    pub fn min_snapshots_to_keep(self, count: u32) -> Self {
        Self { min_snapshots_to_keep: Some(count), ..self }
    }

    fn apply(self, reference: SnapshotRef) -> SnapshotRef {
        let millis = |age: Option<Duration>| age.map(|age| i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
        reference
            .with_max_ref_age_ms(millis(self.max_ref_age))
            .with_max_snapshot_age_ms(millis(self.max_snapshot_age))
            .with_min_snapshots_to_keep(self.min_snapshots_to_keep.map(|it| i32::try_from(it).unwrap_or(i32::MAX)))
    }
}

#[derive(Clone, Debug)]
enum Step {
    Create(RefKind, Revision),
    Replace(RefKind, Revision),
    Rename(String),
    Drop(RefKind),
    Retain(Retention),
}

impl UpdateRefs {
    /// An update with no steps yet.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), steps: Vec::new(), abandoned: Meaning::default() }
    }

    /// Makes a branch. On a table without snapshots, write to the branch instead, which makes it.
    pub fn create_branch(self, name: impl Into<String>, at: impl Into<Revision>) -> Self {
        self.then(name, Step::Create(RefKind::Branch, at.into()))
    }

    /// Makes a tag.
    pub fn create_tag(self, name: impl Into<String>, at: impl Into<Revision>) -> Self {
        self.then(name, Step::Create(RefKind::Tag, at.into()))
    }

    /// Points a branch at any snapshot, related or not, and keeps its retention. A missing branch is made.
    ///
    /// For `main`, it gives the warning that a [`Rollback`](crate::Rollback) would.
    pub fn replace_branch(self, name: impl Into<String>, at: impl Into<Revision>) -> Self {
        self.then(name, Step::Replace(RefKind::Branch, at.into()))
    }

    /// Points a tag at another snapshot, and keeps its retention. A missing tag is made.
    pub fn replace_tag(self, name: impl Into<String>, at: impl Into<Revision>) -> Self {
        self.then(name, Step::Replace(RefKind::Tag, at.into()))
    }

    /// Renames a branch other than `main`, or a tag.
    pub fn rename(self, name: impl Into<String>, new_name: impl Into<String>) -> Self {
        self.then(name, Step::Rename(new_name.into()))
    }

    /// Drops a branch other than `main`. Its snapshots stay until they expire.
    pub fn drop_branch(self, name: impl Into<String>) -> Self {
        self.then(name, Step::Drop(RefKind::Branch))
    }

    /// Drops a tag. Its snapshot stays until it expires.
    pub fn drop_tag(self, name: impl Into<String>) -> Self {
        self.then(name, Step::Drop(RefKind::Tag))
    }

    /// Replaces all the retention settings of a branch or a tag. A tag takes only an age of its own.
    pub fn set_retention(self, name: impl Into<String>, retention: Retention) -> Self {
        self.then(name, Step::Retain(retention))
    }

    fn then(mut self, name: impl Into<String>, step: Step) -> Self {
        self.steps.push((name.into(), step));
        self
    }
}

impl Edit for UpdateRefs {
    const VERB: &str = "change the branches and tags of";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let (mut refs, mut abandoned) = (metadata.refs().clone(), Vec::new());
        let seen = self.table.metadata();
        let target = |kind, at: &Revision, refs: &BTreeMap<String, SnapshotRef>| {
            let id = match at {
                Revision::Reference(name)
                    if let Some(set) = refs.get(name).filter(|set| metadata.refs().get(name) != Some(set)) =>
                {
                    set.snapshot_id()
                }
                // A table may have been loaded without its older snapshots.
                _ => at.resolve(seen).or_else(|_| at.resolve(metadata))?.id(),
            };
            Ok::<_, Error>(if kind == RefKind::Tag { SnapshotRef::tag(id) } else { SnapshotRef::branch(id) })
        };
        for (name, step) in &self.steps {
            let missing = || Error::not_found(format_args!("the table has no branch or tag {name:?}"));
            match (step, refs.remove(name)) {
                (Step::Create(..), Some(_)) => return Err(taken(name)),
                (Step::Create(kind, at) | Step::Replace(kind, at), None) => {
                    let new = target(*kind, at, &refs)?;
                    insert(&mut refs, name, new)?;
                }
                (_, None) => return Err(missing()),
                (Step::Replace(kind, _) | Step::Drop(kind), Some(old)) if old.kind() != *kind => {
                    return Err(wrong_kind(name, old.kind()));
                }
                (Step::Rename(_) | Step::Drop(_), _) if name == MAIN_BRANCH => {
                    return Err(Error::invalid("main can be neither renamed nor dropped"));
                }
                (Step::Replace(kind, at), Some(old)) => {
                    abandoned.push(old.snapshot_id());
                    let id = target(*kind, at, &refs)?.snapshot_id();
                    insert(&mut refs, name, old.with_snapshot_id(id))?;
                }
                (Step::Drop(_), Some(old)) => abandoned.push(old.snapshot_id()),
                (Step::Rename(new_name), Some(old)) => insert(&mut refs, new_name, old)?,
                (Step::Retain(retention), Some(old)) => insert(&mut refs, name, retention.apply(old))?,
            }
        }
        self.abandoned.confirm(abandoned, "a branch or a tag")?;
        let gone = metadata.refs().keys().filter(|name| !refs.contains_key(*name));
        let mut updates: Vec<_> = gone.map(|name| TableUpdate::RemoveSnapshotRef { name: name.clone() }).collect();
        let changed = refs.into_iter().filter(|(name, reference)| metadata.refs().get(name) != Some(reference));
        updates.extend(changed.map(|(name, reference)| TableUpdate::SetSnapshotRef { name, reference }));
        Ok(updates)
    }
}

awaitable!(UpdateRefs);

fn insert(refs: &mut BTreeMap<String, SnapshotRef>, name: &str, reference: SnapshotRef) -> Result<()> {
    refs.insert(name.to_owned(), reference).map_or(Ok(()), |_| Err(taken(name)))
}

fn taken(name: &str) -> Error {
    Error::new(ErrorKind::AlreadyExists, format_args!("there is a branch or tag {name:?} already"))
}
