//! The conformance tests that [`catalog_suite!`](crate::catalog_suite) runs.
//!
//! Each test works in a namespace of its own, so all of them can share one server. None writes a data file.

#[doc(hidden)]
pub mod commits;
#[doc(hidden)]
pub mod namespaces;
#[doc(hidden)]
pub mod tables;
#[doc(hidden)]
pub mod views;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use futures::TryStreamExt;
use sastrugi_catalog::{Catalog, CreateTableRequest, Listing, Namespace, Table, TableName};
use sastrugi_spec::table::{MAIN_BRANCH, Operation, Snapshot, SnapshotRef, Summary, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{ErrorKind, Field, Result, Schema, Type};

/// What a catalog may lack and still conform.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// Namespaces of several levels.
    NestedNamespaces,
    /// Changing a namespace's properties.
    NamespaceUpdates,
    /// Names with any characters.
    UnusualNames,
    /// Staging a table, and creating it with a commit.
    StagedCreate,
    /// Registering a table.
    Register,
    /// Registering a table in place of another.
    RegisterOverwrite,
    /// Renaming a table.
    Rename,
    /// Committing to several tables at once.
    MultiTableCommit,
    /// Tables of format 3.
    FormatV3,
    /// Views.
    Views,
}

/// The catalog under test.
#[derive(Debug)]
pub struct Subject {
    catalog: Arc<dyn Catalog>,
    namespace: Namespace,
    lacks: Vec<Feature>,
    kept: Vec<Box<dyn Any + Send + Sync>>,
}

impl Subject {
    /// A catalog that is expected to have every [`Feature`].
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        let namespace = Namespace::new([format!("suite_{}", uuid::Uuid::new_v4().simple())]).unwrap();
        Self { catalog, namespace, lacks: Vec::new(), kept: Vec::new() }
    }

    /// Expects the catalog to refuse a feature. The tests of it then fail if it does not.
    #[must_use]
    pub fn without(mut self, feature: Feature) -> Self {
        self.lacks.push(feature);
        self
    }

    /// Keeps a folder or a server alive until the test ends.
    #[must_use]
    pub fn keep(mut self, resource: impl Any + Send + Sync) -> Self {
        self.kept.push(Box::new(resource));
        self
    }

    /// The outcome of a test's first use of `feature`, or `None` if the catalog rightly refused it.
    #[track_caller]
    fn using<T: Debug>(&self, feature: Feature, result: Result<T>) -> Option<T> {
        if !self.lacks.contains(&feature) {
            return Some(result.unwrap());
        }
        let error = result.expect_err("the catalog has a feature that it was said to lack");
        assert!(matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput), "{error:?}");
        None
    }

    fn name(&self, table: &str) -> TableName {
        TableName::new(self.namespace.clone(), table).unwrap()
    }

    /// A name for another top-level namespace, which does not exist yet.
    fn sibling(&self, suffix: &str) -> Namespace {
        Namespace::new([format!("{}{suffix}", self.namespace)]).unwrap()
    }

    fn request(&self, table: &str) -> CreateTableRequest {
        CreateTableRequest::new(self.name(table), schema())
    }

    async fn try_create(&self, request: CreateTableRequest) -> Result<Table> {
        Table::create(Arc::clone(&self.catalog), request).await
    }

    async fn create(&self, table: &str) -> Table {
        self.try_create(self.request(table)).await.unwrap()
    }

    async fn load(&self, name: &TableName) -> Result<Table> {
        Table::load(Arc::clone(&self.catalog), name).await
    }
}

/// Runs one test on its own runtime, after creating its namespace.
#[doc(hidden)]
pub fn run(subject: impl Future<Output = Subject>, test: impl AsyncFnOnce(&Subject)) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    runtime.block_on(async {
        let subject = subject.await;
        subject.catalog.create_namespace(&subject.namespace, BTreeMap::new()).await.unwrap();
        test(&subject).await;
    });
}

