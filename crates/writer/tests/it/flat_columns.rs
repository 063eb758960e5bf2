//! The fast path for flat columns, beside the `parquet` crate's decoder and statistics.

use arrow_array::{Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::basic::Encoding;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::WriterProperties;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sastrugi_arrow::StringLayout;
use sastrugi_arrow::internal::{to_arrow_type, values_to_array};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Field, Type};
use sastrugi_testkit::columns::{TYPES, random_column};

use crate::fixture::*;
use crate::parquet_files::values_of;

fn with_indexes(file: Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap()
}

fn by_the_crate(rows: &RecordBatch, page_rows: usize) -> Bytes {
    let settings = WriterProperties::builder().set_dictionary_enabled(false).set_statistics_truncate_length(None);
    let settings = settings.set_data_page_row_count_limit(page_rows).set_write_batch_size(page_rows);
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(settings.build())).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap().into()
}

#[tokio::test]
async fn the_parquet_crate_reads_any_column_back_and_finds_the_same_bounds() {
    for (seed, name) in (0..).zip(TYPES.iter().cycle().take(TYPES.len() * 8)) {
        let (random, ty): (_, Type) = (&mut StdRng::seed_from_u64(seed), name.parse().unwrap());
        let (count, page_rows) = (random.random_range(1..5000), [9, 300, 4096][random.random_range(0..3)]);
        let values = random_column(random, &ty, count);
        let array = values_to_array(
            &values.iter().map(Option::as_ref).collect::<Vec<_>>(),
            &to_arrow_type(&ty, StringLayout::Plain),
        );
        let (rows, has_small_pages) = (column(array.unwrap()), random.random_bool(0.3));
        let table = NewTable::of([Field::optional(1, "c", ty.clone()).with_required(rows.column(0).null_count() == 0)])
            .with("write.parquet.page-row-limit", page_rows)
            .with("write.parquet.page-size-bytes", if has_small_pages { 150 } else { 1 << 20 })
            .with("write.parquet.dict-size-bytes", [200, 1 << 20][random.random_range(0..2)])
            .with("write.parquet.compression-codec", ["zstd", "snappy", "uncompressed"][random.random_range(0..3)]);
        let (table, cut) = (table.create().await, random.random_range(0..count));
        let file = write(&table, [rows.slice(0, cut), rows.slice(cut, count - cut)]).await.remove(0);
        assert!(values_of(rows_of(&table, &file).await.column(0), &ty) == values, "{name}, seed {seed}");

        let ours = with_indexes(table.storage().read(file.path()).await.unwrap());
        let (found, expected) =
            (ours.metadata().clone(), with_indexes(by_the_crate(&rows, page_rows)).metadata().clone());
        let tail = RowSelection::from_consecutive_ranges(std::iter::once(cut..count), count);
        let tail = ours.with_row_selection(tail).with_batch_size(count).build().unwrap().next().unwrap().unwrap();
        assert!(values_of(tail.column(0), &ty) == values[cut..], "{name}, seed {seed}, by the offset index");

        let [chunk, their_chunk] = [&found, &expected].map(|file| file.row_group(0).column(0));
        let [bounds, their_bounds] = [chunk, their_chunk].map(|chunk| chunk.statistics().unwrap());
        assert_eq!(bounds.null_count_opt(), their_bounds.null_count_opt());
        assert_eq!(chunk.unencoded_byte_array_data_bytes(), their_chunk.unencoded_byte_array_data_bytes());
        if bounds.min_is_exact() {
            assert_eq!(bounds.min_bytes_opt(), their_bounds.min_bytes_opt(), "{name}, seed {seed}");
        }
        if bounds.max_is_exact() {
            assert_eq!(bounds.max_bytes_opt(), their_bounds.max_bytes_opt(), "{name}, seed {seed}");
        }
        // Long strings are cut by characters here and by bytes there. Both bound their page, which pruning tests show.
        if !has_small_pages
            && !["string", "boolean"].contains(name)
            && !name.starts_with("decimal(2")
            && !name.starts_with("decimal(3")
        {
            let index = |file: &parquet::file::metadata::ParquetMetaData| {
                let shown = format!("{:?}", file.column_index().map(|groups| &groups[0][0]));
                let (start, rest) = shown.split_once("repetition_level_histograms").unwrap_or((&shown, "}"));
                format!("{start}{}", rest.split_once('}').unwrap().1)
            };
            assert_eq!(index(&found), index(&expected), "{name}, seed {seed}");
        }
    }
}

/// Each value comes four times, and not in order.
fn woven(row: i64) -> i64 {
    row / 8 * 2 + row % 2
}

async fn encodings(table: &Table, file: &DataFile) -> Vec<Encoding> {
    let reader = open(table, file).await;
    reader.metadata().row_group(0).column(0).page_encoding_stats_mask().unwrap().encodings().collect()
}

#[tokio::test]
async fn a_row_group_is_measured_by_its_encoded_pages() {
    let table = NewTable::of_type("string").with("write.parquet.row-group-size-bytes", 100_000).create().await;
    let rows = column(StringArray::from_iter_values((0..50_000).map(|row| format!("{:040}", noise(row) % 4))));
    assert_eq!(open(&table, &write(&table, [rows]).await[0]).await.metadata().num_row_groups(), 1);
}

#[tokio::test]
async fn a_dictionary_is_kept_only_where_it_pays_and_only_until_it_is_full() {
    let repeats = |distinct: i64| ids((0..50_000).map(|row| noise(noise(row) % distinct)));
    let cases = [
        (repeats(100), 1 << 20, vec![Encoding::RLE_DICTIONARY]),
        (repeats(i64::MAX), 1 << 20, vec![Encoding::PLAIN]),
        (ids((0..50_000).map(|row| row / 4)), 1 << 20, vec![Encoding::PLAIN]),
        (ids((0..50_000).map(woven)), 60_000, vec![Encoding::PLAIN, Encoding::RLE_DICTIONARY]),
    ];
    for (rows, limit, expected) in cases {
        let table = NewTable::of_ids().with("write.parquet.dict-size-bytes", limit).create().await;
        let file = write(&table, [rows.clone()]).await.remove(0);
        assert_eq!(encodings(&table, &file).await, expected);
        assert_eq!(rows_of(&table, &file).await.columns(), rows.columns());
    }
}

#[tokio::test]
async fn large_dictionaries_are_kept_and_values_made_to_collide_are_stored_plain() {
    // Multiplying by this undoes the hash, so that all of them want the first slots.
    let unspread = |hash: u64| hash.wrapping_mul(0xf1de_83e1_9937_733d);
    let colliding = (0..4000).map(|row| unspread(woven(row) as u64)).map(|bits| (bits ^ (bits >> 32)) as i64);
    let names = (0..150_000).map(|row| format!("{:040}", noise(row).rem_euclid(30_000)));
    let cases = [
        ("long", column(Int64Array::from_iter_values((0..400_000).map(woven))), Encoding::RLE_DICTIONARY),
        ("long", column(Int64Array::from_iter_values(colliding)), Encoding::PLAIN),
        ("string", column(StringArray::from_iter_values(names)), Encoding::RLE_DICTIONARY),
    ];
    for (ty, rows, expected) in cases {
        let table = NewTable::of_type(ty).create().await;
        let file = write(&table, [rows.clone()]).await.remove(0);
        assert_eq!(encodings(&table, &file).await, [expected]);
        assert_eq!(rows_of(&table, &file).await.columns(), rows.columns());
    }
}
