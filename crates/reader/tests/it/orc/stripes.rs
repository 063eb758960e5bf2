//! Which stripes and streams are read, and files that are not what they claim.

use std::num::NonZeroU64;
use std::sync::Arc;

use arrow_array::{BinaryArray, Int64Array, RecordBatch, StringArray};
use futures::TryStreamExt;
use orc_rust::compression::CompressionType;
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{
    BucketStatistics, ColumnStatistics, DateStatistics, DecimalStatistics, DoubleStatistics, Encryption, Footer,
    IntegerStatistics, PostScript, StringStatistics, TimestampStatistics,
};
use sastrugi_reader::TaskReader;
use sastrugi_spec::expr::col;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::{FieldId, FileFormat};

use super::files::{Column, assembled, column, failure, patched, table, with_ids, written};
use crate::fixture::{Fixture, first_column, ids, numbered, on_disk, raw_batch, read, rows, rows_of, schema};

/// Three stripes of ten rows: `padding` bytes, then the row's number.
fn numbers(padding: usize, compression: Option<CompressionType>) -> Vec<u8> {
    let batch = raw_batch(vec![
        (0, "padding", Arc::new(BinaryArray::from_iter_values(vec![vec![7; padding]; 30]))),
        (0, "id", Arc::new(Int64Array::from_iter_values(0..30))),
    ]);
    let bytes = written(&[0, 10, 20].map(|start| batch.slice(start, 10)), compression);
    if compression.is_some() { bytes } else { with_ids(&bytes, &[2, 1]) }
}

#[tokio::test]
async fn only_the_streams_of_wanted_columns_are_fetched() {
    let (fixture, file) = table(schema("id long, padding binary"), numbers(100_000, None), 30).await;
    let (found, metrics) = read(fixture.scan().select(["id"])).await;
    assert_eq!((found, metrics.row_groups_read()), (numbered(0..30), 3));
    assert!(metrics.bytes_read() < file.file_size() / 20, "{metrics:?}");
    assert_eq!(rows(fixture.scan().select(["_pos"]).batch_size(4)).await, numbered(0..30));
}

#[tokio::test]
async fn a_stripe_belongs_to_one_split_and_keeps_its_positions() {
    let (fixture, _) = table(schema("id long"), numbers(3, None), 30).await;
    let task =
        fixture.scan().select(["_pos"]).filter("id >= 0").plan().await.unwrap().try_next().await.unwrap().unwrap();
    let reader = TaskReader::new(fixture.table.storage().clone());
    for size in [1, 50, 150] {
        let mut batches: Vec<RecordBatch> = Vec::new();
        for split in task.split(NonZeroU64::new(size).unwrap()) {
            batches.extend(reader.read(split).try_collect::<Vec<_>>().await.unwrap());
        }
        assert_eq!(rows_of(&batches, task.projection()), numbered(0..30));
    }
}

#[tokio::test]
async fn a_wrong_recorded_size_does_not_matter() {
    for (padding, recorded) in [(0, 5), (0, 1 << 30), (50_000, 5), (50_000, 700_000), (50_000, 1 << 30)] {
        let mut fixture = Fixture::new(schema("id long")).await;
        fixture.add(fixture.file(FileFormat::Orc, numbers(padding, None), 30).await.file_size(recorded)).await;
        assert_eq!(rows(fixture.scan()).await, numbered(0..30));
    }
}

#[tokio::test]
async fn delete_files_may_be_orc() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let data = fixture.add(fixture.file(FileFormat::Orc, numbers(0, None), 30).await).await;
    let positions = raw_batch(vec![
        (0, "file_path", Arc::new(StringArray::from(vec![data.path(); 25]))),
        (0, "pos", Arc::new(Int64Array::from_iter_values(0..25))),
    ]);
    let positions = with_ids(&written(&[positions], None), &[FieldId::DELETE_FILE_PATH.0, FieldId::DELETE_POS.0]);
    fixture.add(fixture.file(FileFormat::Orc, positions, 25).await.content(FileContent::PositionDeletes)).await;
    let keys = assembled("UTC", vec![(2, vec![column(1, "id", Kind::Long).longs(&[28, 26])])]);
    let keys = fixture.file(FileFormat::Orc, keys, 2).await;
    fixture.add(keys.content(FileContent::EqualityDeletes).equality_ids([FieldId(1)])).await;

    let (found, metrics) = read(fixture.scan()).await;
    assert_eq!((found, metrics.row_groups_skipped()), (numbered([25, 27, 29]), 2));
}

