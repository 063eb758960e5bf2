use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use sastrugi_catalog::{Catalog, Namespace, RegisterRequest, TableName};
use sastrugi_reader::{MetadataTable, TableScanExt};
use sastrugi_rest_client::reqwest_0_13::redirect::Policy;
use sastrugi_rest_client::reqwest_0_13::{ClientBuilder, retry};
use sastrugi_spec::ErrorKind::{CommitStateUnknown, InvalidInput, Unauthorized, Unsupported};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{FieldId, IdentifierCase, SortOrder};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Answer, HttpFault, Service, StandIn, proxy};
use sastrugi_testkit::suite::{append, commit};
use sastrugi_writer::TableWriteExt;
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn defaults_yield_to_the_user_and_overrides_prevail() {
    let defaults =
        json!({ "rest-page-size": 7, "header.X-Realm": "served", "identifier-case": "upper", "prefix": null });
    let server =
        StandIn::builder().config("defaults", defaults).config("overrides", json!({ "header.X-Tier": "served" }));
    let server = server.start().await;
    let catalog = connect(&server, &[("header.X-Realm", "own"), ("header.X-Tier", "own")]).await;
    tables(&catalog).await.unwrap();
    let sent = last(&server, "GET /tables");
    assert_eq!((sent.header("x-realm"), sent.header("x-tier")), (Some("own"), Some("served")));
    assert_eq!(sent.parameter("pageSize").as_deref(), Some("7"));
    assert_eq!(catalog.identifier_case(), IdentifierCase::Upper);
}

#[tokio::test]
async fn data_is_written_with_the_ids_that_the_server_assigned() {
    let (_server, catalog) = plain().await;
    let table = filled(&catalog).await;
    assert_eq!(table.metadata().current_schema().fields()[0].id(), FieldId(1));
    assert_eq!(ids(load(&catalog, "t").await.scan().filter("region = 'north'")).await, [0, 3]);
}

#[tokio::test]
async fn create_omits_what_is_unset_and_numbers_its_partition_fields() {
    let (server, catalog) = plain().await;
    catalog.create_table(request("bare").with_sort_order(SortOrder::default())).await.unwrap();
    let body = last(&server, "POST /tables").json();
    assert_eq!(body.as_object().unwrap().keys().collect::<Vec<_>>(), ["name", "properties", "schema", "stage-create"]);
    catalog.create_table(partitioned("t")).await.unwrap();
    assert_eq!(last(&server, "POST /tables").json()["partition-spec"]["fields"][0]["field-id"], 1000);
}

#[tokio::test]
async fn sort_order_that_exists_is_chosen_and_not_added_again() {
    let server = StandIn::builder().like(Service::Polaris).start().await;
    let mut table = create(&connect(&server, &[]).await, request("t")).await;
    for (id, text) in [(1, "id"), (2, "region"), (3, "id")] {
        let sort_order = SortOrder::parse(text, table.metadata().current_schema()).unwrap().with_id(id);
        let choose = TableUpdate::SetDefaultSortOrder { sort_order_id: TableUpdate::LAST_ADDED.into() };
        table = commit(&table, vec![TableUpdate::AddSortOrder { sort_order }, choose]).await.unwrap();
    }
    assert_eq!(table.metadata().default_sort_order().id(), 1.into());
}

#[tokio::test]
async fn names_are_encoded_exactly_once_in_paths_and_in_parent() {
    let (server, catalog) = plain().await;
    let namespace = Namespace::new(["a b+c", "100%.雪"]).unwrap();
    assert!(catalog.load_table(&TableName::new(namespace.clone(), "x/y.z").unwrap()).await.is_err());
    assert_eq!(last(&server, "GET").path, "/v1/namespaces/a%20b%2Bc%1F100%25.%E9%9B%AA/tables/x%2Fy.z");
    catalog.list_namespaces(Some(&namespace)).next().await;
    assert_eq!(last(&server, "GET").query, "parent=a%20b%2Bc%1F100%25.%E9%9B%AA&pageToken=");
}

