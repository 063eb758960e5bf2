//! URIs and properties.

use sastrugi::spec::{Field, Schema, Type};
use sastrugi::{ErrorKind, connect};

fn schema() -> Schema {
    Schema::new([Field::required(1, "id", Type::Long)]).unwrap()
}

#[tokio::test]
async fn path_and_file_url_reach_the_same_catalog() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my lake");
    let _ = connect(&path).await.unwrap().create_table("a.t", schema()).await.unwrap();
    for prefix in ["", "file:", "file://", "file://localhost"] {
        let lake = connect(format!("{prefix}{}", path.display())).existing().await.unwrap();
        assert!(lake.table_exists("a.t").await.unwrap());
    }
}

#[tokio::test]
async fn other_scheme_is_refused_by_name_without_its_secret() {
    let connection = connect("gopher://user:hunter2@localhost/db").property("token", "hunter2");
    assert!(!format!("{connection:?}").contains("hunter2"));
    let error = connection.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("gopher://") && !error.to_string().contains("hunter2"), "{error}");
}

#[tokio::test]
async fn url_that_lacks_a_slash_is_not_taken_for_a_folder() {
    for uri in ["https:/localhost/api", "postgres:/etl:hunter2@localhost/lake"] {
        let error = connect(uri).existing().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("needs ://") && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn existing_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let error = connect(folder.path().join("lake")).existing().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn warehouse_and_name_are_applied() {
    let folder = tempfile::tempdir().unwrap();
    let tables = folder.path().join("tables");
    let lake = connect(folder.path()).warehouse(tables.to_str().unwrap()).property("name", "other").await.unwrap();
    let _ = lake.create_table("a.t", schema()).await.unwrap();
    assert!(tables.join("a/t/metadata").is_dir());
    assert!(!connect(folder.path()).await.unwrap().table_exists("a.t").await.unwrap());
}

#[tokio::test]
async fn http_url_reaches_a_rest_catalog_with_its_properties() {
    let server = sastrugi_testkit::rest::StandIn::builder().client("etl", "hunter2").start().await;
    assert_eq!(connect(server.uri()).await.unwrap_err().kind(), ErrorKind::Unauthorized);
    let lake = connect(server.uri()).property("credential", "etl:hunter2").await.unwrap();
    let _ = lake.create_table("a.t", schema()).await.unwrap();
    assert_eq!(lake.list_tables("a").await.unwrap(), ["a.t".parse().unwrap()]);
}
