//! Writing a manifest list.

use std::borrow::Borrow;
use std::sync::OnceLock;

use sastrugi_avro::{Encoder, Writer};

use super::encode::count;
use super::schemas;
use crate::FormatVersion::{self, V1, V2, V3};
use crate::manifest::avro::RECORD_COUNT_KEY;
use crate::manifest::{FieldSummary, ManifestCodec, ManifestContent, ManifestFile, UNASSIGNED};
use crate::{Error, Result, SnapshotId};

/// Writes the manifest list of one attempt to commit a snapshot, and gives new manifests that attempt's sequence
/// number and row ids. The [module](crate::manifest) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct ManifestListWriter {
    version: FormatVersion,
    snapshot_id: SnapshotId,
    parent_id: Option<SnapshotId>,
    sequence_number: Option<i64>,
    first_row_id: Option<i64>,
    codec: ManifestCodec,
}

impl ManifestListWriter {
    /// A writer for the snapshot `snapshot_id` of a table of this version.
    pub fn new(version: FormatVersion, snapshot_id: SnapshotId) -> Self {
        let codec = ManifestCodec::default();
        Self { version, snapshot_id, parent_id: None, sequence_number: None, first_row_id: None, codec }
    }

    /// Sets the snapshot's parent.
    pub fn parent_id(self, id: impl Into<Option<SnapshotId>>) -> Self {
        Self { parent_id: id.into(), ..self }
    }

    /// Sets the snapshot's sequence number. Format 1 ignores it, and later ones require it.
    pub fn sequence_number(self, number: i64) -> Self {
        Self { sequence_number: Some(number), ..self }
    }

    /// Sets the first row id to give out: the table's `next-row-id`. Format 3 requires it, and earlier ones ignore it.
    pub fn first_row_id(self, id: impl Into<Option<i64>>) -> Self {
        Self { first_row_id: id.into(), ..self }
    }

    /// Sets the compression. The default is deflate.
    pub fn codec(self, codec: ManifestCodec) -> Self {
        Self { codec, ..self }
    }

    /// Writes the list of `manifests`, in their order: new ones as their [`ManifestWriter`](super::ManifestWriter)
    /// described them, and kept ones as they were read.
    ///
    /// # Errors
    /// If a number that the version requires is not set, a new manifest was written for another snapshot, or a kept
    /// one lacks what the version requires (see [`ManifestFile::is_complete`]).
    pub fn write(&self, manifests: impl IntoIterator<Item = impl Borrow<ManifestFile>>) -> Result<ManifestList> {
        let needed = |since, number: Option<i64>, what| match number {
            _ if self.version < since => Ok(None),
            Some(0..) => Ok(number),
            _ => {
                Err(Error::invalid(format_args!("a format {} manifest list needs a {what} of 0 or more", self.version)))
            }
        };
        let sequence_number = needed(V2, self.sequence_number, "sequence number")?;
        let first_row_id = needed(V3, self.first_row_id, "first row id")?;

        let mut next_row_id = first_row_id;
        let assign = |manifest: &ManifestFile, next_row_id: &mut Option<i64>| {
            let assigned = self.assign(manifest.clone(), sequence_number.unwrap_or(0), next_row_id);
            assigned.map_err(|error| error.with_file(&manifest.manifest_path))
        };
        let manifests = manifests.into_iter().map(|manifest| assign(manifest.borrow(), &mut next_row_id));
        let manifests = manifests.collect::<Result<Vec<_>>>()?;

        let mut header = vec![
            ("snapshot-id", self.snapshot_id.to_string()),
            ("parent-snapshot-id", self.parent_id.map_or("null".to_owned(), |id| id.to_string())),
            ("format-version", self.version.to_string()),
            (RECORD_COUNT_KEY, manifests.len().to_string()),
        ];
        header.extend(sequence_number.map(|number| ("sequence-number", number.to_string())));
        header.extend(first_row_id.map(|id| ("first-row-id", id.to_string())));
        let bytes = self.encode(&header, &manifests).map_err(Error::invalid)?;
        Ok(ManifestList { bytes, manifests, next_row_id })
    }

