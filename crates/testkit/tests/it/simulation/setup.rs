//! What a seed starts from: its tables and their settings, and how bad the faults are.

use std::sync::{Arc, Mutex};

use sastrugi_catalog::{Catalog, CreateTableRequest, Namespace, Table, TableName};
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, Type};
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_storage::Storage;
use sastrugi_writer::TableWriteExt;
use tempfile::TempDir;

use super::actors::Journal;
use super::catalog::Connection;
use super::network::Line;
use super::rows::{COLUMNS, first_rows, to_batch};
use super::store::Bucket;
use super::world::World;

pub(super) const MODES: [&str; 2] = ["copy-on-write", "merge-on-read"];

/// Each table takes one of the values of each.
const SETTINGS: [(&str, &[&str]); 10] = [
    ("write.delete.mode", &MODES),
    ("write.update.mode", &MODES),
    ("write.merge.mode", &MODES),
    ("write.delete.granularity", &["file", "partition"]),
    ("commit.manifest.min-count-to-merge", &["3", "100"]),
    ("commit.retry.total-timeout-ms", &["3000", "1800000", "1800000"]),
    ("write.metadata.delete-after-commit.enabled", &["true", "false"]),
    ("write.metadata.previous-versions-max", &["2", "100"]),
    // Setting up a codec takes longer than all else that is done with so few rows.
    ("write.parquet.compression-codec", &["uncompressed"]),
    ("write.avro.compression-codec", &["uncompressed"]),
];

pub(super) struct Lake {
    pub(super) world: Arc<World>,
    pub(super) bucket: Arc<Bucket>,
    pub(super) names: Vec<TableName>,
    pub(super) branches: &'static [&'static str],
    pub(super) journal: Mutex<Journal>,
    /// The share of operations whose future is dropped, unless they finish first.
    pub(super) drop_rate: f64,
    folder: TempDir,
    catalog: Option<Arc<dyn Catalog>>,
    is_remote: bool,
    store_fault_rate: f64,
    /// Of commits, and of loads.
    catalog_fault_rates: [f64; 2],
}

impl Lake {
    pub(super) async fn new(world: &Arc<World>) -> Self {
        let namespace = Namespace::new(["db"]).unwrap();
        let names = ["a", "b"][..world.one_of(&[1, 1, 1, 2])].iter();
        let mut lake = Self {
            world: world.clone(),
            bucket: Arc::default(),
            names: names.map(|name| TableName::new(namespace.clone(), *name).unwrap()).collect(),
            branches: &["main", "side"][..world.one_of(&[1, 1, 1, 2])],
            journal: Mutex::default(),
            drop_rate: world.one_of(&[0.0, 0.2, 0.4]),
            folder: tempfile::tempdir().unwrap(),
            catalog: None,
            is_remote: world.chance(0.7),
            store_fault_rate: world.one_of(&[0.0, 0.01, 0.05]),
            catalog_fault_rates: [world.one_of(&[0.1, 0.4, 0.8]), world.one_of(&[0.02, 0.1, 0.1, 0.5])],
        };
        world.count("run", if lake.is_remote { "remote catalog" } else { "embedded catalog" });
        let pairs = [("two tables", lake.names.len()), ("two branches", lake.branches.len())];
        pairs.iter().filter(|(_, count)| *count == 2).for_each(|(what, _)| world.count("run", what));

        let (catalog, format) = (lake.open_catalog().await, world.one_of(&[FormatVersion::V2, FormatVersion::V3]));
        world.count("run", format_args!("format {format}"));
        catalog.create_namespace(&namespace, Default::default()).await.unwrap();
        for name in &lake.names {
            let table = Table::create(catalog.clone(), lake.definition(name, format)).await.unwrap();
            let table = table.append([to_batch(&first_rows())]).await.unwrap();
            for branch in &lake.branches[1..] {
                drop(table.update_refs().create_branch(*branch, "main").await.unwrap());
            }
        }
        lake.catalog = Some(catalog);
        lake
    }

    fn definition(&self, name: &TableName, format: FormatVersion) -> CreateTableRequest {
        let fields = COLUMNS.iter().zip(1..).map(|(name, id)| Field::optional(id, *name, Type::Long));
        let schema = Schema::new(fields).unwrap();
        let spec = PartitionSpec::parse(self.world.one_of(&["", "part"]), &schema).unwrap();
        let mut settings = SETTINGS.map(|(key, values)| (key, self.world.one_of(values))).to_vec();
        settings.extend(self.world.chance(0.3).then_some(("commit.retry.num-retries", "1")));
        self.world
            .note(format_args!("{name}: format {format}, {} partition fields, {settings:?}", spec.fields().len()));
        let request = CreateTableRequest::new(name.clone(), schema).with_partition_spec(spec);
        request.with_format_version(format).with_properties(settings)
    }

    /// A new one has nothing cached.
    pub(super) async fn open_catalog(&self) -> Arc<dyn Catalog> {
        let builder = SqlCatalog::builder(self.folder.path()).warehouse("memory://lake");
        Arc::new(builder.storage(self.storage("catalog")).open().await.unwrap())
    }

    pub(super) fn connect(&self, actor: &'static str) -> Arc<Connection> {
        let lines = self.catalog_fault_rates.map(|fault_rate| Line { world: self.world.clone(), actor, fault_rate });
        Connection::new(self.catalog.clone().unwrap(), lines, self.storage(actor), self.is_remote)
    }

    fn storage(&self, actor: &'static str) -> Storage {
        self.bucket.storage(Line { world: self.world.clone(), actor, fault_rate: self.store_fault_rate })
    }
}
