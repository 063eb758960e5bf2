//! Finding the current metadata file in a table's folder, with no catalog to ask.

use futures::TryStreamExt;
use futures::future::try_join_all;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::join;

use crate::metadata_file::{SUFFIXES, file_name, metadata_file_version, stem};

const HINT_FILE: &str = "version-hint.text";
const MAX_HINT_BYTES: u64 = 4096;

/// The file that the version hint names, or without a hint the one with the highest version.
pub(crate) async fn current_metadata_file(storage: &Storage, table_folder: &str) -> Result<Option<String>> {
    let folder = MetadataFolder { storage, location: join(table_folder, "metadata") };
    match folder.hint().await? {
        Some(hint) => folder.follow(&hint).await.map(Some),
        None => folder.newest(folder.list().await?),
    }
}

struct MetadataFolder<'a> {
    storage: &'a Storage,
    location: String,
}

impl MetadataFolder<'_> {
    /// A hint is empty for a moment while some writers replace it.
    async fn hint(&self) -> Result<Option<String>> {
        let bytes = if_found(self.storage.read_limited(&join(&self.location, HINT_FILE), MAX_HINT_BYTES).await)?;
        let text = bytes.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
        let name = file_name(text.trim_start_matches('\u{feff}').trim());
        Ok((!name.is_empty()).then(|| name.to_owned()))
    }

    async fn follow(&self, hint: &str) -> Result<String> {
        let name = stem(hint).unwrap_or(hint);
        let version = name.strip_prefix('v').unwrap_or(name).parse::<u64>().ok();
        let mut found = None;
        if let Some(version) = version {
            found = self.last_in_sequence(version).await?;
        }
        if found.is_none() {
            found = self.with_any_suffix(name).await?;
        }
        if found.is_none() && version.is_some() {
            let mut files = self.list().await?;
            files.retain(|file| metadata_file_version(file) == version);
            found = self.newest(files)?;
        }
        found.ok_or_else(|| {
            let message = format!("the version hint says {hint:?}, but there is no such metadata file");
            Error::new(ErrorKind::CorruptFile, message).with_file(join(&self.location, HINT_FILE))
        })
    }

    /// A Hadoop table commits by creating `v<N+1>` and writes the hint afterwards, so the hint can lag.
    async fn last_in_sequence(&self, first: u64) -> Result<Option<String>> {
        let mut last = None;
        for version in first..=u64::MAX {
            match self.with_any_suffix(&format!("v{version}")).await? {
                Some(file) => last = Some(file),
                None => break,
            }
        }
        Ok(last)
    }

    async fn with_any_suffix(&self, stem: &str) -> Result<Option<String>> {
        let probes = SUFFIXES
            .map(|suffix| join(&self.location, &format!("{stem}{suffix}")))
            .map(|file| async move { Ok::<_, Error>(if_found(self.storage.size(&file).await)?.map(|_| file)) });
        Ok(try_join_all(probes).await?.into_iter().flatten().next())
    }

    /// The metadata files directly inside the folder.
    async fn list(&self) -> Result<Vec<String>> {
        let files = self.storage.list(&self.location).try_filter_map(|file| {
            let name = file_name(file.location());
            let wanted = stem(name).is_some() && join(&self.location, name) == file.location();
            std::future::ready(Ok(wanted.then(|| file.location().to_owned())))
        });
        Ok(if_found(files.try_collect().await)?.unwrap_or_default())
    }

    /// Two files of one version mean that a commit lost a race and left its file, and only the catalog knows which.
    fn newest(&self, mut files: Vec<String>) -> Result<Option<String>> {
        let highest = files.iter().filter_map(|file| metadata_file_version(file)).max();
        files.retain(|file| metadata_file_version(file) == highest);
        files.sort();
        if let [first, second, ..] = files.as_slice() {
            let (first, second) = (file_name(first), file_name(second));
            let message = format!("cannot tell whether {first} or {second} is current: name the metadata file itself");
            return Err(Error::new(ErrorKind::InvalidInput, message).with_file(&self.location));
        }
        Ok(files.pop())
    }
}

pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
