//! Choosing the store for a location.

use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::Durability;
use crate::access::Access;
use crate::cloud::{Clouds, Gateway};
use crate::location::{Cloud, Location, canonical_scheme, normal_path, path_key};
use crate::relocation::Relocation;

const FILE_SCHEME: &str = "file";

/// A key in a store.
#[derive(Debug, Clone)]
pub(crate) struct Object {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) key: Path,
    /// What carries the store's requests, if it is one of the clouds.
    pub(crate) gateway: Option<Gateway>,
}

impl Object {
    fn new(store: Arc<dyn ObjectStore>, key: &str) -> Result<Self> {
        Ok(Self { store, key: parse_key(key)?, gateway: None })
    }
}

/// What a location stands for.
#[derive(Debug)]
pub(crate) enum Target {
    Local(PathBuf),
    Object(Object),
}

/// A store, and the locations that it serves.
#[derive(Clone)]
struct Mount {
    scheme: String,
    /// The bucket and leading folders. Empty for the whole scheme.
    folder: String,
    store: Arc<dyn ObjectStore>,
}

#[derive(Clone)]
pub(crate) struct Routes {
    mounts: Vec<Mount>,
    pub(crate) relocations: Vec<Relocation>,
    pub(crate) durability: Durability,
    pub(crate) access: Option<Access>,
    pub(crate) clouds: Option<Arc<Clouds>>,
}

impl Default for Routes {
    fn default() -> Self {
        let memory = Mount { scheme: "memory".to_owned(), folder: String::new(), store: Arc::new(InMemory::new()) };
        Self {
            mounts: vec![memory],
            relocations: Vec::new(),
            durability: Durability::default(),
            access: None,
            clouds: None,
        }
    }
}

/// Stores are left out, since a caller's own may print its credentials.
impl std::fmt::Debug for Routes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mounts: Vec<_> = self.mounts.iter().map(|mount| format!("{}://{}", mount.scheme, mount.folder)).collect();
        f.debug_struct("Routes")
            .field("mounts", &mounts)
            .field("relocations", &self.relocations)
            .field("durability", &self.durability)
            .finish()
    }
}

impl Routes {
    pub(crate) fn mount(&mut self, prefix: &str, store: Arc<dyn ObjectStore>) {
        let (scheme, folder) = match Location::parse(prefix) {
            Location::Object { scheme, rest } => (canonical_scheme(scheme), rest.trim_end_matches('/').to_owned()),
            Location::Local(path) => {
                let key = normal_path(path).and_then(|path| path_key(&path));
                (FILE_SCHEME.to_owned(), key.unwrap_or_else(|_| path.to_owned()))
            }
        };
        self.mounts.push(Mount { scheme, folder, store });
    }

    pub(crate) fn resolve(&self, location: &str) -> Result<Target> {
        let moved = self.relocations.iter().rev().find_map(|relocation| relocation.apply(location));
        match Location::parse(moved.as_deref().unwrap_or(location)) {
            Location::Local(path) => self.resolve_path(normal_path(path)?),
            Location::Object { scheme, rest } => {
                let Some(mount) = self.find(&canonical_scheme(scheme), rest) else {
                    let object = self.clouds.as_ref().map(|clouds| clouds.object(scheme, rest)).transpose()?;
                    return object.flatten().map(Target::Object).ok_or_else(|| self.unserved(scheme, rest));
                };
                let key = if mount.folder.is_empty() { rest } else { rest.split_once('/').map_or("", |(_, key)| key) };
                Ok(Target::Object(Object::new(Arc::clone(&mount.store), key)?))
            }
        }
    }

    /// The target as an object, for the operations that treat local files like any others.
    pub(crate) fn object(&self, target: Target) -> Result<Object> {
        match target {
            Target::Object(object) => Ok(object),
            Target::Local(path) => {
                let store = LocalFileSystem::new().with_fsync(self.durability == Durability::Synced);
                Object::new(Arc::new(store), &path_key(&path)?)
            }
        }
    }

    fn resolve_path(&self, path: PathBuf) -> Result<Target> {
        if self.mounts.iter().any(|mount| mount.scheme == FILE_SCHEME) {
            let key = path_key(&path)?;
            if let Some(mount) = self.find(FILE_SCHEME, &key) {
                return Ok(Target::Object(Object::new(Arc::clone(&mount.store), &key)?));
            }
        }
        Ok(Target::Local(path))
    }

    /// The longest prefix wins, and among equals the latest.
    fn find(&self, scheme: &str, rest: &str) -> Option<&Mount> {
        let holds = |folder: &str| {
            folder.is_empty() || rest.strip_prefix(folder).is_some_and(|key| key.is_empty() || key.starts_with('/'))
        };
        let candidates = self.mounts.iter().filter(|mount| mount.scheme == scheme && holds(&mount.folder));
        candidates.max_by_key(|mount| mount.folder.len())
    }

    fn unserved(&self, scheme: &str, rest: &str) -> Error {
        let canonical = canonical_scheme(scheme);
        let message = if self.mounts.iter().any(|mount| mount.scheme == canonical) {
            let bucket = rest.split('/').next().unwrap_or(rest);
            format!("no store is set up for this part of `{scheme}://{bucket}`")
        } else {
            let remedy = match Cloud::of(scheme).map(Cloud::feature) {
                Some((_, true)) => " by a default storage: use `Storage::from_properties`".to_owned(),
                Some((feature, false)) => format!(" without the Cargo feature `{feature}`"),
                None => String::new(),
            };
            format!("the storage scheme `{scheme}` is not supported{remedy}")
        };
        Error::new(ErrorKind::Unsupported, message)
    }
}

/// `Path::parse` changes nothing but a leading slash, where the other constructors escape or decode.
pub(crate) fn parse_key(key: &str) -> Result<Path> {
    let refused = || {
        let message = "the name has an empty segment, `.`, `..` or a control character, which stores cannot address";
        Error::new(ErrorKind::Unsupported, message)
    };
    if key.starts_with('/') { Err(refused()) } else { Path::parse(key).map_err(|_| refused()) }
}
