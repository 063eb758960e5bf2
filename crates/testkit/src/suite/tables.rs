use futures::future::join_all;
use sastrugi_catalog::{CommitRequest, RegisterRequest, TableName};
use sastrugi_spec::ErrorKind::{AlreadyExists, Conflict, NotFound};
use sastrugi_spec::update::TableRequirement;
use sastrugi_spec::{FieldId, FormatVersion, PartitionSpec, SortOrder};

use super::{Feature, Subject, append, append_updates, assert_fails, properties, schema, set, sorted};

pub async fn table_is_created_loaded_listed_and_dropped(subject: &Subject) {
    let (catalog, name) = (&subject.catalog, subject.name("t"));
    let created = subject.try_create(subject.request("t").with_property("comment", "größe")).await.unwrap();
    let other = subject.create("u").await;
    assert_ne!(created.metadata().uuid(), other.metadata().uuid());
    assert_ne!(created.metadata().location(), other.metadata().location());

    let loaded = subject.load(&name).await.unwrap();
    assert_eq!(loaded.metadata(), created.metadata());
    assert_eq!(loaded.metadata_location().unwrap(), created.metadata_location().unwrap());
    assert_eq!(loaded.metadata().property("comment"), Some("größe"));
    assert_eq!(loaded.metadata().current_snapshot(), None);
    assert!(catalog.table_exists(&name).await.unwrap());
    assert_eq!(sorted(catalog.list_tables(&subject.namespace)).await.unwrap(), [name.clone(), subject.name("u")]);

    catalog.drop_table(&name).await.unwrap();
    assert!(!catalog.table_exists(&name).await.unwrap());
    assert_eq!(sorted(catalog.list_tables(&subject.namespace)).await.unwrap(), [subject.name("u")]);
}

pub async fn new_table_gets_fresh_ids(subject: &Subject) {
    let request = subject
        .request("t")
        .with_partition_spec(PartitionSpec::parse("month(day), bucket(4, id)", &schema()).unwrap())
        .with_sort_order(SortOrder::parse("id DESC", &schema()).unwrap());
    let table = subject.try_create(request).await.unwrap();
    let (metadata, schema) = (table.metadata(), table.metadata().current_schema());
    let columns: Vec<_> = schema.fields().iter().map(|field| (field.id(), field.name())).collect();
    assert_eq!(columns, [(FieldId(1), "id"), (FieldId(2), "day")]);
    assert_eq!(metadata.default_spec().describe(schema), "month(day), bucket(4, id)");
    assert_eq!(metadata.default_sort_order().describe(schema), "id DESC");
    assert_eq!((metadata.last_column_id(), metadata.last_partition_id()), (FieldId(2), FieldId(1001)));
}

pub async fn new_table_has_the_format_version_asked_for(subject: &Subject) {
    assert_eq!(subject.create("plain").await.metadata().format_version(), FormatVersion::V2);
    let old = subject.try_create(subject.request("old").with_format_version(FormatVersion::V1)).await.unwrap();
    assert_eq!(append(&old).await.unwrap().metadata().format_version(), FormatVersion::V1);
    assert_eq!(old.metadata().property("format-version"), None);
}

pub async fn missing_table_is_not_found(subject: &Subject) {
    for name in [subject.name("missing"), TableName::new(subject.sibling("_missing"), "t").unwrap()] {
        assert_fails(subject.load(&name).await, NotFound);
        assert_fails(subject.catalog.drop_table(&name).await, NotFound);
        let commit = CommitRequest::new(name.clone(), Vec::new(), vec![set("a", "1")]);
        assert_fails(subject.catalog.commit_table(commit).await, NotFound);
        assert!(!subject.catalog.table_exists(&name).await.unwrap());
    }
}

pub async fn taken_name_is_refused_and_the_table_unharmed(subject: &Subject) {
    let table = append(&subject.create("t").await).await.unwrap();
    assert_fails(subject.try_create(subject.request("t")).await, AlreadyExists);
    assert_eq!(table.refresh().await.unwrap().metadata(), table.metadata());
}

