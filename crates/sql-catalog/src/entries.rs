//! What tables and views have in common: a name that points at a metadata file.

use sastrugi_catalog::internal::metadata_file_version;
use sastrugi_catalog::{Namespace, RegisterRequest, TableName};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;

use crate::database::{Database, Outcome, Rows, Statement};
use crate::in_use::InUse;
use crate::layout::{Kind, Layout};
use crate::namespaces::no_namespace;

/// How often a commit starts over when the pointer moved under it, though its requirements still hold.
pub(crate) const SWAP_ATTEMPTS: usize = 32;

#[derive(Debug)]
pub(crate) struct Warehouse {
    pub(crate) database: Box<dyn Database>,
    pub(crate) layout: Layout,
    /// Where new tables go.
    pub(crate) location: Option<String>,
    pub(crate) storage: Storage,
    pub(crate) in_use: InUse,
}

/// Statements that run as one, each with the error to give if it meets the wrong number of rows.
#[derive(Default)]
pub(crate) struct Transaction {
    steps: Vec<(Statement, Rows)>,
    refusals: Vec<Option<Error>>,
}

impl Transaction {
    pub(crate) fn run(&mut self, statement: Statement) {
        self.steps.push((statement, Rows::Any));
        self.refusals.push(None);
    }

    pub(crate) fn require(&mut self, rows: Rows, statement: Statement, refusal: Error) {
        self.steps.push((statement, rows));
        self.refusals.push(Some(refusal));
    }

    pub(crate) async fn commit(self, database: &dyn Database) -> Result<()> {
        match database.transact(self.steps).await? {
            Outcome::Committed => Ok(()),
            Outcome::StoppedAt(step) => Err(self.refusals.into_iter().nth(step).flatten().unwrap_or_else(lost_race)),
        }
    }
}

impl Warehouse {
    pub(crate) async fn names(&self, kind: Kind, namespace: &Namespace) -> Result<Vec<TableName>> {
        self.ensure_supported(kind)?;
        let rows = self.database.query(self.layout.names(kind, namespace)?).await?;
        if rows.is_empty() {
            self.ensure_namespace(namespace).await?;
        }
        rows.into_iter().flatten().flatten().map(|name| TableName::new(namespace.clone(), name)).collect()
    }

    /// The current metadata file, or `None` if nothing of this kind has the name.
    pub(crate) async fn pointer(&self, kind: Kind, name: &TableName) -> Result<Option<String>> {
        self.ensure_supported(kind)?;
        let row = self.database.query(self.layout.pointer(kind, name)?).await?.pop();
        let unset = || Error::corrupt(format_args!("the catalog has no metadata location for the {kind} {name}"));
        row.map(|mut row| row.pop().flatten().ok_or_else(unset)).transpose()
    }

    /// Follows the pointer. If the file is gone, a later commit may just have deleted it.
    pub(crate) async fn follow<T, F>(
        &self,
        kind: Kind,
        name: &TableName,
        read: impl Fn(String) -> F,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let mut pointer = self.pointer(kind, name).await?;
        while let Some(location) = pointer {
            match read(location.clone()).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    pointer = self.pointer(kind, name).await?;
                    if pointer == Some(location) {
                        // `NotFound` would say that the name is free.
                        return Err(error.with_kind(ErrorKind::CorruptFile));
                    }
                }
                other => return other.map(Some),
            }
        }
        Ok(None)
    }

    /// Fails early, before any file is written. [`Self::insert`] checks again.
    pub(crate) async fn ensure_free(&self, kind: Kind, name: &TableName) -> Result<()> {
        self.ensure_supported(kind)?;
        self.ensure_namespace(name.namespace()).await?;
        if self.database.query(self.layout.occupant(name)?).await?.is_empty() { Ok(()) } else { Err(taken(name)) }
    }

    pub(crate) fn insert(&self, into: &mut Transaction, kind: Kind, name: &TableName, location: &str) -> Result<()> {
        into.require(Rows::Some, self.layout.namespace(name.namespace())?, no_namespace(name.namespace()));
        into.require(Rows::Some, self.layout.insert(kind, name, location)?, taken(name));
        Ok(())
    }

    pub(crate) async fn register(&self, kind: Kind, request: &RegisterRequest, location: &str) -> Result<()> {
        self.ensure_supported(kind)?;
        let name = request.name();
        let mut transaction = Transaction::default();
        transaction.require(Rows::Some, self.layout.namespace(name.namespace())?, no_namespace(name.namespace()));
        if request.overwrites() {
            transaction.run(self.layout.delete(kind, name)?);
        }
        transaction.require(Rows::Some, self.layout.insert(kind, name, location)?, taken(name));
        transaction.commit(&*self.database).await
    }

    pub(crate) async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        self.ensure_supported(kind)?;
        let mut transaction = Transaction::default();
        transaction.require(Rows::Some, self.layout.pointer(kind, from)?, absent(kind));
        transaction.require(Rows::Some, self.layout.namespace(to.namespace())?, no_namespace(to.namespace()));
        transaction.require(Rows::None, self.layout.occupant(to)?, taken(to));
        transaction.run(self.layout.rename(from, to)?);
        transaction.commit(&*self.database).await
    }

    pub(crate) async fn remove(&self, kind: Kind, name: &TableName) -> Result<()> {
        self.ensure_supported(kind)?;
        let mut transaction = Transaction::default();
        transaction.require(Rows::Some, self.layout.delete(kind, name)?, absent(kind));
        transaction.commit(&*self.database).await
    }

    /// Writes metadata files, and then runs the transaction that points at them. The files are removed again only
    /// if it is certain that nothing does.
    pub(crate) async fn publish(&self, files: Vec<(String, Vec<u8>)>, transaction: Transaction) -> Result<()> {
        let mut started = Vec::new();
        let attempt = async {
            for (location, bytes) in files {
                started.push(location.clone());
                self.storage.write(&location, bytes.into()).await?;
            }
            transaction.commit(&*self.database).await
        };
        let result = attempt.await;
        if result.as_ref().is_err_and(|error| error.kind() != ErrorKind::CommitStateUnknown) {
            self.discard(started).await;
        }
        result
    }

    pub(crate) async fn discard(&self, locations: Vec<String>) {
        for location in locations {
            if let Err(error) = self.storage.delete(&location).await {
                tracing::warn!(%error, "could not delete an unused metadata file");
            }
        }
    }

    fn ensure_supported(&self, kind: Kind) -> Result<()> {
        if kind == Kind::View && !self.layout.has_views() {
            let message = "the catalog's database has the V0 layout, which holds no views: upgrade its layout first";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }
}

pub(crate) fn version_after(location: &str) -> u64 {
    metadata_file_version(location).map_or(0, |version| version.saturating_add(1))
}

pub(crate) fn absent(kind: Kind) -> Error {
    Error::not_found(format_args!("there is no such {kind}"))
}

pub(crate) fn lost_race() -> Error {
    Error::new(ErrorKind::Conflict, "other writers kept committing first")
}

fn taken(name: &TableName) -> Error {
    Error::new(ErrorKind::AlreadyExists, format_args!("{name} already exists"))
}
