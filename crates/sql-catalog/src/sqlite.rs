//! SQLite as the catalog's database.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params_from_iter};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Durability;
use sastrugi_storage::internal::compute;
use tokio::sync::Mutex;

use crate::database::{Database, Outcome, Row, Rows, Statement, unknown};

/// What to do when the database file is not there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

#[derive(Debug)]
pub(crate) struct Sqlite {
    path: PathBuf,
    /// An async lock, so that callers who wait for their turn hold no blocking thread.
    connection: Arc<Mutex<Connection>>,
}

impl Sqlite {
    /// The journal mode is left alone. The default keeps the catalog in one file, which can be copied or be read-only.
    pub(crate) async fn open(path: PathBuf, if_missing: IfMissing, wait: Duration, sync: Durability) -> Result<Self> {
        compute(move || {
            let connection = connect(&path, if_missing, wait, sync).map_err(|error| error.with_file(path.display()))?;
            Ok(Self { path, connection: Arc::new(Mutex::new(connection)) })
        })
        .await
    }

    /// The outer error is of the thread, and says nothing of how far `work` came.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<Result<T>> {
        let mut connection = Arc::clone(&self.connection).lock_owned().await;
        let result = compute(move || Ok(work(&mut connection))).await?;
        Ok(result.map_err(|error| error.with_file(self.path.display())))
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        self.run(move |connection| select(connection, &statement).map_err(describe)).await?
    }

    async fn transact(&self, steps: Vec<(Statement, Rows)>) -> Result<Outcome> {
        self.run(move |connection| transact(connection, &steps)).await.map_err(unknown)?
    }

    async fn columns(&self, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT name FROM pragma_table_info($1)".to_owned();
        let rows = self.query(Statement { sql, parameters: vec![table.to_owned()] }).await?;
        Ok(rows.into_iter().flatten().flatten().collect())
    }
}

fn connect(path: &Path, if_missing: IfMissing, wait: Duration, durability: Durability) -> Result<Connection> {
    // SQLite falls back to reading if the file is write-protected.
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    match (if_missing, path.parent()) {
        (IfMissing::Create, Some(folder)) => {
            std::fs::create_dir_all(folder).map_err(folder_error)?;
            flags |= OpenFlags::SQLITE_OPEN_CREATE;
        }
        _ if matches!(path.try_exists(), Ok(false)) => return Err(Error::not_found("there is no catalog here")),
        _ => {}
    }
    let connection = Connection::open_with_flags(path, flags).map_err(describe)?;
    connection.busy_timeout(wait.min(Duration::from_millis(i32::MAX as u64))).map_err(describe)?;
    // Below EXTRA, a power cut can bring the journal back and undo a commit that was acknowledged.
    let synchronous = if durability == Durability::Unsynced { "OFF" } else { "EXTRA" };
    connection.pragma_update(None, "synchronous", synchronous).map_err(describe)?;
    Ok(connection)
}

fn transact(connection: &mut Connection, steps: &[(Statement, Rows)]) -> Result<Outcome> {
    // Taking the write lock first means that SQLite waits for it, where upgrading a read lock would fail at once.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(describe)?;
    for (position, (statement, rows)) in steps.iter().enumerate() {
        if !rows.allows(count(&transaction, statement).map_err(describe)?) {
            return Ok(Outcome::StoppedAt(position));
        }
    }
    match transaction.commit() {
        Ok(()) => Ok(Outcome::Committed),
        // Both come before the point at which a commit takes effect, which needs no lock and no more space.
        Err(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull)) => {
            Err(describe(error))
        }
        Err(error) => Err(unknown(describe(error))),
    }
}

/// To SQLite `$2` is a name, numbered by first use, and `?2` is the second parameter.
fn prepare<'c>(connection: &'c Connection, statement: &Statement) -> rusqlite::Result<rusqlite::CachedStatement<'c>> {
    connection.prepare_cached(&statement.sql.replace('$', "?"))
}

fn select(connection: &Connection, statement: &Statement) -> rusqlite::Result<Vec<Row>> {
    let mut prepared = prepare(connection, statement)?;
    let width = prepared.column_count();
    let cells = |row: &rusqlite::Row<'_>| (0..width).map(|column| row.get(column)).collect();
    prepared.query_map(params_from_iter(&statement.parameters), cells)?.collect()
}

fn count(connection: &Connection, statement: &Statement) -> rusqlite::Result<usize> {
    let mut prepared = prepare(connection, statement)?;
    let parameters = params_from_iter(&statement.parameters);
    if prepared.column_count() > 0 {
        prepared.exists(parameters).map(usize::from)
    } else {
        prepared.execute(parameters)
    }
}

fn describe(error: rusqlite::Error) -> Error {
    let (kind, what) = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            (ErrorKind::Unavailable, "another process has held the catalog's lock for too long")
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            (ErrorKind::CorruptFile, "the catalog is damaged")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            (ErrorKind::Unauthorized, "the catalog is read-only")
        }
        Some(ErrorCode::DiskFull) => (ErrorKind::Unavailable, "no space is left for the catalog"),
        // SQLite reports a quota, and any other limit but a full disk, as a bare I/O error.
        _ if error.sqlite_error().is_some_and(|it| it.extended_code == rusqlite::ffi::SQLITE_IOERR_WRITE) => {
            (ErrorKind::Unavailable, "the catalog could not be written, perhaps for a quota or a limit on file sizes")
        }
        _ => (ErrorKind::Unavailable, "the catalog's database failed"),
    };
    Error::new(kind, format_args!("{what}: {error}"))
}

fn folder_error(error: std::io::Error) -> Error {
    use std::io::ErrorKind as Io;
    let kind = match error.kind() {
        Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::Unauthorized,
        Io::AlreadyExists | Io::NotADirectory => ErrorKind::InvalidInput,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, "cannot make the warehouse folder").with_source(error)
}
