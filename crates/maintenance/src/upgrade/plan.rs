//! What an upgrade has to do to one version of a table.

use std::collections::BTreeMap;

use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::expr::Filter;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::table::{MAIN_BRANCH, Snapshot};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{DeleteFile, FormatVersion, Result, ScanTask, SnapshotId};

use crate::Progress;
use crate::action::branches;
use crate::positions::vectors;
use crate::whole_files::{data_files, delete_files, is_position_file};

pub(super) struct Plan {
    pub(super) version: FormatVersion,
    /// `None` if the table has the version already.
    pub(super) raise: Option<TableUpdate>,
    pub(super) heads: Vec<Head>,
    /// The equality delete files of `main`.
    pub(super) equality_deletes: u64,
}

/// The head of a branch that needs a new snapshot.
pub(super) struct Head {
    pub(super) id: Option<SnapshotId>,
    pub(super) branch: String,
    /// The other branches at this head. They get the same snapshot, and with it the same row ids.
    pub(super) followers: Vec<String>,
    pub(super) lacks_row_ids: bool,
    pub(super) deletes: DeleteFiles,
    pub(super) vectors: Vec<(ScanTask, DeletionVector)>,
}

impl Plan {
    pub(super) async fn new(table: &Table, version: FormatVersion, progress: &Progress) -> Result<Self> {
        let metadata = table.metadata();
        let raise = TableUpdate::UpgradeFormatVersion { format_version: version };
        let raise = (metadata.format_version() != version).then_some(raise);
        metadata.apply(raise.as_slice())?;
        if raise.is_some() {
            table.ensure_allowed(WriteFeature::FormatUpgrade)?;
        }
        let mut plan = Self { version, raise, heads: Vec::new(), equality_deletes: 0 };
        if version < FormatVersion::V3 {
            return Ok(plan);
        }
        for branch in branches(metadata) {
            let snapshot = metadata.snapshot_by_ref(&branch);
            let id = snapshot.map(Snapshot::id);
            if let Some(shared) = plan.heads.iter_mut().find(|head| head.id == id) {
                shared.followers.push(branch);
                continue;
            }
            progress.begin("reading manifests", 0);
            let deletes = DeleteFiles::of(table, snapshot).await?;
            if branch == MAIN_BRANCH {
                plan.equality_deletes = deletes.by_equality;
            }
            let lacks_row_ids = snapshot.map_or(plan.raise.is_some(), |head| head.first_row_id().is_none());
            let vectors = match deletes.by_position.is_empty() {
                true if !lacks_row_ids => continue,
                true => Vec::new(),
                false => {
                    // A data file that has a vector is left out, since readers ignore its delete files.
                    let mut tasks = data_files(table, &branch, &Filter::default()).await?;
                    tasks.retain(|task| task.deletes().any(is_position_file));
                    vectors(table, tasks, progress).await?
                }
            };
            plan.heads.push(Head { id, branch, followers: Vec::new(), lacks_row_ids, deletes, vectors });
        }
        Ok(plan)
    }
}

/// The live delete files of a snapshot, other than vectors.
pub(super) struct DeleteFiles {
    /// By path. Those whose data files are gone are here too, though no scan would name them.
    pub(super) by_position: BTreeMap<String, DeleteFile>,
    by_equality: u64,
}

impl DeleteFiles {
    pub(super) async fn of(table: &Table, snapshot: Option<&Snapshot>) -> Result<Self> {
        let files = delete_files(table, snapshot).await?;
        let by_equality = files.iter().filter(|file| file.content() == FileContent::EqualityDeletes).count() as u64;
        let by_position = files.into_iter().filter(is_position_file).map(|file| (file.path().to_owned(), file));
        Ok(Self { by_position: by_position.collect(), by_equality })
    }
}