/// Declares a module of tests that hold a catalog to the contract of the `Catalog` trait.
///
/// The second argument gives a [`Subject`](crate::suite::Subject), may `.await`, and is evaluated for each test:
/// `catalog_suite!(sqlite, Subject::new(open().await).without(Feature::Views));`
#[macro_export]
macro_rules! catalog_suite {
    ($module:ident, $subject:expr) => {
        $crate::catalog_suite!(@tests $module, $subject,
            namespaces::namespace_is_created_listed_and_dropped
            namespaces::missing_namespace_is_not_found
            namespaces::namespace_properties_are_set_and_removed
            namespaces::namespace_with_a_table_is_not_dropped
            namespaces::nested_namespaces_are_listed_one_level_at_a_time
            namespaces::names_match_exactly_and_have_no_wildcards
            namespaces::unusual_names_stay_text
            tables::table_is_created_loaded_listed_and_dropped
            tables::new_table_gets_fresh_ids
            tables::new_table_has_the_format_version_asked_for
            tables::missing_table_is_not_found
            tables::taken_name_is_refused_and_the_table_unharmed
            tables::one_of_several_racing_creates_wins
            tables::renamed_table_keeps_its_metadata
            tables::registered_table_takes_commits
            tables::register_replaces_a_table_only_when_asked
            tables::staged_table_appears_with_its_first_commit
            commits::commit_is_seen_by_the_next_load
            commits::failed_requirement_is_a_conflict_and_changes_nothing
            commits::stale_base_is_no_conflict_while_requirements_hold
            commits::invalid_update_takes_the_whole_commit_with_it
            commits::schema_spec_and_order_change_in_one_commit
            commits::row_ids_advance_with_each_snapshot
            commits::table_of_the_same_name_is_not_mistaken_for_the_old_one
            commits::racing_writers_each_land_exactly_once
            commits::several_tables_change_together_or_not_at_all
            views::view_is_created_replaced_renamed_and_dropped
            views::tables_and_views_share_names_but_not_methods
        );
    };
    (@tests $module:ident, $subject:expr, $($group:ident::$test:ident)*) => {
        mod $module {
            use super::*;

            async fn subject_under_test() -> $crate::suite::Subject {
                $subject
            }

            $(
                #[test]
                fn $test() {
                    $crate::suite::run(subject_under_test(), $crate::suite::$group::$test);
                }
            )*
        }
    };
}

fn schema() -> Schema {
    Schema::new([Field::required(7, "id", Type::Long), Field::optional(4, "day", Type::Date)]).unwrap()
}

fn properties(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn set(key: &str, value: &str) -> TableUpdate {
    TableUpdate::SetProperties { updates: properties(&[(key, value)]) }
}

/// The updates that put a new snapshot of ten rows on the main branch. Its manifest list is never written.
pub fn append_updates(table: &TableMetadata) -> Vec<TableUpdate> {
    let id = table.new_snapshot_id();
    let list = format!("{}/snap-{id}.avro", table.metadata_folder());
    let mut snapshot = Snapshot::builder(id, list, Summary::new(Operation::Append))
        .parent_id(table.current_snapshot().map(Snapshot::id))
        .sequence_number(table.next_sequence_number());
    if let Some(first) = table.next_row_id() {
        snapshot = snapshot.row_range(first, 10);
    }
    vec![
        TableUpdate::AddSnapshot { snapshot: snapshot.build() },
        TableUpdate::SetSnapshotRef { name: MAIN_BRANCH.to_owned(), reference: SnapshotRef::branch(id) },
    ]
}

/// Commits `updates` under the requirements that they call for.
pub async fn commit(table: &Table, updates: Vec<TableUpdate>) -> Result<Table> {
    table.commit(TableRequirement::for_updates(table.metadata(), &updates), updates).await
}

/// Commits [`append_updates`].
pub async fn append(table: &Table) -> Result<Table> {
    commit(table, append_updates(table.metadata())).await
}

async fn sorted<T: Ord>(listing: Listing<T>) -> Result<Vec<T>> {
    let mut all: Vec<T> = listing.try_collect().await?;
    all.sort();
    Ok(all)
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind) {
    crate::assert_error(result, kind, "");
}