#[tokio::test]
async fn advertised_separator_joins_levels_and_may_not_be_inside_one() {
    let server = StandIn::builder().config("overrides", json!({ "namespace-separator": "%2E" })).start().await;
    let (catalog, nested) = (connect(&server, &[]).await, "db.inner".parse().unwrap());
    catalog.create_namespace(&nested, BTreeMap::new()).await.unwrap();
    catalog.namespace_properties(&nested).await.unwrap();
    assert_eq!(last(&server, "GET").path, "/v1/namespaces/db%2Einner");
    assert_error(catalog.drop_namespace(&Namespace::new(["db.inner"]).unwrap()).await, InvalidInput, "between levels");
}

#[tokio::test]
async fn name_made_of_dots_never_addresses_its_namespace() {
    let (server, catalog) = plain().await;
    assert_error(catalog.drop_table(&name("..")).await, InvalidInput, "cannot be part of a URL");
    assert_error(catalog.create_table(request(".")).await, InvalidInput, "cannot be part of a URL");
    assert_eq!(server.received("*").len(), 1);
}

#[tokio::test]
async fn prefix_keeps_its_slashes_and_escapes() {
    for (service, prefix) in [
        (Service::Glue, "/v1/catalogs/111122223333:s3tablescatalog/lake/"),
        (Service::S3Tables, "/v1/arn%3Aaws%3As3tables%3Aeu-north-1%3A111122223333%3Abucket%2Flake/"),
        (Service::Nessie, "/v1/main%7Clake/"),
    ] {
        let server = StandIn::builder().like(service).start().await;
        assert_eq!(tables(&*connect(&server, &[]).await).await.unwrap(), []);
        assert_eq!(last(&server, "GET").path, format!("/iceberg{prefix}namespaces/db/tables"));
    }
}

#[tokio::test]
async fn list_fetches_each_page_when_it_is_reached() {
    let (server, catalog) = plain().await;
    for table in ["a", "b", "c", "d", "e", "f", "g"] {
        catalog.create_table(request(table)).await.unwrap();
    }
    assert_eq!(catalog.list_tables(&db()).take(3).count().await, 3);
    assert_eq!(server.received("GET /tables").len(), 1);
    assert_eq!(tables(&catalog).await.unwrap().len(), 7);
    assert_eq!(server.received("GET /tables").len(), 4);
}

