use std::sync::Arc;

use sastrugi_spec::ErrorKind::{NotFound, Unsupported};
use sastrugi_storage::Storage;
use sastrugi_storage::object_store_0_14::memory::InMemory;
use sastrugi_testkit::{CountingStore, assert_error};

use crate::{folders, listed};

const AWKWARD: [&str; 5] = ["ts=2024-01-01T10%3A00/a+b", "a%2Fb", "x#1/why?", "a b/größe 雪", "[*]{~}"];

#[tokio::test]
async fn location_is_a_literal_string() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for folder in folders(&scratch) {
        let mut locations = AWKWARD.map(|name| format!("{folder}/{name}"));
        for (location, name) in locations.iter().zip(AWKWARD) {
            storage.write(location, name.into()).await.unwrap();
            assert_eq!(storage.read(location).await.unwrap(), name);
        }
        locations.sort();
        assert_eq!(listed(&storage, &folder).await, locations);
        assert_error(storage.read(&format!("{folder}/a/b")).await, NotFound, "a/b");
    }
    for name in AWKWARD {
        assert_eq!(std::fs::read_to_string(scratch.path().join(name)).unwrap(), name);
    }
}

#[tokio::test]
async fn local_path_has_many_spellings() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    let [folder, _] = folders(&scratch);
    storage.write(&format!("file:{folder}//t/./x/../f"), "here".into()).await.unwrap();
    for prefix in ["", "file:", "file://", "FILE://", "file://localhost"] {
        assert_eq!(storage.read(&format!("{prefix}{folder}/t/f")).await.unwrap(), "here", "{prefix}");
        assert_eq!(listed(&storage, &format!("{prefix}{folder}")).await, [format!("{prefix}{folder}/t/f")]);
    }
    for relative in ["Cargo.toml", "./src/../Cargo.toml", "file://Cargo.toml"] {
        assert_eq!(storage.read(relative).await.unwrap(), std::fs::read("Cargo.toml").unwrap());
    }
}

#[tokio::test]
async fn store_is_chosen_for_each_location_by_longest_prefix() {
    let stores = [(); 3].map(|()| CountingStore::new());
    let mounts = ["s3://lake/private", "s3://lake", "gs://"].into_iter().zip(&stores);
    let storage = mounts.fold(Storage::default(), |storage, (prefix, counter)| {
        storage.with_object_store_0_14(prefix, counter.wrap(Arc::new(InMemory::new())))
    });
    for location in ["s3a://lake/private/a%2F#?+", "s3://lake/private2/f", "S3N://lake/f", "gcs://any/f"] {
        storage.write(location, "x".into()).await.unwrap();
    }
    let keys =
        stores.each_ref().map(|store| store.requests().into_iter().map(|request| request.key).collect::<Vec<_>>());
    assert_eq!(keys, [&["private/a%2F#?+"][..], &["private2/f", "f"], &["any/f"]]);
    assert_eq!(listed(&storage, "s3a://lake").await, ["s3a://lake/f", "s3a://lake/private2/f"]);
    assert_error(storage.read("s3://lake2/f").await, Unsupported, "`s3://lake2`");
}

#[tokio::test]
async fn unsupported_scheme_is_refused_by_name() {
    let storage = Storage::default();
    assert_error(storage.read("hdfs://namenode/t/f").await, Unsupported, "`hdfs`");
    assert_error(storage.write("wasbs://c@account/f", "x".into()).await, Unsupported, "`wasbs`");
    assert_error(storage.upload("oss://b/f").await, Unsupported, "oss://b/f");
    assert_error(futures::TryStreamExt::try_next(&mut storage.list("oss://b")).await, Unsupported, "`oss`");
}

#[tokio::test]
async fn key_that_a_store_would_alter_is_refused() {
    let storage = Storage::default().with_object_store_0_14("s3://b", Arc::new(InMemory::new()));
    storage.write("s3://b/t/f", "x".into()).await.unwrap();
    for location in ["s3://b/t//f", "s3://b//t/f", "s3://b/t/./f", "s3://b/x/../t/f"] {
        assert_error(storage.read(location).await, Unsupported, location);
    }
}

#[tokio::test]
async fn recorded_folder_stands_for_the_actual_one_however_it_is_spelled() {
    let storage = Storage::default();
    storage.write("memory://copy/data/a%3Ab", "moved".into()).await.unwrap();
    for (recorded, file) in [
        ("file:///db/t", "file:/db/t/data/a%3Ab"),
        ("/db/t/", "file:///db/t//data/a%3Ab"),
        ("./db/t", "db/t/data/a%3Ab"),
        ("db/t", "./db/t/data/a%3Ab"),
        ("file://db/t", "db/t/data/a%3Ab"),
        ("s3://bucket/t", "s3a://bucket/t/data/a%3Ab"),
        ("hdfs://namenode:8020/db/t", "/db/t/data/a%3Ab"),
        ("/db/t", "hdfs://namenode:8020/db/t/data/a%3Ab"),
    ] {
        assert_eq!(storage.relocated(recorded, "memory://copy/").read(file).await.unwrap(), "moved", "{file}");
    }
    let relocated = storage.relocated("s3://bucket/t", "memory://copy");
    assert_eq!(listed(&relocated, "s3://bucket/t").await, ["s3://bucket/t/data/a%3Ab"]);
    for outside in ["s3://bucket/t2/data/a%3Ab", "s3://other/t/data/a%3Ab"] {
        assert_error(relocated.read(outside).await, Unsupported, outside);
    }
    assert_error(relocated.read("s3://bucket/t/gone").await, NotFound, "s3://bucket/t/gone");
    assert_error(storage.read("s3://bucket/t/data/a%3Ab").await, Unsupported, "`s3`");
}
