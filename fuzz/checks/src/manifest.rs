//! Manifests and manifest lists, whole or in a loose form that has no lengths or checksums to keep right.

use std::sync::LazyLock;

use sastrugi_spec::FormatVersion::{self, V1, V2, V3};
use sastrugi_spec::expr::{FileEvaluator, Filter};
use sastrugi_spec::manifest::{
    DataFile, FileContent, ManifestCodec, ManifestContent, ManifestEntry, ManifestFile, ManifestListWriter,
    ManifestReader, ManifestWriter, read_manifest_list,
};
use sastrugi_spec::{Field, FieldId, FileFormat, SnapshotId, SortOrderId, StructType, Type};

use crate::sample_table::{ROW, Row, SCHEMA, SPEC, file_of, partition};
use crate::{Target, assert_survives_json, container};

/// What is read survives being written again, and planning sees the same files and metrics as a full read.
pub const TARGET: Target = Target { name: "manifest", check, seeds };

const SNAPSHOT: SnapshotId = SnapshotId(42);

static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(sample_files);
static SCHEMAS: LazyLock<Vec<String>> = LazyLock::new(|| FILES.iter().map(|file| container::schema_of(file)).collect());
static PARTITION_TYPE: LazyLock<StructType> =
    LazyLock::new(|| SPEC.partition_type(|id| SCHEMA.field(id).map(Field::ty)));
static EVALUATOR: LazyLock<FileEvaluator> = LazyLock::new(|| {
    let text = r#"ok OR i < 0 AND l IN (1, 2) OR f > 0 AND isnan(d) OR n <> 1 AND day > '2000-01-01' OR t IS NULL
        OR ts < '2000-01-01' AND tz > '2000-01-01' OR s LIKE 'gr%' AND b > X'00' AND "x y" < 'ab'
        OR u > '00000000-0000-0000-8000-000000000000'"#;
    FileEvaluator::new(&Filter::from(text).bind(&SCHEMA).unwrap(), &SPEC)
});

fn check(input: &[u8]) -> Option<()> {
    let file = container::file(input, &SCHEMAS)?;
    list(&file).or_else(|| manifest(&file))
}

fn list_writer(version: FormatVersion, snapshot: SnapshotId) -> ManifestListWriter {
    ManifestListWriter::new(version, snapshot).sequence_number(7).first_row_id(100).codec(ManifestCodec::Uncompressed)
}

fn list(file: &[u8]) -> Option<()> {
    let manifests = read_manifest_list("list.avro", file).ok()?;
    for manifest in &manifests {
        EVALUATOR.manifest_might_match(manifest);
        assert_survives_json(manifest);
    }
    if let Ok(written) = list_writer(V3, SNAPSHOT).write(&manifests) {
        assert_eq!(read_manifest_list("list.avro", written.bytes()).unwrap(), written.manifests());
    }
    Some(())
}

fn manifest(file: &[u8]) -> Option<()> {
    let described = ManifestFile::inspect("m.avro", file, SNAPSHOT).ok()?;
    let listed = list_writer(V3, SNAPSHOT).write([described]).ok()?.manifests()[0].clone();

    // With no types to go by, values take those of the file.
    let untyped = PARTITION_TYPE.fields().iter().map(|field| field.clone().with_type(Type::Unknown));
    _ = ManifestReader::new(&listed, &StructType::new(untyped), file).and_then(|reader| reader.entries());

    let mut entries = ManifestReader::new(&listed, &PARTITION_TYPE, file).ok()?.entries().ok()?;
    entries.retain(ManifestEntry::is_live);
    entries.iter().for_each(|entry| assert_survives_json(entry.data_file()));
    check_rewrite(listed.content(), &entries)
}

fn check_rewrite(content: ManifestContent, entries: &[ManifestEntry]) -> Option<()> {
    let unused = (0..).map(SnapshotId).find(|id| entries.iter().all(|entry| entry.snapshot_id() != *id))?;
    let mut writer = writer(V3, content, unused);
    entries.iter().try_for_each(|entry| writer.keep(entry)).ok()?;
    let (bytes, described) = writer.finish().unwrap();
    let list = list_writer(V3, unused).write([described]).ok()?;
    let reader = ManifestReader::new(&list.manifests()[0], &PARTITION_TYPE, &bytes).unwrap();

    let facts = |entry: &ManifestEntry| {
        (entry.snapshot_id(), entry.sequence_number(), entry.file_sequence_number(), entry.data_file().clone())
    };
    assert_eq!(Vec::from_iter(reader.entries().unwrap().iter().map(facts)), Vec::from_iter(entries.iter().map(facts)));

    let (mut files, columns) = (entries.iter().map(ManifestEntry::data_file), Vec::from_iter(ROW.keys().copied()));
    let visited = reader.for_each_live(&columns, |view| {
        let file = files.next().unwrap();
        assert_eq!((view.partition(), view.first_row_id()), (file.partition().values(), file.first_row_id()));
        assert_eq!(EVALUATOR.entry_residual(view), EVALUATOR.residual(file));
        columns.iter().for_each(|column| assert_eq!(view.metrics(*column), file.metrics(*column)));
        Ok(())
    });
    visited.unwrap();
    assert!(files.next().is_none());
    Some(())
}

fn writer(version: FormatVersion, content: ManifestContent, snapshot: SnapshotId) -> ManifestWriter {
    let settings = ManifestWriter::builder(version, &SCHEMA, &SPEC).content(content);
    settings.codec(ManifestCodec::Uncompressed).build("m.avro", snapshot).unwrap()
}

/// A manifest and its list for each version, and for deletes.
fn sample_files() -> Vec<Vec<u8>> {
    let data = |row: &Row| file_of(&[row]).partition(SPEC.id(), partition(row));
    let vector = DataFile::builder("d.puffin", FileFormat::Puffin).partition(SPEC.id(), partition(&ROW));
    let vector = vector.content(FileContent::PositionDeletes).referenced_data_file("a.parquet").content_range(4, 40);
    let data_files = [data(&ROW).split_offsets([4, 400]).sort_order_id(SortOrderId(1)), data(&Row::new())];
    let delete_files = [
        data(&ROW).content(FileContent::EqualityDeletes).equality_ids([FieldId(2)]),
        vector.record_count(3).file_size(300),
    ];
    let kinds = [V1, V2, V3].map(|version| (version, ManifestContent::Data, data_files.clone()));
    let kinds = kinds.into_iter().chain([(V3, ManifestContent::Deletes, delete_files)]);
    let files = kinds.flat_map(|(version, content, files)| {
        let mut writer = writer(version, content, SNAPSHOT);
        files.into_iter().for_each(|file| writer.add(&file.build().unwrap()).unwrap());
        let (bytes, described) = writer.finish().unwrap();
        [bytes, list_writer(version, SNAPSHOT).write([described]).unwrap().bytes().to_vec()]
    });
    files.collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let numbered = FILES.iter().enumerate().map(|(number, file)| container::loosened(file, &number.to_string()));
    let with_schemas = FILES.iter().zip(&*SCHEMAS).skip(4).map(|(file, schema)| container::loosened(file, schema));
    numbered.chain(with_schemas).chain(FILES.iter().take(2).cloned()).collect()
}
