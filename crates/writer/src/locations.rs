//! Where new files go.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use sastrugi_spec::internal::{hash_bytes, new_uuid};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::resolve_folder;
use sastrugi_spec::{Partition, PartitionSpec, Result};
use uuid::Uuid;

use crate::properties::Properties;

/// The longest name or value in a partition's folder name. File systems allow 255 bytes for both together.
const MAX_ESCAPED_BYTES: usize = 100;

/// A source of file names that no other writer uses.
#[derive(Debug)]
pub(crate) struct Locations {
    folder: String,
    layout: Layout,
    write_id: Uuid,
    count: AtomicU64,
}

/// What stands between the folder and a data file's name.
#[derive(Debug)]
struct Layout {
    hashed: bool,
    /// Tells tables apart in a folder that they share.
    table_folders: String,
    partition_folders: bool,
}

impl Locations {
    pub(crate) fn for_data(metadata: &TableMetadata) -> Result<Self> {
        let properties = Properties::of(metadata);
        let (hashed, mut locations) = (is_hashed(properties)?, Self::new(data_folder(metadata)?));
        if hashed {
            let table = metadata.location().trim_end_matches('/');
            let is_own =
                locations.folder.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let last_parts = table.rsplit('/').take(if is_own { 0 } else { 2 }).filter(|part| !part.is_empty());
            locations.layout = Layout {
                hashed,
                table_folders: last_parts.fold(String::new(), |inner, part| format!("/{part}{inner}")),
                partition_folders: properties.flag("write.object-storage.partitioned-paths")?.unwrap_or(true),
            };
        }
        Ok(locations)
    }

    pub(crate) fn for_metadata(metadata: &TableMetadata) -> Self {
        Self::new(metadata.metadata_folder())
    }

    fn new(folder: String) -> Self {
        let layout = Layout { hashed: false, table_folders: String::new(), partition_folders: true };
        Self { folder, layout, write_id: new_uuid(), count: AtomicU64::new(0) }
    }

    /// The folders are for people to read. No reader takes values from them, so long ones may be cut.
    pub(crate) fn data_file(&self, spec: &PartitionSpec, partition: &Partition, ending: &str) -> String {
        let mut folders = self.layout.table_folders.clone();
        let by_partition = self.layout.partition_folders && !spec.is_unpartitioned();
        for (field, value) in spec.fields().iter().zip(partition.values()).filter(|_| by_partition) {
            folders.push('/');
            push_escaped(&mut folders, field.name());
            folders.push('=');
            push_escaped(&mut folders, &field.transform().describe(value.as_ref()));
        }
        let name = format!("{}-{:05}{ending}", self.write_id, self.next());
        if !self.layout.hashed {
            return format!("{}{folders}/{name}", self.folder);
        }
        // Twenty bits, as folders of binary digits, let a store split its key space evenly at any depth.
        let hash = hash_bytes(name.as_bytes());
        let (a, b, c, d) = (hash >> 16 & 0xF, hash >> 12 & 0xF, hash >> 8 & 0xF, hash & 0xFF);
        let joint = if folders.is_empty() && !self.layout.partition_folders { '-' } else { '/' };
        format!("{}/{a:04b}/{b:04b}/{c:04b}/{d:08b}{folders}{joint}{name}", self.folder)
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

/// The folder for new data and delete files.
pub fn data_folder(metadata: &TableMetadata) -> Result<String> {
    let properties = Properties::of(metadata);
    let hashed = is_hashed(properties)?;
    let folder = (properties.text("write.data.path"))
        .or_else(|| properties.text("write.object-storage.path").filter(|_| hashed))
        .or_else(|| properties.text("write.folder-storage.path"));
    Ok(resolve_folder(metadata.location(), folder.unwrap_or("data")))
}

fn is_hashed(properties: Properties<'_>) -> Result<bool> {
    Ok(properties.flag("write.object-storage.enabled")?.unwrap_or(false))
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
