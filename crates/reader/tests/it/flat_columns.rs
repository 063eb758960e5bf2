//! The fast path for flat columns, beside the `parquet` crate's decoder.

use std::sync::Arc;

use arrow_array::{Array, BinaryArray, BooleanArray, Int64Array, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sastrugi_arrow::StringLayout;
use sastrugi_spec::{ErrorKind, Field, FileFormat, FormatVersion, Schema, Value};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::columns::{TYPES, random_column};

use crate::fixture::*;

const LAYOUTS: [StringLayout; 2] = [StringLayout::Plain, StringLayout::View];

fn random_rows(random: &mut StdRng, count: usize) -> (Schema, RecordBatch) {
    let types = TYPES.map(|name| name.parse().unwrap());
    let columns = types.each_ref().map(|ty| random_column(random, ty, count));
    let fields = types.into_iter().zip(&columns).zip(1..).map(|((ty, column), id)| {
        Field::optional(id, format!("c{id}"), ty).with_required(id % 2 == 0 && column.iter().all(Option::is_some))
    });
    let schema = Schema::new(fields).unwrap();
    let rows: Vec<Row> = (0..count).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect();
    let batch = batch(&schema, &rows);
    (schema, batch)
}

fn by_the_crate(file: &[u8]) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::copy_from_slice(file)).unwrap().build().unwrap();
    let batches: Vec<RecordBatch> = reader.map(Result::unwrap).collect();
    arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap()
}

fn assert_valid(batches: &[RecordBatch]) {
    batches.iter().flat_map(RecordBatch::columns).for_each(|column| column.to_data().validate_full().unwrap());
}

#[tokio::test]
async fn any_pages_and_any_deletes_give_what_the_parquet_crate_decodes() {
    for seed in 0..24 {
        let random = &mut StdRng::seed_from_u64(seed);
        let count = random.random_range(1..6000);
        let (schema, stored) = random_rows(random, count);
        let settings = layout([1500, 6000][random.random_range(0..2)], [7, 200, 5000][random.random_range(0..3)])
            .set_dictionary_enabled(random.random_bool(0.8))
            .set_dictionary_page_size_limit([100, 1 << 20][random.random_range(0..2)])
            .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][random.random_range(0..2)])
            .set_encoding(Encoding::PLAIN)
            .set_offset_index_disabled(random.random_bool(0.3))
            .set_compression([Compression::UNCOMPRESSED, Compression::SNAPPY][random.random_range(0..2)]);
        let bytes = parquet_bytes(&stored, settings);
        let (mut is_deleted, turns) = (false, [0.0, 0.0005, 0.02, 0.5][seed as usize % 4]);
        let strays = [0.0, 0.01][random.random_range(0..2)];
        let kept: Vec<bool> = (0..count)
            .map(|_| {
                is_deleted ^= random.random_bool(turns);
                is_deleted == random.random_bool(strays)
            })
            .collect();

        let mut fixture = Fixture::with(schema.clone(), FormatVersion::V3, "").await;
        let file = fixture.add(fixture.file(FileFormat::Parquet, bytes.clone(), count).await).await;
        let deleted: Vec<u64> = (0..count as u64).filter(|row| !kept[*row as usize]).collect();
        if !deleted.is_empty() {
            fixture.add(fixture.vectors(&[(&file, deleted)]).await.remove(0)).await;
        }
        let expected = arrow_select::filter::filter_record_batch(&by_the_crate(&bytes), &BooleanArray::from(kept));
        let expected = rows_of(&[expected.unwrap()], &schema);
        for strings in LAYOUTS {
            let scan = fixture.scan().strings(strings).batch_size([100, 8192][random.random_range(0..2)]).in_order();
            let batches = scan.clone().collect().await.unwrap();
            assert_valid(&batches);
            assert!(rows_of(&batches, &schema) == expected, "seed {seed}, {strings:?}");

            let passes = |row: &&Row| matches!(row[0], Some(Value::Int(number)) if number >= 0);
            let filtered = rows_of(&scan.filter("c1 >= 0").collect().await.unwrap(), &schema);
            assert!(filtered.iter().eq(expected.iter().filter(passes)), "seed {seed}, {strings:?}, filtered");
        }
    }
}

