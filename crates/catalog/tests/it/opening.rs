use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind::{CorruptFile, InvalidInput, NotFound, Unsupported};
use sastrugi_spec::Result;
use sastrugi_spec::table::TableMetadata;
use sastrugi_storage::Storage;
use sastrugi_testkit::{CountingStore, Verb, assert_error};

use crate::schema;

fn metadata() -> TableMetadata {
    let gzip = [("write.metadata.compression-codec", "gzip")];
    TableMetadata::builder("s3://lake/t", schema()).properties(gzip).build().unwrap()
}

async fn put(storage: &Storage, name: &str, bytes: impl Into<Vec<u8>>) {
    storage.write(&format!("memory://t/metadata/{name}"), bytes.into().into()).await.unwrap();
}

/// The name of the file that is opened in a folder of these files, all gzip whatever they are called.
async fn chosen(storage: Storage, files: &[&str], hint: Option<&str>) -> Result<String> {
    for name in files {
        put(&storage, name, metadata().to_bytes()?).await;
    }
    if let Some(hint) = hint {
        put(&storage, "version-hint.text", hint).await;
    }
    let table = Table::open("memory://t/").storage(storage).await?;
    Ok(table.metadata_location().unwrap().strip_prefix("memory://t/metadata/").unwrap().to_owned())
}

#[tokio::test]
async fn version_hint_may_be_a_number_of_any_length_or_a_file_name() {
    for (hint, file) in [
        ("3\n", "v3.metadata.json"),
        ("3", "v3.gz.metadata.json"),
        ("v3", "v3.metadata.json.gz"),
        ("3", "00003-a.metadata.json"),
        ("9999999999999999999", "v9999999999999999999.metadata.json"),
        ("00003-a", "00003-a.gz.metadata.json"),
        ("\u{feff}00003-a.metadata.json\r\n", "00003-a.metadata.json"),
        ("s3://lake/t/metadata/final.metadata.json", "final.metadata.json"),
    ] {
        let files = [file, "v1.metadata.json", "00007-uncommitted.metadata.json"];
        assert_eq!(chosen(Storage::default(), &files, Some(hint)).await.unwrap(), file, "{hint}");
    }
}

#[tokio::test]
async fn hint_that_lags_is_followed_forward_without_listing() {
    let counter = CountingStore::new();
    let files = ["v1.metadata.json", "v2.metadata.json", "v3.gz.metadata.json"];
    assert_eq!(chosen(counter.storage(), &files, Some("1")).await.unwrap(), files[2]);
    assert_eq!(counter.count(Verb::List), 0);
}

#[tokio::test]
async fn without_a_hint_the_highest_number_wins() {
    let files = [
        "v10.metadata.json",
        "v9.metadata.json",
        "backup/v11.metadata.json",
        "v12.metadata.json.crc",
        "12345678-9abc-4def-8123-456789abcdef.metadata.json",
    ];
    for hint in [None, Some("")] {
        assert_eq!(chosen(Storage::default(), &files, hint).await.unwrap(), files[0]);
    }
    assert_eq!(chosen(Storage::default(), &["only.metadata.json"], None).await.unwrap(), "only.metadata.json");
}

#[tokio::test]
async fn folder_that_leaves_doubt_is_refused() {
    let rivals = ["00001-a.metadata.json", "00002-b.metadata.json", "00002-c.metadata.json"];
    assert_error(chosen(Storage::default(), &rivals, None).await, InvalidInput, "00002-b.metadata.json or 00002-c");
    assert_error(chosen(Storage::default(), &rivals, Some("5")).await, CorruptFile, "version-hint.text");
    assert_error(chosen(Storage::default(), &[], None).await, NotFound, "no table here");
}

#[tokio::test]
async fn metadata_file_is_opened_with_one_request_and_named_in_errors() {
    let counter = CountingStore::new();
    let storage = counter.storage();
    let open = |name: &str| Table::open(format!("memory://t/metadata/{name}")).storage(storage.clone());
    put(&storage, "v1.metadata.json", metadata().to_bytes().unwrap()).await;
    counter.reset();
    assert_eq!(open("v1.metadata.json").await.unwrap().to_string(), "memory://t/metadata/v1.metadata.json");
    assert_eq!(counter.requests().len(), 1);

    put(&storage, "any name", "{\"format-version\": 2").await;
    assert_error(open("any name").await, CorruptFile, "memory://t/metadata/any name");
    assert_error(open("v2.metadata.json").await, NotFound, "v2.metadata.json");
}

#[tokio::test]
async fn relocated_table_finds_its_files_beside_its_metadata() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    let folder = scratch.path().to_str().unwrap();
    storage.write(&format!("{folder}/metadata/v1.metadata.json"), metadata().to_bytes().unwrap().into()).await.unwrap();
    storage.write(&format!("{folder}/data/f"), "rows".into()).await.unwrap();
    for location in [folder.to_owned(), format!("file:{folder}/metadata/./v1.metadata.json")] {
        let table = Table::open(&location).relocate().await.unwrap().refresh().await.unwrap();
        assert_eq!(table.storage().read("s3a://lake/t/data/f").await.unwrap(), "rows");
        assert_error(
            Table::open(location).await.unwrap().storage().read("s3://lake/t/data/f").await,
            Unsupported,
            "`s3`",
        );
    }
}

#[tokio::test]
async fn opened_table_refreshes_to_the_same_table_only_and_takes_no_commit() {
    let (storage, first) = (Storage::default(), metadata());
    put(&storage, "v1.metadata.json", first.to_bytes().unwrap()).await;
    let table = Table::open("memory://t").storage(storage.clone()).await.unwrap();
    assert_error(table.commit(Vec::new(), Vec::new()).await, Unsupported, "read-only");

    put(&storage, "v2.metadata.json", first.apply(&[]).unwrap().to_bytes().unwrap()).await;
    assert_eq!(table.refresh().await.unwrap().metadata_location(), Some("memory://t/metadata/v2.metadata.json"));
    put(&storage, "v3.metadata.json", metadata().to_bytes().unwrap()).await;
    assert_error(table.refresh().await, NotFound, "has taken its place");
}
