use sastrugi_catalog::{CommitViewRequest, CreateViewRequest};
use sastrugi_spec::ErrorKind::{AlreadyExists, Conflict, NotFound};
use sastrugi_spec::update::{ViewRequirement, ViewUpdate};
use sastrugi_spec::view::{ViewRepresentation, ViewVersion};

use super::{Feature, Subject, assert_fails, schema, sorted};

fn version(subject: &Subject, sql: &str) -> ViewVersion {
    ViewVersion::new(subject.namespace.levels(), [ViewRepresentation::from_sql("spark", sql)])
}

fn request(subject: &Subject, name: &str) -> CreateViewRequest {
    CreateViewRequest::new(subject.name(name), schema(), version(subject, "SELECT 1"))
}

pub async fn view_is_created_replaced_renamed_and_dropped(subject: &Subject) {
    let (catalog, name, renamed) = (&subject.catalog, subject.name("v"), subject.name("w"));
    let created = catalog.create_view(request(subject, "v").with_property("comment", "first")).await;
    let Some(created) = subject.using(Feature::Views, created) else { return };
    assert_eq!(catalog.load_view(&name).await.unwrap().metadata(), created.metadata());
    assert_eq!(created.metadata().properties()["comment"], "first");
    assert_fails(catalog.create_view(request(subject, "v")).await, AlreadyExists);

    let view_version = version(subject, "SELECT 2").with_schema_id(created.metadata().current_schema().id());
    let updates = vec![
        ViewUpdate::AddViewVersion { view_version },
        ViewUpdate::SetCurrentViewVersion { view_version_id: ViewUpdate::LAST_ADDED.into() },
    ];
    let replace =
        |uuid| CommitViewRequest::new(name.clone(), vec![ViewRequirement::AssertViewUuid { uuid }], updates.clone());
    assert_fails(catalog.commit_view(replace(uuid::Uuid::new_v4())).await, Conflict);
    catalog.commit_view(replace(created.metadata().uuid())).await.unwrap();

    catalog.rename_view(&name, &renamed).await.unwrap();
    assert_fails(catalog.load_view(&name).await, NotFound);
    let view = catalog.load_view(&renamed).await.unwrap();
    assert_eq!(view.metadata().current_version().sql("spark"), Some("SELECT 2"));
    assert_eq!(view.metadata().version_log().len(), 2);

    catalog.drop_view(&renamed).await.unwrap();
    assert!(!catalog.view_exists(&renamed).await.unwrap());
    assert_fails(catalog.drop_view(&renamed).await, NotFound);
}

pub async fn tables_and_views_share_names_but_not_methods(subject: &Subject) {
    let (catalog, table, view) = (&subject.catalog, subject.name("t"), subject.name("v"));
    let Some(_) = subject.using(Feature::Views, catalog.create_view(request(subject, "v")).await) else { return };
    assert_fails(catalog.drop_namespace(&subject.namespace).await, Conflict);
    catalog.create_table(subject.request("t")).await.unwrap();

    assert_fails(catalog.create_table(subject.request("v")).await, AlreadyExists);
    assert_fails(catalog.create_view(request(subject, "t")).await, AlreadyExists);
    assert_fails(catalog.rename_view(&view, &table).await, AlreadyExists);
    assert_fails(catalog.load_table(&view).await, NotFound);
    assert_fails(catalog.drop_table(&view).await, NotFound);
    assert_fails(catalog.load_view(&table).await, NotFound);
    assert_fails(catalog.drop_view(&table).await, NotFound);
    assert_eq!(sorted(catalog.list_tables(&subject.namespace)).await.unwrap(), [table]);
    assert_eq!(sorted(catalog.list_views(&subject.namespace)).await.unwrap(), [view]);
}
