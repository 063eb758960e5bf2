//! Views.

use sastrugi::ErrorKind;
use sastrugi::spec::{Field, Schema, Type};

fn columns(name: &str) -> Schema {
    Schema::new([Field::optional(1, name, Type::Long)]).unwrap()
}

#[tokio::test]
async fn view_is_created_replaced_listed_renamed_and_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let lake = sastrugi::connect(folder.path()).await.unwrap();
    let first = lake.create_view("shop.v", columns("a")).sql("spark", "SELECT 1 a").property("comment", "c");
    let first = first.or_replace().await.unwrap();
    lake.replace_view("shop.v", columns("b")).sql("SPARK", "SELECT 2 b").default_namespace("x.y").await.unwrap();
    lake.rename_view("shop.v", "shop.w").await.unwrap();
    assert_eq!(lake.list_views("shop").await.unwrap(), ["shop.w".parse().unwrap()]);
    assert_eq!(lake.list_tables("shop").await.unwrap(), []);

    let view = lake.load_view("shop.w").await.unwrap();
    let view = view.metadata();
    assert_eq!((view.uuid(), view.versions().len()), (first.metadata().uuid(), 2));
    assert_eq!(view.current_version().sql("spark"), Some("SELECT 2 b"));
    assert_eq!(view.current_version().default_namespace(), ["x", "y"]);
    assert_eq!((view.current_schema().fields()[0].name(), &*view.properties()["comment"]), ("b", "c"));
    lake.drop_view("shop.w").await.unwrap();
    assert!(!lake.view_exists("shop.w").await.unwrap());
}

#[tokio::test]
async fn bad_definition_is_refused_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let lake = sastrugi::connect(folder.path()).await.unwrap();
    drop(lake.create_table("shop.t", columns("a")).await.unwrap());
    lake.create_view("shop.v", columns("a")).sql("trino", "SELECT 1").await.unwrap();
    let spark = |name: &str| lake.create_view(name, columns("a")).sql("spark", "SELECT 1");
    let cases = [
        (spark("shop.v"), ErrorKind::AlreadyExists),
        (spark("shop.t").or_replace(), ErrorKind::AlreadyExists),
        (spark("shop.v").or_replace(), ErrorKind::InvalidInput),
        (spark("other.v").sql("Spark", "SELECT 2"), ErrorKind::InvalidInput),
        (lake.create_view("other.v", columns("a")), ErrorKind::InvalidInput),
        (lake.replace_view("other.v", columns("a")).sql("spark", "SELECT 1"), ErrorKind::NotFound),
    ];
    for (definition, kind) in cases {
        assert_eq!(definition.await.unwrap_err().kind(), kind);
    }
    assert_eq!(lake.list_namespaces().await.unwrap().len(), 1);
    let view = spark("shop.v").or_replace().property("replace.drop-dialect.allowed", "true").await.unwrap();
    assert_eq!(view.metadata().versions().len(), 2);
}

#[cfg(feature = "rest-client")]
#[tokio::test]
async fn replacement_adds_only_what_the_view_lacks_and_numbers_its_version() {
    let server = sastrugi_testkit::rest::StandIn::builder().start().await;
    let lake = sastrugi::connect(server.uri()).properties(server.properties()).await.unwrap();
    for (column, query, version) in [("a", "first", 1), ("a", "second", 2), ("b", "second", 3), ("a", "first", 1)] {
        let view = lake.create_view("shop.v", columns(column)).sql("spark", query).or_replace().await.unwrap();
        assert_eq!(view.metadata().current_version().id().0, version);
    }
    let sent: Vec<_> = server.received("POST /views/v").iter().map(|it| it.json()["updates"].clone()).collect();
    assert_eq!(sent.iter().map(|updates| updates.as_array().unwrap().len()).collect::<Vec<_>>(), [2, 3, 1]);
    for (version, id, schema) in [(&sent[0][0]["view-version"], 2, 0), (&sent[1][1]["view-version"], 3, -1)] {
        assert!(version["version-id"] == id && version["schema-id"] == schema, "{version}");
    }
    assert_eq!(sent[2][0]["view-version-id"], 1);
}
