//! The rules that a Parquet footer settles.

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::Type as Node;
use sastrugi_spec::FieldId;
use sastrugi_spec::manifest::{FileContent, ManifestEntry};
use sastrugi_spec::table::{Operation, TableMetadata};

use super::{FindingKind as Kind, Findings};

pub(super) fn check(
    metadata: &TableMetadata,
    entry: &ManifestEntry,
    footer: &ParquetMetaData,
    findings: &mut Findings,
) {
    let file = entry.data_file();
    let mut add = |kind, message: &str| findings.add_file(kind, message, file.path());
    for column in footer.file_metadata().schema_descr().root_schema().get_fields() {
        check_node(column, column.name(), &mut add);
    }
    let rows = footer.file_metadata().num_rows();
    let in_groups = footer.row_groups().iter().try_fold(0_i64, |sum, group| sum.checked_add(group.num_rows()));
    if u64::try_from(rows) != Ok(file.record_count()) || in_groups != Some(rows) {
        add(Kind::WrongStatistics, "a file's row count is not the one in its manifest");
    }
    if let Some(message) = row_id_fault(metadata, entry, footer).filter(|_| file.content() == FileContent::Data) {
        add(Kind::UnstableRowIds, message);
    }
}

fn check_node(node: &Node, name: &str, add: &mut impl FnMut(Kind, &str)) {
    let (info, children) = (node.get_basic_info(), children_of(node));
    let is_list = info.converted_type() == ConvertedType::LIST || info.logical_type_ref() == Some(&LogicalType::List);
    let is_map = matches!(info.converted_type(), ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE)
        || info.logical_type_ref() == Some(&LogicalType::Map);
    let is_unsigned = matches!(info.logical_type_ref(), Some(LogicalType::Integer(ty)) if !ty.is_signed)
        || matches!(
            info.converted_type(),
            ConvertedType::UINT_8 | ConvertedType::UINT_16 | ConvertedType::UINT_32 | ConvertedType::UINT_64
        );
    if is_unsigned {
        add(Kind::UnsignedInteger, &format!("the column {name} is stored as an unsigned integer"));
    }
    // The repeated level of a list or a map is no column.
    let inner = match children {
        [repeated] if (is_list || is_map) && is_repeated(repeated) && repeated.is_group() => children_of(repeated),
        _ if is_list => &[],
        _ => children,
    };
    if is_repeated(node) || (is_list && !matches!(inner, [only] if only.name() == "element")) {
        add(Kind::LegacyList, &format!("the column {name} is not stored as a three-level list with `element`"));
    }
    inner.iter().for_each(|child| check_node(child, &format!("{name}.{}", child.name()), add));
}

fn children_of(node: &Node) -> &[std::sync::Arc<Node>] {
    if node.is_group() { node.get_fields() } else { &[] }
}

fn is_repeated(node: &Node) -> bool {
    node.get_basic_info().has_repetition() && node.get_basic_info().repetition() == Repetition::REPEATED
}

pub(super) fn id_of(node: &Node) -> Option<FieldId> {
    node.get_basic_info().has_id().then(|| FieldId(node.get_basic_info().id()))
}

/// Only an append and a compaction say what their rows are, and only until their snapshots expire.
fn row_id_fault(metadata: &TableMetadata, entry: &ManifestEntry, footer: &ParquetMetaData) -> Option<&'static str> {
    let snapshot = metadata.snapshot(entry.snapshot_id()).filter(|snapshot| snapshot.first_row_id().is_some())?;
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    let mut stored = 0_u64;
    for chunk in chunks.filter(|chunk| id_of(chunk.column_descr().self_type()) == Some(FieldId::ROW_ID)) {
        let nulls = chunk.statistics()?.null_count_opt()?;
        stored = stored.saturating_add(chunk.num_values().unsigned_abs().saturating_sub(nulls));
    }
    let had_ids = snapshot.parent_id().and_then(|id| metadata.snapshot(id)?.first_row_id()).is_some();
    match snapshot.summary().operation() {
        Operation::Append if stored > 0 => Some("appended rows bring their own _row_id, which misleads streams"),
        Operation::Replace if had_ids && stored < entry.data_file().record_count() => {
            Some("compacted rows have lost their _row_id, so streams take them for new")
        }
        _ => None,
    }
}
