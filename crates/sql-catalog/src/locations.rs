//! Where a new table or view goes.

use std::fmt::Write;

use futures::TryStreamExt;
use sastrugi_catalog::TableName;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::{absolute, join};
use uuid::Uuid;

use crate::entries::Warehouse;
use crate::open::DATABASE_FILE;

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_FOLDER_NAME_BYTES: usize = 200;

impl Warehouse {
    /// The location that was asked for, made absolute so that it means the same to every process, or else a default.
    pub(crate) async fn new_location(&self, name: &TableName, asked_for: Option<&str>) -> Result<String> {
        if let Some(location) = asked_for {
            return absolute(location);
        }
        let parent = match self.namespace_properties(name.namespace()).await?.get("location") {
            Some(location) => absolute(location)?,
            None => {
                let nowhere = || Error::invalid("it has no location, and the catalog has no `warehouse` to put it in");
                join(self.location.as_ref().ok_or_else(nowhere)?, &folder_name(&name.namespace().levels().join(".")))
            }
        };
        let location = join(&parent, &folder_name(name.name()));
        // A table that was renamed or dropped leaves its files, and cleaning up one of two in a folder harms the other.
        match self.storage.list(&location).try_next().await? {
            None => Ok(location),
            Some(_) => Ok(format!("{location}-{:08x}", Uuid::new_v4().as_fields().0)),
        }
    }
}

/// One path segment that no name can climb out of, and that engines which take locations for URLs do not cut short.
fn folder_name(name: &str) -> String {
    let shadows_database = name.to_ascii_lowercase().starts_with(DATABASE_FILE);
    let mut folder = String::new();
    for character in name.chars() {
        if folder.len() >= MAX_FOLDER_NAME_BYTES {
            break;
        }
        let harmless_dot = character == '.' && !folder.is_empty() && !shadows_database;
        if character.is_alphanumeric() || matches!(character, '_' | '-') || harmless_dot {
            folder.push(character);
        } else {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(folder, "%{byte:02X}"));
        }
    }
    folder
}