#[tokio::test]
async fn keys_of_every_width_come_back() {
    let numbers = (0..140_000).map(|row: i64| if row % 2 == 0 { row } else { row / 3 * 2 });
    let stored = raw_batch(vec![(1, "n", Arc::new(Int64Array::from_iter_values(numbers)))]);
    let mut fixture = Fixture::new(schema("n long")).await;
    fixture.add(fixture.file(FileFormat::Parquet, parquet_bytes(&stored, layout(140_000, 50)), 140_000).await).await;
    let batches = fixture.scan().in_order().collect().await.unwrap();
    assert!(
        arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap().columns() == stored.columns()
    );
}

#[tokio::test]
async fn a_page_in_an_encoding_that_its_chunk_does_not_list_is_still_read() {
    let (schema, stored) = random_rows(&mut StdRng::seed_from_u64(1), 500);
    let deltas = layout(500, 100).set_dictionary_enabled(false).set_writer_version(WriterVersion::PARQUET_2_0);
    let bytes = with_chunks(parquet_bytes(&stored, deltas), |chunk| chunk.set_encodings(vec![Encoding::PLAIN]));
    let mut fixture = Fixture::new(schema.clone()).await;
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 500).await).await;
    assert!(rows(fixture.scan()).await == rows_of(&[stored], &schema));
}

#[tokio::test]
async fn text_that_is_not_utf8_is_refused_even_where_the_next_length_completes_it() {
    let long = "x".repeat(0xa9);
    let cases: [[&[u8]; 2]; 3] = [[b"ok", b"\xff"], [b"\xc3", long.as_bytes()], [b"\xc3", b"\xa9"]];
    for (values, has_dictionary) in cases.iter().flat_map(|values| [(values, false), (values, true)]) {
        let stored = raw_batch(vec![(1, "s", Arc::new(BinaryArray::from_iter_values(values)))]);
        let bytes = parquet_bytes(&stored, WriterProperties::builder().set_dictionary_enabled(has_dictionary));
        let mut fixture = Fixture::new(schema("s string")).await;
        fixture.add(fixture.file(FileFormat::Parquet, bytes, 2).await).await;
        for strings in LAYOUTS {
            assert_error(fixture.scan().strings(strings).collect().await, ErrorKind::CorruptFile, "column s");
        }
    }
}

#[tokio::test]
async fn a_damaged_page_gives_an_error_or_valid_arrays() {
    let random = &mut StdRng::seed_from_u64(5);
    let columns = schema("s string, n long, b binary");
    let values = columns.fields().iter().map(|field| random_column(random, field.ty(), 40)).collect::<Vec<_>>();
    let rows: Vec<Row> = (0..40).map(|row| values.iter().map(|column| column[row].clone()).collect()).collect();
    let sound = parquet_bytes(&batch(&columns, &rows), layout(40, 10).set_dictionary_page_size_limit(300));
    let mut fixture = Fixture::new(columns).await;
    let file = fixture.add(fixture.file(FileFormat::Parquet, sound.clone(), 40).await).await;
    let mut refused = 0;
    for round in 0..600 {
        let mut damaged = sound.clone();
        damaged[random.random_range(4..sound.len() * 2 / 3)] = random.random();
        std::fs::write(on_disk(file.path()), damaged).unwrap();
        match fixture.scan().strings(LAYOUTS[round % 2]).filter(["true", "true", "n > 0"][round % 3]).collect().await {
            Ok(batches) => assert_valid(&batches),
            Err(error) => {
                assert!(!format!("{error:#}").contains("decoding failed"), "a panic was caught: {error:#}");
                refused += 1;
            }
        }
    }
    assert!(refused > 30, "{refused}");
}
