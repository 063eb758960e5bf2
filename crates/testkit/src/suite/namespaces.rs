use sastrugi_catalog::{CreateTableRequest, Namespace, TableName, UpdateNamespaceRequest};
use sastrugi_spec::ErrorKind::{AlreadyExists, Conflict, NotFound};

use super::{Feature, Subject, append, assert_fails, properties, schema, sorted};

pub async fn namespace_is_created_listed_and_dropped(subject: &Subject) {
    let (catalog, namespace) = (&subject.catalog, subject.sibling("_new"));
    catalog.create_namespace(&namespace, properties(&[("team", "ice")])).await.unwrap();
    assert!(catalog.namespace_exists(&namespace).await.unwrap());
    assert!(sorted(catalog.list_namespaces(None)).await.unwrap().contains(&namespace));
    assert_eq!(sorted(catalog.list_tables(&namespace)).await.unwrap(), []);

    assert_fails(catalog.create_namespace(&namespace, properties(&[("team", "fire")])).await, AlreadyExists);
    assert_eq!(catalog.namespace_properties(&namespace).await.unwrap()["team"], "ice");

    catalog.drop_namespace(&namespace).await.unwrap();
    assert!(!catalog.namespace_exists(&namespace).await.unwrap());
    assert!(!sorted(catalog.list_namespaces(None)).await.unwrap().contains(&namespace));
}

pub async fn missing_namespace_is_not_found(subject: &Subject) {
    let (catalog, missing) = (&subject.catalog, subject.sibling("_missing"));
    assert_fails(catalog.namespace_properties(&missing).await, NotFound);
    assert_fails(catalog.drop_namespace(&missing).await, NotFound);
    assert_fails(sorted(catalog.list_tables(&missing)).await, NotFound);
    let request = CreateTableRequest::new(TableName::new(missing.clone(), "t").unwrap(), schema());
    assert_fails(catalog.create_table(request).await, NotFound);
    assert!(!catalog.namespace_exists(&missing).await.unwrap());
}

pub async fn namespace_properties_are_set_and_removed(subject: &Subject) {
    let (catalog, namespace) = (&subject.catalog, subject.sibling("_props"));
    catalog.create_namespace(&namespace, properties(&[("a", "1"), ("b", "2")])).await.unwrap();
    let change = || UpdateNamespaceRequest::new(namespace.clone());
    let changed = catalog.update_namespace(change().set("a", "it's").set("c", "3").remove("b").remove("z")).await;
    let Some(()) = subject.using(Feature::NamespaceUpdates, changed) else { return };
    let found = catalog.namespace_properties(&namespace).await.unwrap();
    assert_eq!(["a", "b", "c"].map(|key| found.get(key).map(String::as_str)), [Some("it's"), None, Some("3")]);

    catalog.update_namespace(change().remove("a").remove("c")).await.unwrap();
    assert!(catalog.namespace_exists(&namespace).await.unwrap(), "it must outlive its last property");
    let elsewhere = UpdateNamespaceRequest::new(subject.sibling("_missing")).set("a", "1");
    assert_fails(catalog.update_namespace(elsewhere).await, NotFound);
}

pub async fn namespace_with_a_table_is_not_dropped(subject: &Subject) {
    let table = subject.create("t").await;
    assert_fails(subject.catalog.drop_namespace(&subject.namespace).await, Conflict);
    assert_eq!(table.refresh().await.unwrap().metadata(), table.metadata());
    subject.catalog.drop_table(&subject.name("t")).await.unwrap();
    subject.catalog.drop_namespace(&subject.namespace).await.unwrap();
}

pub async fn nested_namespaces_are_listed_one_level_at_a_time(subject: &Subject) {
    let (catalog, top) = (&subject.catalog, &subject.namespace);
    let nested = |path: &str| format!("{top}.{path}").parse::<Namespace>().unwrap();
    let first = catalog.create_namespace(&nested("a"), properties(&[])).await;
    let Some(()) = subject.using(Feature::NestedNamespaces, first) else { return };
    for path in ["a.x", "ab"] {
        catalog.create_namespace(&nested(path), properties(&[])).await.unwrap();
    }
    let deep = TableName::new(nested("a.x"), "t").unwrap();
    catalog.create_table(CreateTableRequest::new(deep.clone(), schema())).await.unwrap();

    assert_eq!(sorted(catalog.list_namespaces(Some(top))).await.unwrap(), [nested("a"), nested("ab")]);
    assert_eq!(sorted(catalog.list_namespaces(Some(&nested("a")))).await.unwrap(), [nested("a.x")]);
    assert!(sorted(catalog.list_namespaces(None)).await.unwrap().iter().all(|top| top.parent().is_none()));
    assert_fails(sorted(catalog.list_namespaces(Some(&nested("missing")))).await, NotFound);
    assert_eq!(sorted(catalog.list_tables(&nested("a"))).await.unwrap(), []);
    assert_eq!(sorted(catalog.list_tables(&nested("a.x"))).await.unwrap(), [deep]);
    assert_fails(catalog.drop_namespace(&nested("a")).await, Conflict);

    // A dot inside a level may be refused, but must not make it another namespace.
    assert!(!catalog.namespace_exists(&nested("\"a.x\"")).await.unwrap_or(false));
}

pub async fn names_match_exactly_and_have_no_wildcards(subject: &Subject) {
    let catalog = &subject.catalog;
    catalog.create_namespace(&subject.sibling("axb"), properties(&[])).await.unwrap();
    catalog.create_table(subject.request("axb")).await.unwrap();
    for lookalike in ["a_b", "ax", "axbc"] {
        assert!(!catalog.namespace_exists(&subject.sibling(lookalike)).await.unwrap(), "{lookalike}");
        assert!(!catalog.table_exists(&subject.name(lookalike)).await.unwrap(), "{lookalike}");
    }
}

pub async fn unusual_names_stay_text(subject: &Subject) {
    let catalog = &subject.catalog;
    let namespace = subject.sibling(" a+b%20'größe");
    let created = catalog.create_namespace(&namespace, properties(&[])).await;
    let Some(()) = subject.using(Feature::UnusualNames, created) else { return };

    let texts =
        ["Orders", "orders", "a b", "a+b", "a%20b", "a/b", "a.b", "x#1?y", "'; DROP TABLE t; --", "\"雪\"", "$1"];
    let mut names = texts.map(|text| TableName::new(namespace.clone(), text).unwrap());
    for name in &names {
        let request = CreateTableRequest::new(name.clone(), schema()).with_property("called", name.name());
        let table = append(&subject.try_create(request).await.unwrap()).await.unwrap();
        assert_eq!(table.metadata().snapshots().len(), 1);
    }
    for name in &names {
        assert_eq!(subject.load(name).await.unwrap().metadata().property("called"), Some(name.name()));
    }
    names.sort();
    assert_eq!(sorted(catalog.list_tables(&namespace)).await.unwrap(), names);
}