#[tokio::test]
async fn server_that_ignores_parent_lists_no_strangers() {
    let (server, catalog) = plain().await;
    server.inject(
        "GET /namespaces",
        [answer(200, r#"{"namespaces": [["db"], ["other"], ["db", "a", "x"], ["db", "a"]]}"#)],
    );
    let listed: Vec<_> = catalog.list_namespaces(Some(&db())).try_collect().await.unwrap();
    assert_eq!(listed, ["db.a".parse().unwrap()]);
}

#[tokio::test]
async fn flat_catalog_that_refuses_parent_has_no_children_but_other_refusals_are_errors() {
    for service in [Service::Glue, Service::S3Tables] {
        let server = StandIn::builder().like(service).start().await;
        let catalog = connect(&server, &[]).await;
        let children = || catalog.list_namespaces(Some(&db())).try_collect::<Vec<_>>();
        assert_eq!(children().await.unwrap(), []);
        server.inject("GET /namespaces", [answer(400, "try later")]);
        assert_error(children().await, InvalidInput, "try later");
    }
}

#[tokio::test]
async fn unchanged_table_is_confirmed_by_its_etag_and_a_changed_one_is_not() {
    let (server, catalog) = plain().await;
    catalog.create_table(request("t")).await.unwrap();
    let (first, second) = (load(&catalog, "t").await, load(&catalog, "t").await);
    assert!(std::sync::Arc::ptr_eq(first.metadata(), second.metadata()));

    let rival = append(&server.warehouse().load("t").await).await.unwrap();
    assert_eq!(load(&catalog, "t").await.metadata(), rival.metadata());
    assert!(last(&server, "GET").header("if-none-match").is_some());
    skip_seconds(301).await;
    drop(load(&catalog, "t").await);
    assert_eq!(last(&server, "GET").header("if-none-match"), None);
}

#[tokio::test]
async fn table_loaded_without_history_fetches_it_to_travel_in_time() {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[("snapshot-loading-mode", "refs")]).await;
    let first = filled(&catalog).await;
    drop(first.append(rows(6..8)).await.unwrap());

    let (table, old) = (load(&catalog, "t").await, first.metadata().current_snapshot().unwrap());
    assert_eq!((table.metadata().snapshots().len(), table.has_history()), (1, false));
    assert_eq!(table.scan().count().await.unwrap(), 8);
    assert_eq!(table.scan().snapshot(old.id()).count().await.unwrap(), 6);
    assert_eq!(table.scan().as_of_ms(old.timestamp_ms()).count().await.unwrap(), 6);
    assert_eq!(table.refresh().await.unwrap().metadata().snapshots().len(), 2);
}

#[tokio::test]
async fn fetching_the_history_does_not_move_a_tables_head() {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[("snapshot-loading-mode", "refs")]).await;
    let first = filled(&catalog).await;
    let second = first.append(rows(6..8)).await.unwrap();
    let table = load(&catalog, "t").await;
    drop(second.append(rows(8..12)).await.unwrap());

    let changes = table.changes().after(first.metadata().current_snapshot().unwrap().id()).collect().await.unwrap();
    assert_eq!(changes.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
    for kind in [MetadataTable::Partitions, MetadataTable::Manifests] {
        let found = table.inspect(kind).reference("main").collect().await.unwrap();
        assert_eq!(found, second.inspect(kind).collect().await.unwrap(), "{kind}");
    }
}

#[tokio::test]
async fn glue_needs_a_location_and_refuses_staging_purge_and_views() {
    let server = StandIn::builder().like(Service::Glue).start().await;
    let unplaced = connect(&server, &[("table-base-location", "")]).await;
    assert_error(unplaced.create_table(request("t")).await, InvalidInput, "a location in s3:// is required");

    let catalog = connect(&server, &[]).await;
    let table = catalog.create_table(request("t")).await.unwrap();
    assert!(table.metadata().location().starts_with("s3://lake/glue/db/t-"), "{table:?}");
    assert_error(catalog.stage_table(request("u")).await, InvalidInput, "cannot be staged");
    assert_error(catalog.purge_table(&name("t")).await, InvalidInput, "purge is not supported");
    assert_error(catalog.load_view(&name("v")).await, Unsupported, "406");
}

#[tokio::test]
async fn refused_default_location_is_left_out_but_a_chosen_one_is_not() {
    let server = StandIn::builder().like(Service::S3Tables).start().await;
    let catalog = connect(&server, &[("table-base-location", "s3://lake/mine")]).await;
    let table = filled(&catalog).await;
    let located: Vec<_> = server.received("POST /tables").iter().map(|it| it.json()["location"].is_string()).collect();
    assert_eq!(located, [true, false]);
    assert!(table.metadata().location().contains(server.warehouse().path().to_str().unwrap()));
    assert_eq!(ids(table.scan()).await.len(), 6);
    assert_error(catalog.create_table(request("u").with_location("s3://lake/u")).await, InvalidInput, "not allowed");
}

#[tokio::test]
async fn drop_purges_only_when_the_user_says_so() {
    let server = StandIn::builder().like(Service::Polaris);
    let server = server.config("overrides", json!({ "prefix": "lake", "purge-on-drop": "true" })).start().await;
    let catalog = connect(&server, &[]).await;
    catalog.create_table(request("t")).await.unwrap();
    assert_error(catalog.purge_table(&name("t")).await, Unauthorized, "purge is not enabled");
    catalog.drop_table(&name("t")).await.unwrap();
}

#[tokio::test]
async fn endpoint_list_may_be_wrong_both_ways() {
    let server = StandIn::builder().like(Service::Unity).start().await;
    let catalog = connect(&server, &[]).await;
    let table = catalog.create_table(request("t")).await.unwrap();
    assert!(catalog.table_exists(&name("t")).await.unwrap(), "HEAD is listed and missing");
    catalog.rename_table(&name("t"), &name("u")).await.unwrap();
    let register = RegisterRequest::new(name("v"), table.metadata_location().unwrap());
    assert_error(catalog.register_table(register).await, Unsupported, "404");
}

#[tokio::test]
async fn disabled_operation_is_refused_without_a_request() {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[("rest.disabled-operations", "stageTable, loadView")]).await;
    assert_error(catalog.stage_table(request("t")).await, Unsupported, "stageTable");
    assert_error(catalog.load_view(&name("v")).await, Unsupported, "loadView");
    assert_eq!(server.received("*").len(), 1);
}

