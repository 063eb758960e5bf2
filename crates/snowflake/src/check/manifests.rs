//! The rules that a snapshot's manifests settle.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use sastrugi_avro::Header;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{EntryStatus, FileContent, ManifestContent, ManifestEntry, ManifestFile, ManifestReader};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, FieldId, FileFormat, FormatVersion, Partition, Result, SpecId, Type};
use sastrugi_storage::internal::{compute, identity};

use super::definition::{check_spec, name_of};
use super::{Depth, FindingKind as Kind, Findings, Reach, files};

const MANIFESTS_IN_FLIGHT: usize = 8;
const HEADER_KEYS: [&str; 4] = ["schema", "partition-spec", "partition-spec-id", "format-version"];

/// The snapshot's files so far. Data manifests are read first, so a delete file finds all the data files here.
#[derive(Default)]
pub(super) struct Seen {
    /// By the identity of the path, and a vector's offset.
    files: HashSet<(String, Option<u64>)>,
    /// The lowest sequence number among each partition's data files.
    oldest: HashMap<(SpecId, Partition), i64>,
    /// The delete files that have been reported for pointing at nothing.
    dangling: HashSet<String>,
    /// A data manifest could not be read, so a data file that is not here may yet be in the table.
    has_gaps: bool,
}

pub(super) async fn check(
    table: &Table,
    snapshot: &Snapshot,
    reach: &Reach,
    depth: Depth,
    findings: &mut Findings,
) -> Result<()> {
    let list = snapshot.manifest_list().or(table.metadata_location()).unwrap_or_default();
    let Some(manifests) = findings.unless_damaged(list, table.manifests(snapshot).await)? else {
        findings.skip("the manifests and their files, since the manifest list cannot be read");
        return Ok(());
    };
    let mut manifests = manifests.to_vec();
    manifests.sort_by_key(|manifest| manifest.content() != ManifestContent::Data);
    let reads: Vec<_> = manifests.iter().map(|it| read(table.clone(), it.clone(), reach.clone())).collect();
    let (mut reads, mut seen) = (stream::iter(reads).buffered(MANIFESTS_IN_FLIGHT), Seen::default());
    for manifest in &manifests {
        let Some(outcome) = reads.next().await else { break };
        reach.check(manifest.path(), findings);
        let entries = findings.unless_damaged(manifest.path(), outcome)?.and_then(|(entries, found)| {
            findings.include(found);
            entries
        });
        let Some(mut entries) = entries else {
            seen.has_gaps |= manifest.content() == ManifestContent::Data;
            findings.skip("the files of the manifests that cannot be read");
            continue;
        };
        entries.retain(|entry| seen.enter(entry, findings));
        if depth >= Depth::Footers {
            files::check(table, entries, depth, &seen, findings).await?;
        }
    }
    Ok(())
}

/// The live entries, unless the manifest is encrypted, and what is wrong with each by itself.
async fn read(table: Table, manifest: ManifestFile, reach: Reach) -> Result<(Option<Vec<ManifestEntry>>, Findings)> {
    let mut findings = Findings::default();
    if manifest.key_metadata().is_some() {
        findings.add_file(Kind::Encrypted, "a manifest is encrypted", manifest.path());
        return Ok((None, findings));
    }
    let bytes = table.manifest_bytes(&manifest).await?;
    compute(move || {
        let (metadata, path, spec_id) = (table.metadata(), manifest.path(), manifest.spec_id());
        let spec = metadata.spec(spec_id).ok_or_else(|| Error::corrupt(format_args!("there is no spec {spec_id}")))?;
        let mut entries = ManifestReader::new(&manifest, &metadata.partition_type(spec), &bytes)?.entries()?;
        entries.retain(ManifestEntry::is_live);
        if !entries.is_empty() {
            check_spec(spec, &mut findings);
        }
        let header = Header::parse(&bytes).map_err(Error::corrupt)?;
        let missing: Vec<_> = HEADER_KEYS.into_iter().filter(|key| header.get(key).is_none()).collect();
        if !missing.is_empty() {
            let message = format!("a manifest's header lacks {}", missing.join(", "));
            findings.add_file(Kind::IncompleteManifestHeader, message, path);
        }
        let is_carried =
            |entry: &ManifestEntry| manifest.added_snapshot_id().is_some_and(|id| id != entry.snapshot_id());
        if entries.iter().any(|entry| entry.status() == EntryStatus::Added && is_carried(entry)) {
            let message = "a manifest has entries of earlier snapshots that are ADDED, not EXISTING";
            findings.add_file(Kind::CarriedEntryMarkedAdded, message, path);
        }
        let geometries = geometry_columns(metadata);
        for entry in &entries {
            reach.check(entry.data_file().path(), &mut findings);
            check_entry(metadata, entry, &geometries, &mut findings);
        }
        Ok((Some(entries), findings))
    })
    .await
}

