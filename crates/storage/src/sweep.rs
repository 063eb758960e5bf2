//! Listing and deleting for those who must see everything in a folder, and touch nothing outside it.
//!
//! `LocalFileSystem` hides unfinished files, refuses to delete them, and follows links.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use futures::TryStreamExt;
use sastrugi_spec::Result;

use crate::Storage;
use crate::blocking::compute;
use crate::failure::from_io;
use crate::location::join;

/// Something in a folder.
#[derive(Clone, Debug)]
pub struct Found {
    /// It starts with the folder as the caller spelled it.
    pub location: String,
    /// In bytes.
    pub size: u64,
    /// In milliseconds since the Unix epoch.
    pub modified_ms: i64,
    /// For a link, the name of what it leads to. For anything else that is no ordinary file, its own name.
    pub stands_for: Option<String>,
}

/// All that lies at any depth under a folder. No link is followed, unless the folder itself is one.
pub async fn list_everything(storage: &Storage, folder: &str) -> Result<Vec<Found>> {
    let Some(path) = storage.local_path(folder) else {
        let found = storage.list(folder).map_ok(|file| Found {
            location: file.location().to_owned(),
            size: file.size(),
            modified_ms: file.modified_ms(),
            stands_for: None,
        });
        return found.try_collect().await;
    };
    let mut folders = vec![(path, folder.to_owned())];
    compute(move || {
        let mut found = Vec::new();
        while let Some((path, location)) = folders.pop() {
            list_one(&path, &location, &mut folders, &mut found).map_err(|error| from_io(error).with_file(location))?;
        }
        Ok(found)
    })
    .await
}

fn list_one(path: &Path, folder: &str, folders: &mut Vec<(PathBuf, String)>, found: &mut Vec<Found>) -> io::Result<()> {
    for entry in unless_gone(fs::read_dir(path))?.into_iter().flatten() {
        let entry = entry?;
        let Some(metadata) = unless_gone(entry.metadata())? else { continue };
        let (name, path) = (entry.file_name(), entry.path());
        let location = join(folder, &name.to_string_lossy());
        if metadata.is_dir() && name.to_str().is_some() {
            folders.push((path, location));
            continue;
        }
        let stands_for = (!metadata.is_file() || name.to_str().is_none()).then(|| {
            let target = fs::canonicalize(&path).unwrap_or(path);
            target.file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        let modified_ms = metadata.modified()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        found.push(Found { location, size: metadata.len(), modified_ms, stands_for });
    }
    Ok(())
}

/// Deletes a file whose location lies under one of `roots`, unless a link on the way leads out of them all. Tells
/// whether it is gone.
pub async fn delete_under(storage: &Storage, location: &str, roots: &[String]) -> Result<bool> {
    let Some(path) = storage.local_path(location) else { return storage.delete(location).await.map(|()| true) };
    let roots: Vec<_> = roots.iter().filter_map(|root| storage.local_path(root)).collect();
    let delete = move || {
        let Some(folder) = unless_gone(fs::canonicalize(path.parent().unwrap_or(&path)))? else { return Ok(true) };
        if !roots.iter().any(|root| fs::canonicalize(root).is_ok_and(|root| folder.starts_with(root))) {
            return Ok(false);
        }
        unless_gone(fs::remove_file(&path)).map(|_| true)
    };
    compute(move || delete().map_err(from_io)).await.map_err(|error| error.with_file(location))
}

/// Removes the empty folders under a local one, whose names can hold the values of partitions.
pub async fn remove_empty_folders(storage: &Storage, folder: &str) -> Result<()> {
    let Some(root) = storage.local_path(folder) else { return Ok(()) };
    compute(move || {
        let (mut folders, mut next) = (vec![root], 0);
        while let Some(folder) = folders.get(next) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            folders.extend(entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
            next += 1;
        }
        for folder in folders.iter().skip(1).rev() {
            match unless_gone(fs::remove_dir(folder)) {
                Err(error) if error.kind() != io::ErrorKind::DirectoryNotEmpty => {
                    return Err(from_io(error).with_file(folder.display()));
                }
                _ => {}
            }
        }
        Ok(())
    })
    .await
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
