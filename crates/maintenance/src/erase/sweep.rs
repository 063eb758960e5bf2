//! Deleting what is left of the subject in storage, and proving that nothing is.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use sastrugi_catalog::Table;
use sastrugi_catalog::internal::read_metadata_file;
use sastrugi_reader::internal::{StoredRows, decode_manifests};
use sastrugi_spec::manifest::{EntryStatus, ManifestFile, read_manifest_list};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, ErrorKind, FileFormat, Result, SnapshotId};
use sastrugi_storage::internal::{Found, compute, identity};

use super::survey::{Listed, Survey};
use crate::Progress;
use crate::files::{Kind, Named, Removal, Roots, Stock, file_name, statistics_files};

/// The most that is read into memory of a file that is not read as rows.
const MOST_BYTES: u64 = 512 << 20;

pub(super) struct Sweep<'a> {
    pub(super) survey: &'a Survey,
    pub(super) roots: &'a Roots,
    pub(super) progress: &'a Progress,
    /// No commit under way can need an unnamed file from before this.
    pub(super) older_than_ms: i64,
    pub(super) started_ms: i64,
    /// The identities of files that were once committed, and that no snapshot has now.
    pub(super) dead: HashSet<String>,
    pub(super) removal: Removal,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Clean,
    /// It shows or may show the subject, and no commit can ever need it.
    Stale,
    Holds,
    Unreadable,
}