/// Those outside lists and maps, where alone a predicate can use metrics.
fn geometry_columns(metadata: &TableMetadata) -> Vec<FieldId> {
    let schema = metadata.current_schema();
    let geometries = schema.all_fields().filter(|field| matches!(field.ty(), Type::Geometry { .. }));
    geometries.map(|field| field.id()).filter(|id| schema.positions(*id).is_some()).collect()
}

fn check_entry(metadata: &TableMetadata, entry: &ManifestEntry, geometries: &[FieldId], findings: &mut Findings) {
    let (file, is_v3) = (entry.data_file(), metadata.format_version() >= FormatVersion::V3);
    let mut add = |kind, message: &str| findings.add_file(kind, message, file.path());
    if file.key_metadata().is_some() {
        add(Kind::Encrypted, "a file is encrypted");
    }
    if file.format() != FileFormat::Parquet && !file.is_deletion_vector() {
        add(Kind::NotParquet, &format!("a file is in {}, and Snowflake reads only Parquet", file.format()));
    }
    match file.content() {
        FileContent::EqualityDeletes => {
            add(Kind::EqualityDeletes, "there are equality deletes, so queries fail (091968) or refreshes go stale");
        }
        FileContent::PositionDeletes => match (file.is_deletion_vector(), is_v3) {
            (true, false) => add(Kind::Downgraded, "there are deletion vectors, which need format 3"),
            (false, true) => add(Kind::PositionDeletesInV3, "there are position delete files in a table of format 3"),
            _ => {}
        },
        _ => {
            let then = metadata.snapshot(entry.snapshot_id()).and_then(|it| metadata.schema(it.schema_id()?));
            for id in geometries.iter().filter(|id| then.is_none_or(|schema| schema.field(**id).is_some())) {
                let metrics = file.metrics(*id);
                let has_bounds = metrics.lower_bound().and(metrics.upper_bound()).is_some();
                let counts = metrics.value_count().zip(metrics.null_count());
                if !counts.is_some_and(|(values, nulls)| has_bounds || values == nulls) {
                    let name = name_of(metadata.current_schema(), *id);
                    add(Kind::GeometryWithoutMetrics, &format!("the column {name} lacks counts or bounds"));
                }
            }
        }
    }
}

impl Seen {
    /// Whether the entry's file is new.
    fn enter(&mut self, entry: &ManifestEntry, findings: &mut Findings) -> bool {
        let (file, sequence_number) = (entry.data_file(), entry.sequence_number());
        let (path, partition) = (file.path(), (file.spec_id(), file.partition().clone()));
        if !self.files.insert((identity(path), file.content_offset().filter(|_| file.is_deletion_vector()))) {
            findings.add_file(Kind::DuplicateFile, "the snapshot lists a file more than once", path);
            return false;
        }
        if file.content() == FileContent::Data {
            let oldest = self.oldest.entry(partition).or_insert(sequence_number);
            *oldest = sequence_number.min(*oldest);
        } else if file.content() == FileContent::PositionDeletes {
            let paths = file.metrics(FieldId::DELETE_FILE_PATH);
            let only_path = paths
                .lower_bound()
                .filter(|_| paths.lower_bound() == paths.upper_bound())
                .and_then(|it| str::from_utf8(it).ok());
            let is_dangling = match file.referenced_data_file().or(only_path) {
                Some(target) => self.lacks(target),
                None => !self.has_gaps && self.oldest.get(&partition).is_none_or(|oldest| *oldest > sequence_number),
            };
            if is_dangling {
                findings.add_file(Kind::DanglingDeletes, DANGLING, path);
                self.dangling.insert(path.to_owned());
            }
        }
        true
    }

    pub(super) fn is_dangling(&self, delete_file: &str) -> bool {
        self.dangling.contains(delete_file)
    }

    /// Whether a data file is known not to be in the snapshot.
    pub(super) fn lacks(&self, path: &str) -> bool {
        !self.has_gaps && !self.files.contains(&(identity(path), None))
    }
}

pub(super) const DANGLING: &str = "deletes point at data files that have left the table, and too many break a refresh";
