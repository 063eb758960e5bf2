//! The settings and the header of a manifest.

use sastrugi_avro::Writer;

use super::{ManifestWriter, partition, schemas};
use crate::manifest::{ManifestCodec, ManifestContent, ManifestFile, UNASSIGNED};
use crate::{Error, Field, FormatVersion, PartitionSpec, Result, Schema, SnapshotId, StructType};

/// The settings of a [`ManifestWriter`]. One builder can start many manifests.
#[derive(Clone, Debug)]
#[must_use]
pub struct ManifestWriterBuilder {
    pub(super) version: FormatVersion,
    schema: Schema,
    pub(super) spec: PartitionSpec,
    pub(super) partition_type: StructType,
    content: ManifestContent,
    codec: ManifestCodec,
}

impl ManifestWriterBuilder {
    pub(super) fn new(version: FormatVersion, schema: &Schema, spec: &PartitionSpec) -> Self {
        Self {
            version,
            schema: schema.clone(),
            spec: spec.clone(),
            partition_type: spec.partition_type(|id| schema.field(id).map(Field::ty)),
            content: ManifestContent::Data,
            codec: ManifestCodec::default(),
        }
    }

    /// Sets the kind of files that the manifest lists. The default is data files.
    pub fn content(self, content: ManifestContent) -> Self {
        Self { content, ..self }
    }

    /// Sets the types of the partition values, for an old spec whose columns the schema no longer has.
    pub fn partition_type(self, partition_type: StructType) -> Self {
        Self { partition_type, ..self }
    }

    /// Sets the compression. The default is deflate.
    pub fn codec(self, codec: ManifestCodec) -> Self {
        Self { codec, ..self }
    }

    /// Starts the manifest that the snapshot `snapshot_id` will store at `location`.
    ///
    /// # Errors
    /// For a delete manifest in format 1, or a partition type that is not the spec's or cannot be stored.
    pub fn build(&self, location: impl Into<String>, snapshot_id: SnapshotId) -> Result<ManifestWriter> {
        if self.version == FormatVersion::V1 && self.content != ManifestContent::Data {
            return Err(Error::invalid("delete files need format version 2 or later"));
        }
        if !self.partition_type.fields().iter().map(Field::id).eq(self.spec.fields().iter().map(|field| field.id())) {
            return Err(Error::invalid(format_args!("the partition type is not that of spec {}", self.spec.id())));
        }
        let avro_schema = schemas::manifest_entry(self.version, partition::avro_fields(&self.partition_type)?);
        let mut header = vec![
            ("schema", serde_json::to_string(&self.schema).map_err(Error::invalid)?),
            ("schema-id", self.schema.id().to_string()),
            ("partition-spec", serde_json::to_string(self.spec.fields()).map_err(Error::invalid)?),
            ("partition-spec-id", self.spec.id().to_string()),
            ("format-version", self.version.to_string()),
        ];
        if self.version >= FormatVersion::V2 {
            header.push(("content", self.content.name().to_owned()));
        }
        let header = header.iter().map(|(key, value)| (*key, value.as_str()));
        let file = Writer::new(&avro_schema, self.codec.to_avro(), header).map_err(Error::invalid)?;

        let sequence_number = if self.version == FormatVersion::V1 { 0 } else { UNASSIGNED };
        let manifest = ManifestFile {
            partition_spec_id: self.spec.id(),
            content: self.content,
            sequence_number,
            min_sequence_number: sequence_number,
            added_snapshot_id: Some(snapshot_id),
            ..ManifestFile::at(location.into())
        };
        Ok(ManifestWriter::new(self.clone(), snapshot_id, file, manifest))
    }
}
