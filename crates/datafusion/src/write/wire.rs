//! A write on its way to a worker.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use sastrugi_catalog::{CreateTableRequest, LoadedTable, Table};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::WriteExec;
use super::files::Takes;
use crate::error::unless;
use crate::origin::{Catalogs, Origin};

/// What writing data files does not need.
const HISTORY: [&str; 7] =
    ["snapshots", "current-snapshot-id", "refs", "snapshot-log", "metadata-log", "statistics", "partition-statistics"];

#[derive(Serialize, Deserialize)]
pub(crate) struct SentWrite {
    origin: Origin,
    /// The version that was planned against, since the catalog's may be another by now, or not there yet.
    metadata: Json,
    takes: Takes,
}

impl SentWrite {
    pub(crate) fn of(write: &WriteExec) -> Result<Self> {
        let mut metadata = serde_json::to_value(&*write.metadata).map_err(Error::invalid)?;
        if let Some(fields) = metadata.as_object_mut() {
            fields.retain(|name, _| !HISTORY.contains(&name.as_str()));
        }
        Ok(Self { origin: write.origin.clone(), metadata, takes: write.takes })
    }

    pub(crate) fn into_write(self, input: Arc<dyn ExecutionPlan>, catalogs: Arc<dyn Catalogs>) -> Result<WriteExec> {
        let metadata = Arc::new(TableMetadata::from_bytes(self.metadata.to_string().as_bytes())?);
        let table = with_own_storage(self.origin.clone(), metadata.clone(), catalogs).boxed().shared();
        Ok(WriteExec::loading(self.origin, metadata, table, input, self.takes))
    }
}

async fn with_own_storage(origin: Origin, metadata: Arc<TableMetadata>, catalogs: Arc<dyn Catalogs>) -> Result<Table> {
    let (lake, name) = origin.connect(&*catalogs).await?;
    let catalog = lake.catalog();
    let loaded = match unless(ErrorKind::NotFound, catalog.load_table(name).await)? {
        Some(loaded) => loaded,
        // The table is being created with these rows. Staging it again gives credentials, and changes nothing.
        None => {
            let request = CreateTableRequest::new(name.clone(), metadata.current_schema().clone());
            let request = request.with_format_version(metadata.format_version()).with_location(metadata.location());
            catalog.stage_table(request).await?
        }
    };
    Ok(Table::from_loaded(catalog.clone(), name.clone(), LoadedTable::new(metadata, loaded.storage().clone())))
}
