//! The table properties that shape Parquet files.

use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use sastrugi_spec::{Error, Result, Schema};

use super::layout::Layout;
use crate::properties::Properties;

const MIB: usize = 1 << 20;
const BLOOM_ENABLED: &str = "write.parquet.bloom-filter-enabled.column.";
const CREATED_BY: &str = concat!("sastrugi version ", env!("CARGO_PKG_VERSION"));

/// When row groups and files end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) file_bytes: usize,
    pub(crate) row_group_bytes: usize,
    pub(crate) row_group_rows: usize,
}

impl Sizes {
    pub(super) fn new(table: Properties<'_>) -> Result<Self> {
        Ok(Self {
            file_bytes: table.target_file_bytes()?,
            row_group_bytes: table.size("write.parquet.row-group-size-bytes")?.unwrap_or(128 * MIB),
            row_group_rows: table.size("write.parquet.row-group-limit")?.unwrap_or(1 << 20),
        })
    }
}

pub(super) fn writer_properties(schema: &Schema, layout: &Layout, table: Properties<'_>) -> Result<WriterProperties> {
    // Snowflake has refused files without this key.
    let schema_json =
        KeyValue::new("iceberg.schema".to_owned(), serde_json::to_string(schema).map_err(Error::invalid)?);
    let page_rows = table.size("write.parquet.page-row-limit")?.unwrap_or(20_000);
    let builder = WriterProperties::builder()
        .set_created_by(CREATED_BY.to_owned())
        .set_key_value_metadata(Some(vec![schema_json]))
        .set_compression(compression(table)?)
        .set_data_page_size_limit(table.size("write.parquet.page-size-bytes")?.unwrap_or(MIB))
        .set_data_page_row_count_limit(page_rows)
        // Page limits are checked once in so many rows.
        .set_write_batch_size(page_rows.min(1024))
        .set_dictionary_page_size_limit(table.size("write.parquet.dict-size-bytes")?.unwrap_or(2 * MIB))
        // Manifests may need whole values. The footer's copies are cut once those have been taken.
        .set_statistics_truncate_length(None);
    // The `parquet` crate marks a page of lists as all null if it has as many null elements as rows.
    let repeated = layout.parquet.columns().iter().filter(|leaf| leaf.max_rep_level() > 0);
    let builder = repeated.fold(builder, |builder, leaf| {
        builder.set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::Chunk)
    });
    Ok(with_bloom_filters(builder, schema, layout, table)?.build())
}

fn compression(table: Properties<'_>) -> Result<Compression> {
    const LEVEL: &str = "write.parquet.compression-level";
    let choices = "zstd, gzip, snappy, lz4, brotli or uncompressed";
    let codec = table.read("write.parquet.compression-codec", choices, |name| match name {
        "zstd" => Some(Compression::ZSTD(ZstdLevel::default())),
        "gzip" => Some(Compression::GZIP(GzipLevel::default())),
        "snappy" => Some(Compression::SNAPPY),
        // Parquet's older LZ4 codec has two framings, on which readers disagree.
        "lz4" | "lz4_raw" => Some(Compression::LZ4_RAW),
        "brotli" => Some(Compression::BROTLI(BrotliLevel::default())),
        "uncompressed" | "none" => Some(Compression::UNCOMPRESSED),
        _ => None,
    })?;
    Ok(match codec {
        None | Some(Compression::ZSTD(_)) => {
            let level = table.read(LEVEL, "a level of zstd", |text| ZstdLevel::try_new(text.parse().ok()?).ok())?;
            Compression::ZSTD(level.or(ZstdLevel::try_new(3).ok()).unwrap_or_default())
        }
        Some(Compression::GZIP(default)) => {
            let level = table.read(LEVEL, "a level of gzip", |text| GzipLevel::try_new(text.parse().ok()?).ok())?;
            Compression::GZIP(level.unwrap_or(default))
        }
        Some(Compression::BROTLI(default)) => {
            let level = table.read(LEVEL, "a level of brotli", |text| BrotliLevel::try_new(text.parse().ok()?).ok())?;
            Compression::BROTLI(level.unwrap_or(default))
        }
        Some(without_levels) => without_levels,
    })
}

fn with_bloom_filters(
    mut builder: WriterPropertiesBuilder,
    schema: &Schema,
    layout: &Layout,
    table: Properties<'_>,
) -> Result<WriterPropertiesBuilder> {
    for name in table.suffixes(BLOOM_ENABLED) {
        // A property may outlive its column.
        let Some(field) = schema.find(&name.into()) else { continue };
        let Some(leaf) = layout.leaves.iter().position(|leaf| leaf.id == field.id() && leaf.ty.is_ordered()) else {
            continue;
        };
        if table.flag(&format!("{BLOOM_ENABLED}{name}"))? != Some(true) {
            continue;
        }
        let rate_key = format!("write.parquet.bloom-filter-fpp.column.{name}");
        let rate =
            table.read(&rate_key, "between 0 and 1", |text| text.parse().ok().filter(|p| 0.0 < *p && *p < 1.0))?;
        let rate = rate.unwrap_or(0.01);
        let most = values_that_fit(table.size("write.parquet.bloom-filter-max-bytes")?.unwrap_or(MIB), rate);
        let expected = table.size(&format!("write.parquet.bloom-filter-ndv.column.{name}"))?;
        let path = layout.parquet.column(leaf).path().clone();
        builder = builder
            .set_column_bloom_filter_fpp(path.clone(), rate)
            .set_column_bloom_filter_max_ndv(path, expected.map_or(most, |expected| most.min(expected as u64)));
    }
    Ok(builder)
}

/// How many distinct values a split-block filter of at most `bytes` holds at this rate of false positives.
fn values_that_fit(bytes: usize, rate: f64) -> u64 {
    let bytes = 1_u64 << bytes.ilog2();
    ((bytes as f64 * -(1.0 - rate.powf(1.0 / 8.0)).ln()) as u64).max(1)
}