    fn assign(&self, mut manifest: ManifestFile, sequence: i64, next_row_id: &mut Option<i64>) -> Result<ManifestFile> {
        if manifest.added_snapshot_id.is_none() || (self.version >= V2 && !manifest.is_complete()) {
            return Err(Error::invalid(
                "the manifest's counts or snapshot id are unknown, and must be completed first",
            ));
        }
        let exceeds = |counts: [Option<u64>; 3], most: u64| counts.iter().flatten().any(|count| *count > most);
        if exceeds(manifest.files.to_array(), i32::MAX as u64) || exceeds(manifest.rows.to_array(), i64::MAX as u64) {
            return Err(Error::invalid("the manifest has more files or rows than a list can count"));
        }
        if self.version == V1 && manifest.content != ManifestContent::Data {
            return Err(Error::invalid("delete files need format version 2 or later"));
        }
        for number in [&mut manifest.sequence_number, &mut manifest.min_sequence_number] {
            if *number == UNASSIGNED {
                if manifest.added_snapshot_id != Some(self.snapshot_id) {
                    return Err(Error::invalid("the manifest was written for another snapshot, and never committed"));
                }
                *number = sequence;
            }
        }
        if let (Some(next), ManifestContent::Data, None) = (next_row_id, manifest.content, manifest.first_row_id) {
            manifest.first_row_id = Some(*next);
            let after = manifest.rows.live().and_then(|rows| next.checked_add_unsigned(rows));
            *next = after.ok_or_else(|| Error::invalid("the table has run out of row ids"))?;
        }
        Ok(manifest)
    }

    fn encode(&self, header: &[(&str, String)], manifests: &[ManifestFile]) -> sastrugi_avro::Result<Vec<u8>> {
        static SCHEMAS: [OnceLock<String>; 3] = [const { OnceLock::new() }; 3];
        let [v1, v2, v3] = &SCHEMAS;
        let schema = match self.version {
            V1 => v1,
            V2 => v2,
            V3 => v3,
        };
        let schema = schema.get_or_init(|| schemas::manifest_file(self.version));
        let mut file =
            Writer::new(schema, self.codec.to_avro(), header.iter().map(|(key, value)| (*key, value.as_str())))?;
        for manifest in manifests {
            file.append(|record| encode_manifest(record, self.version, manifest))?;
        }
        file.finish()
    }
}

/// In the order of [`schemas::manifest_file`].
fn encode_manifest(out: &mut Encoder, version: FormatVersion, manifest: &ManifestFile) {
    out.string(&manifest.manifest_path);
    count(out, manifest.manifest_length);
    out.int(manifest.partition_spec_id.0);
    if version >= V2 {
        out.int(manifest.content as i32);
        out.long(manifest.sequence_number);
        out.long(manifest.min_sequence_number);
    }
    out.long(manifest.added_snapshot_id.unwrap_or_default().0);
    for number in manifest.files.to_array().into_iter().chain(manifest.rows.to_array()) {
        if version == V1 { out.optional(number, count) } else { count(out, number.unwrap_or_default()) }
    }
    out.optional(manifest.partitions.as_deref(), |array, summaries| array.items(summaries, encode_summary));
    out.optional(manifest.key_metadata(), Encoder::bytes);
    if version >= V3 {
        out.optional(manifest.first_row_id, Encoder::long);
    }
}

fn encode_summary(out: &mut Encoder, summary: &FieldSummary) {
    out.boolean(summary.contains_null);
    out.optional(summary.contains_nan, Encoder::boolean);
    out.optional(summary.lower_bound(), Encoder::bytes);
    out.optional(summary.upper_bound(), Encoder::bytes);
}

/// A manifest list that has been encoded.
#[derive(Clone, Debug)]
pub struct ManifestList {
    bytes: Vec<u8>,
    manifests: Vec<ManifestFile>,
    next_row_id: Option<i64>,
}

impl ManifestList {
    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The manifests as a reader of the file will see them, with their numbers assigned.
    pub fn manifests(&self) -> &[ManifestFile] {
        &self.manifests
    }

    /// In format 3, the first row id that was not given out. Less the first that was, it is the snapshot's `added-rows`.
    pub fn next_row_id(&self) -> Option<i64> {
        self.next_row_id
    }

    /// Takes the file and the manifests.
    pub fn into_parts(self) -> (Vec<u8>, Vec<ManifestFile>) {
        (self.bytes, self.manifests)
    }
}
