//! The check that files being added are not in the table already.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, ManifestContent, ManifestFile, ManifestReader};
use sastrugi_spec::{Error, ErrorKind, Result, StructType};
use sastrugi_storage::internal::compute;

use super::manifests::{MANIFESTS_IN_FLIGHT, with_bytes};

pub(crate) struct DuplicateCheck {
    paths: Arc<HashSet<String>>,
    /// The manifests that earlier attempts have read.
    cleared: HashSet<String>,
}

impl DuplicateCheck {
    pub(crate) fn new(files: &[DataFile]) -> Self {
        let paths = files.iter().map(|file| file.file_path().to_owned()).collect();
        Self { paths: Arc::new(paths), cleared: HashSet::new() }
    }

    pub(super) async fn check(&mut self, table: &Table, manifests: &[ManifestFile]) -> Result<()> {
        let mut unread = manifests.to_vec();
        unread.retain(|it| it.content() == ManifestContent::Data && !self.cleared.contains(it.manifest_path()));
        let searches = stream::iter(unread).map(|manifest| search(table.clone(), manifest, self.paths.clone()));
        let cleared: Vec<String> = searches.buffer_unordered(MANIFESTS_IN_FLIGHT).try_collect().await?;
        self.cleared.extend(cleared);
        Ok(())
    }
}

/// Returns the manifest's location if it lists none of `paths` as live.
async fn search(table: Table, manifest: ManifestFile, paths: Arc<HashSet<String>>) -> Result<String> {
    let (manifest, bytes) = with_bytes(table, manifest).await?;
    compute(move || {
        let mut found = None;
        ManifestReader::new(&manifest, &StructType::default(), &bytes)?.for_each_live(&[], |entry| {
            found = found.or(paths.get(entry.path()));
            Ok(())
        })?;
        match found {
            Some(path) => Err(Error::new(ErrorKind::AlreadyExists, "the file is in the table already").with_file(path)),
            None => Ok(manifest.manifest_path().to_owned()),
        }
    })
    .await
}