#[tokio::test]
async fn a_delete_file_whose_stripes_have_lost_rows_is_refused() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered(0..30)).await;
    let keys = patched(&numbers(0, None), |footer, _| footer.stripes[2].number_of_rows = Some(8));
    let keys = fixture.file(FileFormat::Orc, keys, 30).await;
    fixture.add(keys.content(FileContent::EqualityDeletes).equality_ids([FieldId(1)])).await;
    assert!(failure(&fixture).await.to_string().contains("it has 28 rows"));
}

fn counted(values: u64) -> ColumnStatistics {
    ColumnStatistics { number_of_values: Some(values), has_null: Some(false), ..Default::default() }
}

/// One row in which every column holds about `n`, with statistics that say so.
fn stripe_of(n: i64) -> (usize, Vec<Column>) {
    let (long, double, text, day) = (Some(n), Some(n as f64), Some(n.to_string()), n * 10 * 86_400);
    let stats = |set: &dyn Fn(&mut ColumnStatistics)| {
        let mut stats = counted(1);
        set(&mut stats);
        stats
    };
    let columns = vec![
        column(1, "id", Kind::Long).longs(&[n]).stats(stats(&|stats| {
            stats.int_statistics = Some(IntegerStatistics { minimum: long, maximum: long, sum: None });
        })),
        column(2, "x", Kind::Double).stream(Stream::Data, (n as f64).to_le_bytes()).stats(stats(&|stats| {
            stats.double_statistics = Some(DoubleStatistics { minimum: double, maximum: double, sum: double });
        })),
        column(3, "s", Kind::String).strings(&[n.to_string()]).stats(stats(&|stats| {
            let (minimum, maximum) = (text.clone(), text.clone());
            stats.string_statistics = Some(StringStatistics { minimum, maximum, ..Default::default() });
        })),
        column(4, "m", Kind::Decimal).decimals(9, 2, &[(n.into(), 0)]).stats(stats(&|stats| {
            stats.decimal_statistics =
                Some(DecimalStatistics { minimum: text.clone(), maximum: text.clone(), sum: None });
        })),
        column(5, "d", Kind::Date).longs(&[n]).stats(stats(&|stats| {
            stats.date_statistics = Some(DateStatistics { minimum: Some(n as i32), maximum: Some(n as i32) });
        })),
        column(6, "t", Kind::Timestamp).longs(&[day - 1_420_070_400]).unsigned(Stream::Secondary, &[1000 << 3]).stats(
            stats(&|stats| {
                let (minimum_utc, maximum_utc) = (Some(day * 1000), Some(day * 1000));
                stats.timestamp_statistics =
                    Some(TimestampStatistics { minimum_utc, maximum_utc, ..Default::default() });
            }),
        ),
        column(7, "b", Kind::Boolean).stream(Stream::Data, [0xff, u8::from(n == 1) << 7]).stats(stats(&|stats| {
            stats.bucket_statistics = Some(BucketStatistics { count: vec![(n == 1).into()] });
        })),
    ];
    (1, columns)
}

const COLUMNS: &str = "id long, x double, s string, m decimal(9,2), d date, t timestamp, b boolean, absent int";

#[tokio::test]
async fn statistics_skip_stripes_and_positions_stay_true() {
    let (fixture, _) = table(schema(COLUMNS), assembled("UTC", (0..3).map(stripe_of).collect()), 3).await;
    let filters = [
        "id = 1",
        "x > 0.5 and x < 1.5",
        "s like '1%'",
        "m = 1.00",
        "d = '1970-01-02'",
        "t = '1970-01-11T00:00:00.000001'",
        "b = true",
        "id is null or absent = 1 or id in (1, 5)",
    ];
    for filter in filters {
        let (found, metrics) = read(fixture.scan().select(["_pos"]).filter(filter)).await;
        assert_eq!((first_column(&found), metrics.row_groups_skipped()), (vec![1], 2), "{filter}");
    }
}

#[tokio::test]
async fn statistics_of_writers_known_to_get_them_wrong_are_not_used() {
    let bytes = assembled("UTC", (0..3).map(stripe_of).collect());
    for (version, filter, skipped) in [(0, "s = '1'", 0), (6, "m = 1", 0), (6, "s = '1'", 2)] {
        let bytes = patched(&bytes, |_, postscript| postscript.writer_version = Some(version));
        let (found, metrics) = read(table(schema(COLUMNS), bytes, 3).await.0.scan().filter(filter)).await;
        assert_eq!((first_column(&found), metrics.row_groups_skipped()), (vec![1], skipped), "{filter}");
    }
}

