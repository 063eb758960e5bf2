//! One load, step by step.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::future::{BoxFuture, ready};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::partition::Scope;
use super::plan::Plan;
use super::table::{Creation, Table, TableName};
use super::transaction::{Change, Failure};
use super::workspace::Workspace;
use super::{Input, LoadReport, Loader, encode};
use crate::sql::{Client, StagePath};

const UPLOADS_AT_ONCE: usize = 3;

/// An append or a replacement, which runs when it is awaited.
///
/// A missing dataset or table is created, and stays even if the load then fails. An existing table is never altered.
/// Columns are matched by name: exactly, or else without regard to case. Those that the input lacks take their defaults,
/// and those that the table lacks are dropped with a [`Warning`](super::Warning).
///
/// Dropping the future undoes the load, unless `COMMIT` was already on its way.
///
/// # Errors
/// - [`InvalidInput`](ErrorKind::InvalidInput) for a row outside the partitions, or a value that its column would change.
/// - [`CommitStateUnknown`](ErrorKind::CommitStateUnknown) if `COMMIT` got no answer. Running a replacement again is safe.
///
/// After every other error, the table has its old rows.
#[derive(Debug)]
#[must_use = "nothing happens until this is awaited"]
pub struct Load {
    loader: Loader,
    name: Result<TableName>,
    input: Input,
    options: Options,
}

#[derive(Debug)]
struct Options {
    scope: Scope,
    schema: Option<SchemaRef>,
    keep_case: bool,
    file_bytes: usize,
}

impl Load {
    pub(super) fn new(loader: &Loader, name: Result<TableName>, scope: Scope, input: Input) -> Self {
        let options = Options { scope, schema: None, keep_case: false, file_bytes: 100 << 20 };
        Self { loader: loader.clone(), name, input, options }
    }

    /// The columns for the table, should it be missing, in place of the first batch's. Required fields become `NOT NULL`.
    pub fn schema(mut self, schema: impl Into<SchemaRef>) -> Self {
        self.options.schema = Some(schema.into());
        self
    }

    /// Gives a new table's columns exactly the input's names. By default, those that need no quotes fold to upper case.
    pub fn keep_case(mut self) -> Self {
        self.options.keep_case = true;
        self
    }

    /// The size at which a staged file ends and the next begins: 100 MiB unless set. Up to three are in memory at once.
    pub fn target_file_size(mut self, bytes: u64) -> Self {
        self.options.file_bytes = bytes.try_into().unwrap_or(usize::MAX);
        self
    }
}

impl IntoFuture for Load {
    type Output = Result<LoadReport>;
    type IntoFuture = BoxFuture<'static, Result<LoadReport>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { loader, name, input, options } = self;
        async move {
            let name = name?;
            run(&loader, &name, input, &options).await.map_err(|error| error.with_table("load", &name))
        }
        .boxed()
    }
}

async fn run(loader: &Loader, name: &TableName, mut input: Input, options: &Options) -> Result<LoadReport> {
    let (mut lease, table) = loader.shared.begin(name).await.map_err(|error| Failure::from(error).into_error())?;
    let mut job = Job { workspace: &mut lease.workspace, name, options, folder: None, report: LoadReport::default() };
    let outcome = async {
        let first = input.0.try_next().await?;
        let source = first.as_ref().map(|batch| batch.schema());
        job.load(table, source, Input(stream::iter(first).map(Ok).chain(input.0).boxed())).await
    };
    let outcome = outcome.await;
    let Job { folder, report, .. } = job;

    if matches!(outcome, Err(Failure::Unsettled(_))) {
        lease.discard().await;
    } else {
        if let Some(folder) = folder
            && let Err(error) = lease.workspace.client.execute(format!("REMOVE {folder}")).await
        {
            tracing::warn!(%error, "cannot remove staged files, so any that are left go when the session ends");
        }
        lease.give_back();
    }
    outcome.map(|()| report).map_err(Failure::into_error)
}

struct Job<'a> {
    workspace: &'a mut Workspace,
    name: &'a TableName,
    options: &'a Options,
    /// Where files may have been staged.
    folder: Option<StagePath>,
    report: LoadReport,
}

impl Job<'_> {
    async fn load(&mut self, table: Option<Table>, source: Option<SchemaRef>, input: Input) -> Result<(), Failure> {
        let table = match (table, self.options.schema.as_ref().or(source.as_ref())) {
            (Some(table), _) => table,
            (None, Some(schema)) => self.create(schema, source.as_ref()).await?,
            (None, None) => return Ok(()),
        };
        let plan = Arc::new(Plan::new(&table, source.as_ref(), &self.options.scope)?);
        self.report.warnings.clone_from(&plan.warnings);

        let mut copy = None;
        if source.is_some() {
            let folder = self.workspace.new_folder(self.name).await?;
            self.upload(&plan, input, &folder).await?;
            copy = (self.report.files > 0).then(|| (plan.copy(self.name, &folder), self.report.rows_loaded));
        }
        let delete = plan.condition().map(|condition| format!("DELETE FROM {}{condition}", self.name));
        self.report.rows_deleted = Change { delete, copy }.commit(&self.workspace.client).await?;
        Ok(())
    }

    async fn create(&mut self, schema: &SchemaRef, source: Option<&SchemaRef>) -> Result<Table> {
        let Options { scope, keep_case, schema: given, .. } = self.options;
        let design = Table::design(schema, Creation { keep_case: *keep_case, keep_required: given.is_some() })?;
        // A load that could never work should not leave a table behind.
        Plan::new(&design, source, scope)?;
        if design.create(&self.workspace.client, self.name).await? {
            // A stage in a dataset that had gone missing went with it.
            self.workspace.stage.take_if(|(dataset, _)| *dataset == self.name.dataset);
        }
        self.report.created_table = true;
        // Someone else may have created it first, with other columns.
        let created = Table::describe(&self.workspace.client, self.name).await?;
        created.ok_or_else(|| Error::new(ErrorKind::Unauthorized, "it exists, but the role has no privilege on it"))
    }

    async fn upload(&mut self, plan: &Arc<Plan>, input: Input, folder: &StagePath) -> Result<()> {
        self.folder = Some(folder.clone());
        let files = encode::files(Arc::clone(plan), input, self.options.file_bytes);
        let uploaded = upload_all(self.workspace.client.clone(), files, folder.clone()).await;
        if uploaded.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.workspace.stage = None;
        }
        (self.report.files, self.report.rows_loaded) = uploaded?;
        Ok(())
    }
}

/// Counts the files and their rows. After a failure it starts no upload, but waits for those under way, so that none
/// arrives after the folder has been cleared.
fn upload_all(
    client: Client,
    files: stream::BoxStream<'static, Result<encode::File>>,
    folder: StagePath,
) -> BoxFuture<'static, Result<(usize, u64)>> {
    let (files, stop) = stream::abortable(files.enumerate());
    let uploads = files.map(move |(index, file)| match file {
        Ok(file) => client.put(&folder, &format!("{index}.parquet"), file.content).map_ok(move |()| file.rows).boxed(),
        Err(error) => ready(Err(error)).boxed(),
    });
    let count = move |total: Result<(usize, u64)>, rows: Result<u64>| {
        ready(total.and_then(|total| Ok((total.0 + 1, total.1 + rows?))).inspect_err(|_| stop.abort()))
    };
    uploads.buffer_unordered(UPLOADS_AT_ONCE).fold(Ok((0, 0)), count).boxed()
}
