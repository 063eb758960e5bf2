//! A large local file, written under another name until it is complete.
//!
//! `LocalFileSystem` syncs once, at the end, when nothing else is left to do. This sends the bytes on to the disk while
//! later ones are still being made.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use object_store::PutPayload;
use sastrugi_spec::Result;
use tokio::task::JoinHandle;

use crate::Durability;
use crate::blocking::{compute, runtime, shutting_down};
use crate::failure::from_io;

const SYNC_EVERY_BYTES: usize = 8 << 20;

pub(crate) struct StagedFile {
    shared: Arc<Shared>,
    unsynced_bytes: usize,
    writing: Background,
    syncing: Background,
}

/// Its last owner removes the staging file, unless that has become the target.
struct Shared {
    file: File,
    staging: PathBuf,
    target: PathBuf,
    durability: Durability,
    is_published: AtomicBool,
}

impl StagedFile {
    pub(crate) async fn create(target: PathBuf, durability: Durability) -> Result<Self> {
        let shared = compute(move || Shared::create(target, durability).map_err(from_io)).await?.into();
        Ok(Self { shared, unsynced_bytes: 0, writing: Background(None), syncing: Background(None) })
    }

    /// Waits for the part before, and starts writing this one.
    pub(crate) async fn append(&mut self, part: PutPayload) -> Result<()> {
        self.writing.wait().await?;
        if self.shared.durability == Durability::Synced
            && self.unsynced_bytes >= SYNC_EVERY_BYTES
            && self.syncing.0.as_ref().is_none_or(JoinHandle::is_finished)
        {
            // The system reports a failed write to the disk only once, so no outcome may be dropped.
            self.syncing.wait().await?;
            self.syncing = Background::start(&self.shared, |shared| shared.file.sync_data())?;
            self.unsynced_bytes = 0;
        }
        self.unsynced_bytes += part.content_length();
        let write = move |shared: &Shared| part.iter().try_for_each(|bytes| (&shared.file).write_all(bytes));
        self.writing = Background::start(&self.shared, write)?;
        Ok(())
    }

    pub(crate) async fn publish(&mut self) -> Result<()> {
        self.writing.wait().await?;
        self.syncing.wait().await?;
        Background::start(&self.shared, Shared::publish)?.wait().await
    }

    pub(crate) async fn discard(mut self) -> Result<()> {
        let _ = (self.writing.wait().await, self.syncing.wait().await);
        compute(move || {
            drop(self);
            Ok(())
        })
        .await
    }
}

impl Shared {
    fn create(target: PathBuf, durability: Durability) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(&target);
        let new_folders: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        fs::create_dir_all(folder)?;
        if durability == Durability::Synced {
            new_folders.into_iter().try_for_each(sync_entry)?;
        }
        // The names that `LocalFileSystem` gives to unfinished files.
        let mut number = 0_u64;
        loop {
            number += 1;
            let mut staging = target.clone().into_os_string();
            staging.push(format!("#{number}"));
            match File::create_new(&staging) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => {
                    let is_published = AtomicBool::new(false);
                    return Ok(Self { file: file?, staging: staging.into(), target, durability, is_published });
                }
            }
        }
    }

    fn publish(&self) -> io::Result<()> {
        let is_synced = self.durability == Durability::Synced;
        if is_synced {
            self.file.sync_all()?;
        }
        fs::rename(&self.staging, &self.target)?;
        self.is_published.store(true, Ordering::Relaxed);
        if is_synced { sync_entry(&self.target) } else { Ok(()) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !*self.is_published.get_mut()
            && let Err(error) = fs::remove_file(&self.staging)
        {
            tracing::warn!(%error, path = %self.staging.display(), "could not remove an unfinished file");
        }
    }
}

/// Makes a name in its folder durable. Only Unix can open a folder for that.
fn sync_entry(path: &Path) -> io::Result<()> {
    path.parent().filter(|_| cfg!(unix)).map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

struct Background(Option<JoinHandle<io::Result<()>>>);

impl Background {
    fn start(shared: &Arc<Shared>, work: impl FnOnce(&Shared) -> io::Result<()> + Send + 'static) -> Result<Self> {
        let shared = shared.clone();
        Ok(Self(Some(runtime()?.spawn_blocking(move || work(&shared)))))
    }

    async fn wait(&mut self) -> Result<()> {
        match self.0.take() {
            Some(work) => work.await.map_err(|_| shutting_down())?.map_err(from_io),
            None => Ok(()),
        }
    }
}