#[tokio::test]
async fn bounds_beside_a_nan_and_counts_that_were_never_kept_prove_nothing() {
    let spoilt = DoubleStatistics { minimum: Some(1.0), maximum: Some(1.0), sum: Some(f64::NAN) };
    let columns = vec![
        column(1, "id", Kind::Long).longs(&[0, 1, 2]).stats(counted(0)),
        column(2, "x", Kind::Double)
            .stream(Stream::Data, [1.0, f64::NAN, -9.0].map(f64::to_le_bytes).concat())
            .stats(ColumnStatistics { double_statistics: Some(spoilt), ..counted(3) }),
    ];
    let (fixture, _) = table(schema("id long, x double"), assembled("UTC", vec![(3, columns)]), 3).await;
    assert_eq!(ids(fixture.scan().filter("isnan(x)")).await, [1]);
    assert_eq!(ids(fixture.scan().filter("x < 0")).await, [2]);
    assert_eq!(ids(fixture.scan().filter("id is not null")).await, [0, 1, 2]);
}

#[tokio::test]
async fn bounds_with_a_nul_prove_nothing() {
    let first = Some("a\0b".to_owned());
    let bounds = StringStatistics { minimum: first.clone(), maximum: first, ..Default::default() };
    let stats = ColumnStatistics { string_statistics: Some(bounds), ..counted(2) };
    let columns = vec![column(1, "s", Kind::String).strings(&["a\0b", "a\0a"]).stats(stats)];
    let (fixture, _) = table(schema("s string"), assembled("UTC", vec![(2, columns)]), 2).await;
    for (value, position) in [("a\0b", 0), ("a\0a", 1)] {
        assert_eq!(first_column(&rows(fixture.scan().select(["_pos"]).filter(col("s").eq(value))).await), [position]);
    }
}

#[tokio::test]
async fn a_footer_that_cannot_be_followed_is_refused_with_the_reason() {
    type Patch = fn(&mut Footer, &mut PostScript);
    let cases: [(Patch, &str); 9] = [
        (|footer, _| footer.types[0].subtypes[1] = 0, "do not form a tree"),
        (|footer, _| footer.types.clear(), "do not form a tree"),
        (|footer, _| footer.stripes[1].offset = Some(3), "stripes overlap"),
        (|footer, _| footer.stripes[2].data_length = Some(u64::MAX), "do not fit in the file"),
        (|footer, _| footer.stripes.truncate(2), "it has 20 rows, and its manifest records 30"),
        (
            |footer, _| {
                footer.encryption = Some(Encryption { variants: vec![Default::default()], ..Default::default() })
            },
            "encrypted",
        ),
        (|_, postscript| postscript.compression = Some(6), "compression number 6"),
        (|_, postscript| postscript.version = vec![2, 0], "version 2.0"),
        (|_, postscript| postscript.metadata_length = Some(1 << 50), "longer than the file"),
    ];
    for (patch, reason) in cases {
        let error = failure(&table(schema("id long"), patched(&numbers(0, None), patch), 30).await.0).await;
        assert!(error.to_string().contains(reason), "{error}");
    }
    let deep = (0..100).fold(column(0, "", Kind::Int), |inner, _| column(0, "", Kind::List).of([inner]));
    let error = failure(&table(schema("id long"), assembled("UTC", vec![(1, vec![deep])]), 1).await.0).await;
    assert!(error.to_string().contains("nest deeper than the limit"), "{error}");
}

#[tokio::test]
async fn a_file_cut_anywhere_is_an_error_and_no_damage_causes_a_panic() {
    let files = [
        ("padding binary, id long", numbers(40, Some(CompressionType::Zlib)), 30),
        ("id long, padding binary", numbers(1, None), 30),
        (COLUMNS, assembled("Asia/Tokyo", vec![stripe_of(1)]), 1),
    ];
    for (columns, bytes, rows) in files {
        let (fixture, file) = table(schema(columns), bytes.clone(), rows).await;
        for at in 0..bytes.len() {
            std::fs::write(on_disk(file.path()), &bytes[..at]).unwrap();
            failure(&fixture).await;

            // ORC has no checksums, so some damage is just other values.
            let mut damaged = bytes.clone();
            damaged[at] ^= 0xc1;
            std::fs::write(on_disk(file.path()), damaged).unwrap();
            match fixture.scan().collect().await {
                Ok(batches) => assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), rows),
                Err(_) => _ = failure(&fixture).await,
            }
        }
    }
}