pub async fn one_of_several_racing_creates_wins(subject: &Subject) {
    let results = join_all((0..6).map(|_| subject.try_create(subject.request("t")))).await;
    let (mut won, lost): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|result| assert_fails(result, AlreadyExists));
    let winner = won.remove(0).unwrap();
    assert_eq!(subject.load(&subject.name("t")).await.unwrap().metadata(), winner.metadata());
}

pub async fn renamed_table_keeps_its_metadata(subject: &Subject) {
    let (catalog, old, new) = (&subject.catalog, subject.name("old"), subject.name("new"));
    let table = append(&subject.create("old").await).await.unwrap();
    let Some(()) = subject.using(Feature::Rename, catalog.rename_table(&old, &new).await) else { return };
    assert_eq!(subject.load(&new).await.unwrap().metadata(), table.metadata());
    assert_fails(append(&table).await, NotFound);
    assert_fails(catalog.rename_table(&old, &subject.name("other")).await, NotFound);

    catalog.create_table(subject.request("taken")).await.unwrap();
    assert_fails(catalog.rename_table(&new, &subject.name("taken")).await, AlreadyExists);
    let away = TableName::new(subject.sibling("_away"), "new").unwrap();
    assert_fails(catalog.rename_table(&new, &away).await, NotFound);
    catalog.create_namespace(away.namespace(), properties(&[])).await.unwrap();
    catalog.rename_table(&new, &away).await.unwrap();
    assert_eq!(subject.load(&away).await.unwrap().metadata(), table.metadata());
}

pub async fn registered_table_takes_commits(subject: &Subject) {
    let catalog = &subject.catalog;
    let original = append(&subject.create("original").await).await.unwrap();
    catalog.drop_table(&subject.name("original")).await.unwrap();
    let request = RegisterRequest::new(subject.name("t"), original.metadata_location().unwrap());
    let Some(loaded) = subject.using(Feature::Register, catalog.register_table(request.clone()).await) else { return };
    assert_eq!(loaded.metadata(), original.metadata());
    assert_fails(catalog.register_table(request).await, AlreadyExists);

    let table = append(&subject.load(&subject.name("t")).await.unwrap()).await.unwrap();
    assert_eq!(table.metadata().snapshots().len(), 2);

    let nowhere = format!("{}/00009-missing.metadata.json", original.metadata().metadata_folder());
    catalog.register_table(RegisterRequest::new(subject.name("broken"), nowhere)).await.unwrap_err();
    assert!(!catalog.table_exists(&subject.name("broken")).await.unwrap());
}

pub async fn register_replaces_a_table_only_when_asked(subject: &Subject) {
    let first = subject.create("t").await;
    let second = append(&first).await.unwrap();
    let request = RegisterRequest::new(subject.name("t"), first.metadata_location().unwrap());
    subject.catalog.register_table(request.clone()).await.unwrap_err();
    assert_eq!(first.refresh().await.unwrap().metadata(), second.metadata());

    let replaced = subject.catalog.register_table(request.with_overwrite()).await;
    if subject.using(Feature::RegisterOverwrite, replaced).is_some() {
        assert_eq!(second.refresh().await.unwrap().metadata(), first.metadata());
    }
}

pub async fn staged_table_appears_with_its_first_commit(subject: &Subject) {
    let (catalog, name) = (&subject.catalog, subject.name("t"));
    let request = subject.request("t").with_partition_spec(PartitionSpec::parse("day", &schema()).unwrap());
    let Some(staged) = subject.using(Feature::StagedCreate, catalog.stage_table(request).await) else { return };
    assert!(!catalog.table_exists(&name).await.unwrap());

    let updates = [staged.metadata().creation_updates(), append_updates(staged.metadata())].concat();
    let commit = CommitRequest::new(name.clone(), vec![TableRequirement::AssertCreate], updates);
    catalog.commit_table(commit.clone()).await.unwrap();
    let table = subject.load(&name).await.unwrap();
    assert_eq!(table.metadata().uuid(), staged.metadata().uuid());
    assert_eq!(table.metadata().default_spec(), staged.metadata().default_spec());
    assert_eq!(table.metadata().current_snapshot().unwrap().sequence_number(), 1);

    let again = catalog.commit_table(commit).await.unwrap_err();
    assert!([AlreadyExists, Conflict].contains(&again.kind()), "{again:?}");
}
