//! Going through a table from its snapshots down to its files, each of them once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{decode_manifests, manifest_lists};
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestEntry, ManifestFile};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Result, Schema};
use sastrugi_storage::internal::CORES;

use super::finding::FindingKind::Deletes;
use super::finding::Findings;
use super::manifest::{self, Digest};
use super::rows::{LastPositions, RowChecker, check_row_ids};
use super::snapshot::{self, Live};
use super::stored::{check_size, check_vector};
use crate::Progress;

const SIZES_IN_FLIGHT: usize = 32;

pub(super) struct Walk {
    table: Table,
    /// `None` unless rows are read.
    rows: Option<RowChecker>,
    progress: Progress,
    pub(super) findings: Findings,
    /// Of the manifests that could be read.
    digests: HashMap<String, Digest>,
    /// Each as the latest list has it.
    pub(super) manifests: HashMap<String, ManifestFile>,
    /// By path and offset.
    pub(super) files: HashSet<(String, Option<u64>)>,
    row_counts: HashMap<String, u64>,
    last_positions: LastPositions,
}

impl Walk {
    pub(super) fn new(table: &Table, is_deep: bool, progress: &Progress) -> Result<Self> {
        Ok(Self {
            table: table.clone(),
            rows: is_deep.then(|| RowChecker::new(table)).transpose()?,
            progress: progress.clone(),
            findings: Findings::default(),
            digests: HashMap::new(),
            manifests: HashMap::new(),
            files: HashSet::new(),
            row_counts: HashMap::new(),
            last_positions: HashMap::new(),
        })
    }

    /// Snapshots come oldest first, so that each file is read with the columns that it was written with.
    pub(super) async fn run(&mut self, snapshots: Vec<Snapshot>, metadata_file: &str) -> Result<()> {
        let (table, metadata) = (self.table.clone(), self.table.metadata().clone());
        let heads: HashSet<_> = metadata.refs().values().map(|reference| reference.snapshot_id()).collect();
        let sketches = metadata.statistics().iter().map(|file| (file.path(), file.file_size()));
        for (path, size) in sketches
            .chain(metadata.partition_statistics().iter().map(|it| (it.path(), it.file_size())))
            .collect::<Vec<_>>()
        {
            check_size(table.storage(), path, size, &mut self.findings).await?;
        }

        self.progress.begin("checking files", 0);
        let mut lists = manifest_lists(&table, snapshots);
        while let Some((snapshot, list)) = lists.next().await {
            let file = snapshot.manifest_list().unwrap_or(metadata_file);
            let Some(list) = self.findings.unless_failed(file, list)? else { continue };
            let columns = self.rows.as_ref().map(|rows| rows.columns_of(&snapshot)).transpose()?;
            let new = list.iter().filter(|it| self.is_new(it)).cloned().collect();
            self.check_manifests(new, columns).await?;
            snapshot::check_list(&snapshot, &list, &self.digests, file, &mut self.findings);
            // These take time in step with the whole table, so they are left out for the rest of its history.
            if heads.contains(&snapshot.id()) && list.iter().all(|it| self.digests.contains_key(it.path())) {
                self.check_head(&snapshot, &list, file).await?;
            }
        }
        for (path, (last, file)) in &self.last_positions {
            if let Some(rows) = self.row_counts.get(path).filter(|rows| *last >= **rows) {
                self.findings.add(
                    Deletes,
                    file,
                    format_args!("it deletes position {last} of {path}, which has {rows} rows"),
                );
            }
        }
        Ok(())
    }

    /// Also if this list says something else of it than the one before.
    fn is_new(&mut self, manifest: &ManifestFile) -> bool {
        let earlier = self.manifests.insert(manifest.path().to_owned(), manifest.clone());
        earlier.is_none_or(|it| it.file_size() != manifest.file_size() || it.partitions() != manifest.partitions())
    }

    async fn check_manifests(&mut self, manifests: Vec<ManifestFile>, columns: Option<Schema>) -> Result<()> {
        let metadata = self.table.metadata().clone();
        let mut decoded = decode_manifests(&self.table, manifests, move |manifest, reader| {
            let (entries, mut findings) = (reader.entries()?, Findings::default());
            Ok((manifest::check(&metadata, manifest, &entries, &mut findings), findings, entries))
        });
        while let Some((manifest, checked)) = decoded.next().await {
            let path = manifest.path();
            let Some((digest, findings, entries)) = self.findings.unless_failed(path, checked)? else { continue };
            self.findings.0.extend(findings.0);
            self.digests.insert(path.to_owned(), digest);
            check_size(self.table.storage(), path, manifest.file_size(), &mut self.findings).await?;

            let mut files: Vec<_> =
                entries.into_iter().filter(ManifestEntry::is_live).map(ManifestEntry::into_data_file).collect();
            files.retain(|file| self.files.insert((file.path().to_owned(), file.content_offset())));
            let data = files.iter().filter(|file| file.content() == FileContent::Data);
            self.row_counts.extend(data.map(|file| (file.path().to_owned(), file.record_count())));
            self.check_files(files, &columns).await?;
        }
        Ok(())
    }

    async fn check_files(&mut self, files: Vec<DataFile>, columns: &Option<Schema>) -> Result<()> {
        let rows = self.rows.clone().zip(columns.clone()).map(Arc::new);
        let (table, at_once) = (self.table.clone(), if rows.is_some() { *CORES + 2 } else { SIZES_IN_FLIGHT });
        let mut checks =
            stream::iter(files).map(move |file| check_file(table.clone(), file, rows.clone())).buffered(at_once);
        while let Some((findings, last_positions)) = checks.try_next().await? {
            self.findings.0.extend(findings.0);
            for (path, last) in last_positions {
                let known = self.last_positions.entry(path).or_default();
                *known = last.max(std::mem::take(known));
            }
            self.progress.advance();
        }
        Ok(())
    }

    /// Reads the manifests again, since what their files inherit depends on the list.
    async fn check_head(&mut self, head: &Snapshot, list: &[ManifestFile], file: &str) -> Result<()> {
        let decoded = decode_manifests(&self.table, list.to_vec(), |_, reader| {
            Ok(reader
                .entries()?
                .iter()
                .filter(|it| it.is_live())
                .map(|it| Live::of(it.data_file()))
                .collect::<Vec<_>>())
        });
        let files = decoded.map(|(_, files)| files).try_concat().await;
        snapshot::check_files(head, self.findings.unless_failed(file, files)?.iter().flatten(), &mut self.findings);
        if self.rows.is_some() && head.first_row_id().is_some() {
            check_row_ids(&self.table, head, file, &mut self.findings).await?;
        }
        Ok(())
    }
}

async fn check_file(
    table: Table,
    file: DataFile,
    rows: Option<Arc<(RowChecker, Schema)>>,
) -> Result<(Findings, LastPositions)> {
    let (mut findings, mut last_positions) = (Findings::default(), LastPositions::new());
    if !check_size(table.storage(), file.path(), file.file_size(), &mut findings).await? {
        return Ok((findings, last_positions));
    }
    if file.is_deletion_vector() {
        let last = check_vector(table.storage(), &file, &mut findings).await?;
        let data_file = file.referenced_data_file().map(str::to_owned);
        last_positions.extend(data_file.zip(last.map(|last| (last, file.path().to_owned()))));
    } else if let Some((checker, columns)) = rows.as_deref() {
        last_positions = checker.check(file, columns, &mut findings).await?;
    }
    Ok((findings, last_positions))
}
