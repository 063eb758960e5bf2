//! The operations as methods of a table.

use arrow_array::RecordBatch;
use futures::Stream;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::ColumnPath;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::manifest::DataFile;

use crate::{
    AddFiles, Append, AppendFiles, ChangeFiles, CherryPick, Delete, FastForward, Merge, Overwrite, Rollback,
    SetLocation, SetSortOrder, Transaction, Update, UpdateProperties, UpdateRefs, UpdateSchema, UpdateSpec,
};
use sastrugi_spec::table::Revision;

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

    /// Deletes the rows that match a filter: see [`Delete::new`].
    fn delete(&self, filter: impl Into<Filter>) -> Delete;

    /// Deletes every row: see [`Delete::all`].
    fn truncate(&self) -> Delete;

    /// Updates the rows that match a filter: see [`Update::new`].
    fn update(&self, filter: impl Into<Filter>) -> Update;

    /// Updates and inserts rows by key: see [`Merge::new`].
    fn merge<'a>(
        &self,
        batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>,
        on: impl IntoIterator<Item = impl Into<ColumnPath>>,
    ) -> Merge<'a>;

    /// Replaces rows with batches: see [`Overwrite::new`].
    fn overwrite<'a>(&self, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Overwrite<'a>;

    /// Adds existing Parquet files: see [`AddFiles::new`].
    fn add_files(&self, locations: impl IntoIterator<Item = impl Into<String>>) -> AddFiles;

    /// Commits files that have been written already: see [`AppendFiles::new`].
    fn append_files(&self, files: impl IntoIterator<Item = DataFile>) -> AppendFiles;

    /// Adds and removes files: see [`ChangeFiles::new`].
    fn change_files(&self) -> ChangeFiles;

    /// Starts a transaction: see [`Transaction::begin`].
    fn transaction(&self) -> BoxFuture<'static, sastrugi_spec::Result<Transaction>>;

    /// Changes columns: see [`UpdateSchema::new`].
    fn update_schema(&self) -> UpdateSchema;

    /// Changes the partitioning of new rows: see [`UpdateSpec::new`].
    fn update_spec(&self) -> UpdateSpec;

    /// Sets the sort order of new files: see [`SetSortOrder::new`].
    fn set_sort_order(&self, keys: impl Into<String>) -> SetSortOrder;

    /// Sets and removes properties: see [`UpdateProperties::new`].
    fn update_properties(&self) -> UpdateProperties;

    /// Sets the folder for new files: see [`SetLocation::new`].
    fn set_location(&self, location: impl Into<String>) -> SetLocation;

    /// Changes branches and tags: see [`UpdateRefs::new`].
    fn update_refs(&self) -> UpdateRefs;

    /// Moves a branch forward: see [`FastForward::new`].
    fn fast_forward(&self, branch: impl Into<String>, to: impl Into<Revision>) -> FastForward;

    /// Repeats one snapshot's change: see [`CherryPick::new`].
    fn cherry_pick(&self, snapshot: impl Into<Revision>) -> CherryPick;

    /// Goes back to an earlier snapshot: see [`Rollback::new`].
    fn rollback(&self, to: impl Into<Revision>) -> Rollback;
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

    fn delete(&self, filter: impl Into<Filter>) -> Delete {
        Delete::new(self, filter)
    }

    fn truncate(&self) -> Delete {
        Delete::all(self)
    }

    fn update(&self, filter: impl Into<Filter>) -> Update {
        Update::new(self, filter)
    }

    fn merge<'a>(
        &self,
        batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>,
        on: impl IntoIterator<Item = impl Into<ColumnPath>>,
    ) -> Merge<'a> {
        Merge::new(self, batches, on)
    }

    fn overwrite<'a>(&self, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Overwrite<'a> {
        Overwrite::new(self, batches)
    }

    fn add_files(&self, locations: impl IntoIterator<Item = impl Into<String>>) -> AddFiles {
        AddFiles::new(self, locations)
    }

    fn append_files(&self, files: impl IntoIterator<Item = DataFile>) -> AppendFiles {
        AppendFiles::new(self, files)
    }

    fn change_files(&self) -> ChangeFiles {
        ChangeFiles::new(self)
    }

    fn transaction(&self) -> BoxFuture<'static, sastrugi_spec::Result<Transaction>> {
        Transaction::begin(self)
    }

    fn update_schema(&self) -> UpdateSchema {
        UpdateSchema::new(self)
    }

    fn update_spec(&self) -> UpdateSpec {
        UpdateSpec::new(self)
    }

    fn set_sort_order(&self, keys: impl Into<String>) -> SetSortOrder {
        SetSortOrder::new(self, keys)
    }

    fn update_properties(&self) -> UpdateProperties {
        UpdateProperties::new(self)
    }

    fn set_location(&self, location: impl Into<String>) -> SetLocation {
        SetLocation::new(self, location)
    }

    fn update_refs(&self) -> UpdateRefs {
        UpdateRefs::new(self)
    }

    fn fast_forward(&self, branch: impl Into<String>, to: impl Into<Revision>) -> FastForward {
        FastForward::new(self, branch, to)
    }

    fn cherry_pick(&self, snapshot: impl Into<Revision>) -> CherryPick {
        CherryPick::new(self, snapshot)
    }

    fn rollback(&self, to: impl Into<Revision>) -> Rollback {
        Rollback::new(self, to)
    }
}
