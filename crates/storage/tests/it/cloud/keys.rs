//! Which object a location stands for, on every cloud.

use std::collections::HashSet;

use sastrugi_spec::ErrorKind;

use super::{FOLDERS, PART, Server, patterned, storage, vended};
use crate::listed;

const AWKWARD: [&str; 7] = ["a b", "a+b", "ts=10%3A00", "a%2Fb", "what?x=1&y#2", "Zürich/雪", "back\\slash"];

#[tokio::test]
async fn key_is_literal_and_neither_decoded_nor_encoded_twice() {
    let server = Server::start().await;
    let storage = storage(&server);
    for (folder, key) in FOLDERS.iter().flat_map(|folder| AWKWARD.map(|key| (folder, key))) {
        let location = format!("{folder}/{key}/f");
        storage.write(&location, "drift".into()).await.unwrap();
        assert_eq!(server.objects().into_keys().collect::<Vec<_>>(), [format!("lake/{key}/f")]);
        assert_eq!(storage.read_range(&location, 1..4).await.unwrap(), "rif");
        assert_eq!(storage.size(&location).await.unwrap(), 5);
        if !folder.starts_with("abfss") {
            assert_eq!(listed(&storage, &format!("{folder}/{key}")).await, [location.as_str()]);
        }
        storage.delete(&location).await.unwrap();
        assert!(server.objects().is_empty(), "{location}");
        storage.delete(&location).await.unwrap();
        assert_eq!(storage.read(&location).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn store_is_chosen_for_each_file_under_every_spelling() {
    let server = Server::start().await;
    server.put("one/f", "1");
    server.put("two/f", "2");
    let storage = storage(&server).with_properties([("adls.account-name", "acct")]);
    let spellings = [
        ("s3://{}/f", "own-key"),
        ("S3A://{}/f", "own-key"),
        ("s3n:/{}/f", "own-key"),
        ("s3compat://{}/f", "own-key"),
        ("gs://{}/f", "own-token"),
        ("gcs://{}/f", "own-token"),
        ("abfs://{}@acct.dfs.core.windows.net/f", "own-sas"),
        ("abfss://{}@ACCT.dfs.core.windows.net/f", "own-sas"),
        ("wasb://{}@acct.blob.core.windows.net/f", "own-sas"),
        ("wasbs://{}@acct.blob.core.windows.net/f", "own-sas"),
        ("azure://acct.blob.core.windows.net/{}/f", "own-sas"),
        ("az://{}/f", "own-sas"),
    ];
    for (spelling, credential) in spellings {
        for (bucket, contents) in [("one", "1"), ("two", "2")] {
            assert_eq!(storage.read(&spelling.replace("{}", bucket)).await.unwrap(), contents, "{spelling}");
            assert_eq!(server.take_credentials(), [credential]);
        }
    }
}

#[tokio::test]
async fn name_that_is_no_bucket_is_refused_before_any_request() {
    let server = Server::start().await;
    let too_long = format!("s3://lake/{}", "k".repeat(70_000));
    let names = ["s3://localhost#/f", "s3://a@localhost/f", "gs://localhost:1/f", "s3://../f", "s3://a?b/f", "s3://"];
    let hosts = ["abfss://c@127.0.0.1/f", "abfss://c@acct.dfs.localhost:1/f", "abfss://c@acct.dfs.localhost#/f"];
    for location in names.into_iter().chain(hosts).chain([too_long.as_str()]) {
        let error = storage(&server).read(location).await.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::InvalidInput, Some(location)));
    }
    assert!(server.take_seen().is_empty());
}

#[tokio::test]
async fn all_parts_but_the_last_are_equal() {
    let server = Server::start().await;
    let whole = patterned(2 * PART + 1234);
    for folder in FOLDERS {
        let mut upload = storage(&server).upload(&format!("{folder}/big")).await.unwrap();
        for piece in [0..5, 5..PART + 70, PART + 70..whole.len()] {
            upload.write(whole.slice(piece)).await.unwrap();
        }
        upload.finish().await.unwrap();
        let mut parts: Vec<_> = server.take_seen().iter().filter(|seen| seen.is_part()).map(|it| it.length).collect();
        parts.sort();
        assert_eq!(parts, [1234, PART, PART]);
        assert!(server.objects()["lake/big"] == whole);
        server.put("lake/big", "");
    }
}

#[tokio::test]
async fn nearby_ranges_share_a_request_and_none_asks_for_the_size() {
    let server = Server::start().await;
    let whole = patterned(4 << 20);
    server.put("lake/f", whole.clone());
    for folder in FOLDERS {
        let location = format!("{folder}/f");
        let read = storage(&server).read_ranges(&location, &[9000..9100, 0..10, 4_000_000..4_000_010]).await.unwrap();
        assert_eq!(read, [whole.slice(9000..9100), whole.slice(0..10), whole.slice(4_000_000..4_000_010)]);
        assert_eq!(server.take_seen().iter().map(|seen| seen.method.as_str()).collect::<Vec<_>>(), ["GET", "GET"]);
        let past_the_end = storage(&server).read_range(&location, 5 << 20..6 << 20).await.unwrap_err();
        assert_eq!(past_the_end.kind(), ErrorKind::CorruptFile);
        server.take_seen();
    }
}

#[tokio::test]
async fn connections_do_not_grow_with_the_number_of_tables() {
    let server = Server::start().await;
    let shared = storage(&server);
    for table in 0..40 {
        let storage = shared.clone().with_vended_credentials([vended("s3", &format!("key{table}"))]);
        storage.write(&format!("s3://bucket{table}/f"), "x".into()).await.unwrap();
    }
    let seen = server.take_seen();
    assert_eq!(seen.iter().map(|seen| seen.credential()).collect::<HashSet<_>>().len(), 40);
    // A request can start just before the last one's connection is back in the pool.
    assert!(seen.iter().map(|seen| seen.client_port).collect::<HashSet<_>>().len() <= 3);
}
