//! The operations as methods of a table.

use arrow_array::RecordBatch;
use futures::Stream;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::DataFile;

use crate::{Append, AppendFiles, ChangeFiles, Transaction};

mod sealed {
    pub trait Sealed {}

    impl Sealed for sastrugi_catalog::Table {}
}

/// Adds the write operations to [`Table`]. Each method calls the constructor that it links to.
pub trait TableWriteExt: sealed::Sealed {
    /// Appends batches: see [`Append::new`].
    fn append<'a>(&self, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Append<'a>;

    /// Appends a stream of batches: see [`Append::from_stream`].
    fn append_stream<'a, E>(&self, batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a) -> Append<'a>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>;

    /// Commits files that have been written already: see [`AppendFiles::new`].
    fn append_files(&self, files: impl IntoIterator<Item = DataFile>) -> AppendFiles;

    /// Adds and removes files: see [`ChangeFiles::new`].
    fn change_files(&self) -> ChangeFiles;

    /// Starts a transaction: see [`Transaction::begin`].
    fn transaction(&self) -> impl Future<Output = sastrugi_spec::Result<Transaction>> + Send;
}

impl TableWriteExt for Table {
    fn append<'a>(&self, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Append<'a> {
        Append::new(self, batches)
    }

    fn append_stream<'a, E>(&self, batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a) -> Append<'a>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Append::from_stream(self, batches)
    }

    fn append_files(&self, files: impl IntoIterator<Item = DataFile>) -> AppendFiles {
        AppendFiles::new(self, files)
    }

    fn change_files(&self) -> ChangeFiles {
        ChangeFiles::new(self)
    }

    fn transaction(&self) -> impl Future<Output = sastrugi_spec::Result<Transaction>> + Send {
        Transaction::begin(self)
    }
}
