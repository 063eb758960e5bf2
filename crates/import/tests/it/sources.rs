//! Files, pipes, compression and streaming.

use std::io::Write;

use futures::{StreamExt, TryStreamExt};
use sastrugi_import::{Import, InputFormat};
use sastrugi_spec::ErrorKind;

use crate::fixture::*;

#[tokio::test]
async fn missing_file_is_found_before_any_row_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing.csv");
    let error = csv("id\n1\n").file(&missing).read(&schema("id: int")).next().await.unwrap().unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::NotFound, missing.to_str()));
    assert_mentions(refusal(&Import::new().file(folder.path()), "id: int").await, &["folder"]);
}

#[tokio::test]
async fn compressed_text_is_read_whole_or_not_at_all() {
    let text = format!("id\n{}", (0..500).map(|id| format!("{id}\n")).collect::<String>());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text.as_bytes()).unwrap();
    for (name, bytes) in
        [("a.csv.gz", gzip.finish().unwrap()), ("a.zst", zstd::encode_all(text.as_bytes(), 0).unwrap())]
    {
        assert_eq!(rows(&file(name, &bytes), "id: int").await.len(), 500);
        assert_mentions(refusal(&file(name, &bytes[..bytes.len() - 5]), "id: int").await, &[name, "cut short"]);
    }
}

#[tokio::test]
async fn other_formats_are_refused_by_name() {
    assert_mentions(refusal(&file("a.xlsx", b"PK\x03\x04rest"), "id: int").await, &["a.xlsx", "save the sheet as CSV"]);
    assert_mentions(refusal(&csv(b"\xff\xfe\0\0i\0\0\0"), "id: int").await, &["UTF-32"]);
    assert_eq!(rows(&csv("{\"id\":1}").input_format(InputFormat::JsonLines), "id: int").await, ["1"]);
}

#[tokio::test]
async fn reading_stays_a_few_batches_ahead_of_its_consumer() {
    let import = csv(format!("id\n{}", "1\n".repeat(1_000_000)));
    let mut batches = import.read(&schema("id: int"));
    let first = batches.try_next().await.unwrap().unwrap();
    let report = import.report();
    assert!(report.rows_read() <= 4 * first.num_rows() as u64);
    assert!((1..report.bytes_total() / 4).contains(&report.bytes_read()));
}

#[tokio::test]
async fn wide_rows_make_short_batches() {
    let import = csv(format!("id,text\n{}", format!("1,{}\n", "x".repeat(1 << 20)).repeat(20)));
    let batches: Vec<_> = import.read(&schema("id: int; text: string")).try_collect().await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).collect::<Vec<_>>(), [16, 4]);
}