impl Sweep<'_> {
    /// `earlier` are versions of the table from before its history was cut.
    pub(super) async fn run(&mut self, table: &Table, earlier: &[&TableMetadata]) -> Result<()> {
        let stock = Stock::take(table, self.roots, self.progress).await?;
        self.delete_expired(&stock, earlier).await?;

        // The second pass deletes nothing, and so is the proof.
        let mut cleared = HashSet::new();
        for is_proof in [false, true] {
            let stock = Stock::take(table, self.roots, self.progress).await?;
            let is_nested = |file: &Found| stock.neighbours.is_theirs_alone(&file.location);
            let suspects: Vec<_> =
                stock.strays.iter().filter(|it| !cleared.contains(&it.location) && !is_nested(it)).collect();
            self.progress
                .begin(if is_proof { "checking what is left" } else { "reading unnamed files" }, suspects.len());
            let mut doomed = Vec::new();
            for file in suspects {
                match self.judge(&stock.table, file).await? {
                    Verdict::Clean => drop(cleared.insert(file.location.clone())),
                    verdict if is_proof => return Err(self.left_over(file, verdict)),
                    verdict => doomed.extend(self.may_delete(file, verdict, &stock).then(|| file.location.clone())),
                }
                self.progress.advance();
            }
            self.roots.delete(doomed, &mut self.removal, self.progress).await;
        }
        self.roots.remove_empty_folders().await
    }

    /// The metadata log tells which files were committed, even to a run that follows a crash. So it goes last.
    async fn delete_expired(&mut self, stock: &Stock, earlier: &[&TableMetadata]) -> Result<()> {
        let (table, now) = (&stock.table, stock.table.metadata());
        let (mut expired, mut statistics, mut logged) = (HashMap::new(), HashSet::new(), Vec::new());
        let mut note = |metadata: &TableMetadata| {
            statistics.extend(statistics_files(metadata, |_| true).map(str::to_owned));
            let gone = metadata.snapshots().iter().filter(|snapshot| now.snapshot(snapshot.id()).is_none());
            gone.map(|snapshot| expired.insert(snapshot.id(), snapshot.clone())).count() > 0
        };
        earlier.iter().for_each(|metadata| _ = note(metadata));
        for file in now.metadata_log().iter().map(|entry| entry.path()) {
            match read_metadata_file(table.storage(), file, TableMetadata::from_bytes).await {
                Ok(metadata) if metadata.uuid().is_some_and(|uuid| Some(uuid) != now.uuid()) => {}
                // The summaries of its snapshots may name partitions.
                Ok(metadata) => logged.extend(note(&metadata).then(|| file.to_owned())),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }

        let snapshots: Vec<Snapshot> = expired.into_values().collect();
        self.dead.extend(snapshots.iter().filter_map(Snapshot::manifest_list).map(identity));
        let mut gone = Named::by_expired(table, snapshots, &stock.retained, self.progress).await?;
        gone.contents.extend(statistics);
        self.dead.extend(gone.all().filter(|file| !stock.in_use.has(file)).map(identity));
        for lot in gone.into_lots() {
            let spared = self.removal.kept.len();
            let lot = self.roots.deletable(lot, &stock.in_use, &stock.neighbours, &mut self.removal);
            self.roots.delete(lot, &mut self.removal, self.progress).await;
            self.check_spared(table, spared).await?;
        }
        let spared = self.removal.kept.len();
        self.roots.delete(logged, &mut self.removal, self.progress).await;
        self.check_spared(table, spared).await
    }

    /// Stops at a file that could not be deleted and has the subject, while the files that name it are still there.
    async fn check_spared(&self, table: &Table, first: usize) -> Result<()> {
        for kept in self.removal.kept.iter().skip(first) {
            let size = match table.storage().size(kept.location()).await {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                size => size?,
            };
            let file = Found { location: kept.location().to_owned(), size, modified_ms: 0, stands_for: None };
            if self.judge(table, &file).await? != Verdict::Clean {
                return Err(left(format_args!("it is {}", kept.reason()), &file.location).with_hint(kept));
            }
        }
        Ok(())
    }

    fn may_delete(&self, file: &Found, verdict: Verdict, stock: &Stock) -> bool {
        let is_ours = Kind::of(&file.location) != Kind::Other
            && file.stands_for.is_none()
            && stock.neighbours.owner_of(&file.location).is_none()
            && stock.in_use.lookalike(&file.location).is_none();
        is_ours && (verdict == Verdict::Stale || file.modified_ms < self.older_than_ms)
    }

    fn left_over(&self, file: &Found, verdict: Verdict) -> Error {
        let what =
            if verdict == Verdict::Unreadable { "it cannot be checked" } else { "it holds what was to be erased" };
        let error = left(what, &file.location);
        match self.removal.kept.iter().find(|kept| kept.location() == file.location) {
            Some(kept) => error.with_hint(format_args!("{}: {kept}", kept.reason())),
            None if file.modified_ms >= self.older_than_ms && Kind::of(&file.location) != Kind::Other => {
                error.with_hint("a commit under way may need it; once none is, give a later time for unnamed files")
            }
            None => error.with_hint("it is not known to be this table's, so delete it yourself"),
        }
    }

    async fn judge(&self, table: &Table, file: &Found) -> Result<Verdict> {
        if let Some(holds) = self.survey.verdict(&file.location) {
            return Ok(holds_if(holds));
        }
        let verdict = match Kind::of(&file.location) {
            _ if file.stands_for.is_some() => Ok(Verdict::Clean),
            // Deleting one fails its upload, before any commit can name it.
            Kind::Unfinished => Ok(if file.modified_ms < self.started_ms { Verdict::Stale } else { Verdict::Clean }),
            Kind::Metadata => self.judge_metadata(table, file).await,
            Kind::Of(FileFormat::Avro) => self.judge_avro(table, file).await,
            Kind::Of(format) if format != FileFormat::Puffin => self.judge_rows(file, format).await,
            _ => self.judge_bytes(table, file).await,
        };
        match verdict {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Verdict::Clean),
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Unauthorized) => Err(error),
            Err(_) => Ok(Verdict::Unreadable),
            verdict => verdict,
        }
    }

    /// Puffin files, checksums and the version hint have no rows. Any other must be text to be cleared.
    async fn judge_bytes(&self, table: &Table, file: &Found) -> Result<Verdict> {
        let name = file_name(&file.location);
        let has_no_rows = Kind::of(name) != Kind::Other
            || file.size == 0
            || name == "version-hint.text"
            || name.strip_suffix(".crc").is_some();
        let (subject, bytes) =
            (self.survey.examiner.subject.clone(), table.storage().read_limited(&file.location, MOST_BYTES).await?);
        if bytes.starts_with(b"PAR1") {
            return self.judge_rows(file, FileFormat::Parquet).await;
        }
        compute(move || {
            Ok(match subject.is_spelled_in(&bytes) {
                Some(true) => Verdict::Holds,
                _ if has_no_rows => Verdict::Clean,
                Some(false) if str::from_utf8(&bytes).is_ok() && !bytes.contains(&0) => Verdict::Clean,
                _ => Verdict::Unreadable,
            })
        })
        .await
    }

    async fn judge_rows(&self, file: &Found, format: FileFormat) -> Result<Verdict> {
        let (examiner, rows) =
            (&self.survey.examiner, StoredRows { path: file.location.clone(), format, size: file.size });
        Ok(holds_if(
            examiner.clone().in_columns(rows.clone(), Vec::new()).await?
                || examiner.clone().in_deleted_rows(rows).await?,
        ))
    }

    async fn judge_metadata(&self, table: &Table, file: &Found) -> Result<Verdict> {
        let metadata = read_metadata_file(table.storage(), &file.location, TableMetadata::from_bytes).await?;
        let mut lists = metadata.snapshots().iter().filter_map(Snapshot::manifest_list);
        Ok(if lists.any(|list| self.is_dead(list)) { Verdict::Stale } else { Verdict::Clean })
    }

    async fn judge_avro(&self, table: &Table, file: &Found) -> Result<Verdict> {
        let (bytes, location) =
            (table.storage().read_limited(&file.location, MOST_BYTES).await?, file.location.clone());
        let parse = move || {
            Ok((ManifestFile::inspect(&location, &bytes, SnapshotId(0)), read_manifest_list(&location, &bytes)))
        };
        match compute(parse).await? {
            (Ok(manifest), _) => self.judge_manifest(table, manifest).await,
            (_, Ok(list)) if list.iter().any(|manifest| self.is_dead(manifest.path())) => Ok(Verdict::Stale),
            (_, Ok(list)) => Ok(holds_if(list.iter().any(|manifest| {
                let spec = table.metadata().spec(manifest.spec_id());
                spec.is_some_and(|spec| self.survey.examiner.subject.shows_in_summaries(spec, manifest))
            }))),
            _ => self.judge_rows(file, FileFormat::Avro).await,
        }
    }

    /// A commit cannot land with a manifest that carries over a file which has left the table.
    async fn judge_manifest(&self, table: &Table, manifest: ManifestFile) -> Result<Verdict> {
        let subject = self.survey.examiner.subject.clone();
        let mut decoded = decode_manifests(table, vec![manifest], move |_, reader| {
            let entries = reader.entries()?;
            let shows = |entry| Listed::new(entry, &subject).shows || subject.shows_in_bounds(entry.data_file());
            Ok(entries.iter().map(|it| (it.data_file().path().to_owned(), it.status(), shows(it))).collect::<Vec<_>>())
        });
        let entries = decoded.next().await.map_or(Ok(Vec::new()), |(_, entries)| entries)?;
        Ok(match entries.iter().any(|(path, status, _)| *status != EntryStatus::Added && self.is_dead(path)) {
            true => Verdict::Stale,
            false => holds_if(entries.iter().any(|(path, _, shows)| self.survey.verdict(path).unwrap_or(*shows))),
        })
    }

    fn is_dead(&self, location: &str) -> bool {
        self.dead.contains(&identity(location))
    }
}

fn holds_if(holds: bool) -> Verdict {
    if holds { Verdict::Holds } else { Verdict::Clean }
}

fn left(why: impl std::fmt::Display, location: &str) -> Error {
    Error::new(ErrorKind::Conflict, why).with_file(location).context("a file is left")
}