#[tokio::test]
async fn unregistered_table_can_be_registered_elsewhere() {
    let ((_here, ours), (_there, theirs)) = (plain().await, plain().await);
    drop(filled(&ours).await);
    let location = ours.unregister_table(&name("t")).await.unwrap();
    theirs.register_table(RegisterRequest::new(name("t"), location)).await.unwrap();
    assert!(!ours.table_exists(&name("t")).await.unwrap());
    assert_eq!(load(&theirs, "t").await.scan().count().await.unwrap(), 6);
}

#[tokio::test]
async fn table_stays_with_the_catalog_that_it_came_from() {
    let ((_one, first), (_other, second)) = (plain().await, plain().await);
    let (a, b) = (create(&first, request("t")).await, create(&second, request("t")).await);
    drop((a.append(rows(0..2)).await.unwrap(), b.append(rows(5..6)).await.unwrap()));
    assert_eq!(ids(a.refresh().await.unwrap().scan()).await, [0, 1]);
    assert_eq!(ids(b.refresh().await.unwrap().scan()).await, [5]);
}

#[tokio::test]
async fn own_client_and_proxy_are_used() {
    let server = StandIn::builder().start().await;
    let between = proxy(server.origin()).await;
    let own = ClientBuilder::new().default_headers([("x-own".parse().unwrap(), 1.into())].into_iter().collect());
    let catalog = client(&server).reqwest_0_13(own).property("rest.client.proxy", between.origin());
    assert!(catalog.connect().await.unwrap().namespace_exists(&db()).await.unwrap());
    assert_eq!(between.received("*").len(), 2);
    assert_eq!(last(&server, "HEAD").header("x-own"), Some("1"));
}

#[tokio::test]
async fn built_client_is_used_unless_it_follows_redirects_or_a_setting_would_be_ignored() {
    let server = StandIn::builder().start().await;
    let own = || {
        ClientBuilder::new().no_proxy().default_headers([("x-own".parse().unwrap(), 1.into())].into_iter().collect())
    };
    let with = |own: ClientBuilder, proxy: &str| {
        client(&server).property("rest.client.proxy", proxy).reqwest_0_13(own.build().unwrap()).connect()
    };
    for eager in [own(), own().redirect(Policy::limited(1)), own().redirect(Policy::custom(|it| it.follow()))] {
        assert_error(with(eager, "").await, InvalidInput, "Policy::none()");
    }
    assert_error(with(own().redirect(Policy::none()), "none").await, InvalidInput, "rest.client.proxy");
    assert!(server.received("*").is_empty());
    with(own().redirect(Policy::none()), "").await.unwrap();
    assert_eq!(last(&server, "GET /config").header("x-own"), Some("1"));
}

#[tokio::test]
async fn retry_policy_of_the_users_builder_sends_no_commit_twice() {
    let server = StandIn::builder().start().await;
    let eager = retry::for_host("127.0.0.1").no_budget().classify_fn(|attempt| match attempt.status() {
        Some(status) if status.is_server_error() => attempt.retryable(),
        _ => attempt.success(),
    });
    let catalog = client(&server).reqwest_0_13(ClientBuilder::new().retry(eager)).connect().await.unwrap();
    let table = create(&Arc::new(catalog), request("t")).await;
    server.inject("POST /tables/t", [HttpFault::ReplaceReply(Answer::new(502, ""))]);
    assert_error(append(&table).await, CommitStateUnknown, "502");
    assert_eq!(server.received("POST /tables/t").len(), 1);
}

#[tokio::test]
async fn redirect_within_the_origin_is_followed_but_not_for_ever() {
    let (server, catalog) = plain().await;
    let moved = HttpFault::Answer(Answer::new(307, "").with_header("location", "/v1/namespaces/db/tables"));
    server.inject("POST /tables", [moved.clone()]);
    catalog.create_table(request("t")).await.unwrap();
    server.inject("GET /tables", vec![moved; 6]);
    assert_error(tables(&catalog).await, InvalidInput, "more than 5 redirects");
}
