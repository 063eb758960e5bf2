//! Where new files go.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::resolve_folder;
use sastrugi_spec::{Partition, PartitionSpec};
use uuid::Uuid;

use crate::properties::Properties;

/// The longest name or value in a partition's folder name. File systems allow 255 bytes for both together.
const MAX_ESCAPED_BYTES: usize = 100;

/// A source of file names that no other writer uses.
#[derive(Debug)]
pub(crate) struct Locations {
    folder: String,
    write_id: Uuid,
    count: AtomicU64,
}

impl Locations {
    pub(crate) fn for_data(metadata: &TableMetadata) -> Self {
        let properties = Properties::of(metadata);
        let folder = properties.text("write.data.path").or_else(|| properties.text("write.folder-storage.path"));
        Self::new(resolve_folder(metadata.location(), folder.unwrap_or("data")))
    }

    pub(crate) fn for_metadata(metadata: &TableMetadata) -> Self {
        Self::new(metadata.metadata_folder())
    }

    fn new(folder: String) -> Self {
        Self { folder, write_id: Uuid::new_v4(), count: AtomicU64::new(0) }
    }

    /// The folders are for people to read. No reader takes values from them, so long ones may be cut.
    pub(crate) fn data_file(&self, spec: &PartitionSpec, partition: &Partition) -> String {
        let mut location = self.folder.clone();
        for (field, value) in spec.fields().iter().zip(partition.values()).filter(|_| !spec.is_unpartitioned()) {
            location.push('/');
            push_escaped(&mut location, field.name());
            location.push('=');
            push_escaped(&mut location, &field.transform().describe(value.as_ref()));
        }
        format!("{location}/{}-{:05}.parquet", self.write_id, self.next())
    }

    pub(crate) fn manifest(&self) -> String {
        format!("{}/{}-m{}.avro", self.folder, self.write_id, self.next())
    }

    pub(crate) fn manifest_list(&self, snapshot_id: impl std::fmt::Display) -> String {
        format!("{}/snap-{snapshot_id}-{}-{}.avro", self.folder, self.next(), self.write_id)
    }

    fn next(&self) -> u64 {
        self.count.fetch_add(1, Ordering::Relaxed)
    }
}

fn push_escaped(location: &mut String, text: &str) {
    let start = location.len();
    for character in text.chars() {
        let before = location.len();
        if character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.') {
            location.push(character);
        } else {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                // Writing to a string cannot fail.
                let _ = write!(location, "%{byte:02X}");
            }
        }
        if location.len() - start > MAX_ESCAPED_BYTES {
            return location.truncate(before);
        }
    }
}
