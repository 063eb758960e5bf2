//! Manifests as this library writes them, and the means to make them look like another writer's.

use apache_avro::types::Value as Avro;
use sastrugi_avro::{Codec, Encoder, Header, Kind, Limits, Writer};
use sastrugi_spec::manifest::{
    DataFile, DataFileBuilder, FileContent, ManifestEntry, ManifestFile, ManifestListWriter, ManifestReader,
    ManifestWriter, ManifestWriterBuilder, read_manifest_list,
};
use sastrugi_spec::{
    Field, FieldId, FileFormat, FormatVersion, PartitionField, PartitionSpec, Result, Schema, SnapshotId, SpecId,
    StructType, Transform, Type, Value,
};
use serde_json::{Value as Json, json};

pub(super) const LOCATION: &str = "s3://lake/metadata/m0.avro";

/// A table with an identity partition field for each of its columns.
pub(super) struct Table {
    pub(super) version: FormatVersion,
    pub(super) schema: Schema,
    pub(super) spec: PartitionSpec,
}

impl Table {
    pub(super) fn unpartitioned(version: FormatVersion) -> Self {
        Self::partitioned_by(version, &[])
    }

    pub(super) fn partitioned_by(version: FormatVersion, types: &[Type]) -> Self {
        Self::with_columns(version, types.iter().enumerate().map(|(i, ty)| (format!("p{i}"), ty.clone())))
    }

    pub(super) fn with_columns(version: FormatVersion, columns: impl IntoIterator<Item = (String, Type)>) -> Self {
        let fields: Vec<_> = (1..).zip(columns).map(|(id, (name, ty))| Field::optional(id, name, ty)).collect();
        let identity =
            |field: &Field| PartitionField::new(999 + field.id().0, field.name(), Transform::Identity, field.id());
        Self { version, spec: PartitionSpec::new(0, fields.iter().map(identity)), schema: Schema::new(fields).unwrap() }
    }

    pub(super) fn partition_type(&self) -> StructType {
        self.spec.partition_type(|id| self.schema.field(id).map(Field::ty))
    }

    pub(super) fn builder(&self) -> ManifestWriterBuilder {
        ManifestWriter::builder(self.version, &self.schema, &self.spec)
    }

    pub(super) fn writer(&self, snapshot: i64) -> ManifestWriter {
        self.builder().build(LOCATION, SnapshotId(snapshot)).unwrap()
    }

    /// A list for the snapshot `snapshot`, whose sequence number is the same, with row ids from 1000 times that.
    pub(super) fn list(&self, snapshot: i64) -> ManifestListWriter {
        ManifestListWriter::new(self.version, SnapshotId(snapshot))
            .sequence_number(snapshot)
            .first_row_id(1000 * snapshot)
    }

    pub(super) fn commit(&self, snapshot: i64, writer: ManifestWriter) -> Committed {
        let (bytes, manifest) = writer.finish().unwrap();
        let list = self.list(snapshot).write([manifest]).unwrap().into_parts().0;
        Committed { bytes, list, partition_type: self.partition_type() }
    }

    pub(super) fn append(&self, snapshot: i64, files: &[DataFile]) -> Committed {
        let content = files.first().map_or(FileContent::Data, DataFile::content).into();
        let mut writer = self.builder().content(content).build(LOCATION, SnapshotId(snapshot)).unwrap();
        files.iter().for_each(|file| writer.add(file).unwrap());
        self.commit(snapshot, writer)
    }
}

/// A manifest, and a list that has it alone.
#[derive(Clone)]
pub(super) struct Committed {
    pub(super) bytes: Vec<u8>,
    pub(super) list: Vec<u8>,
    pub(super) partition_type: StructType,
}

impl Committed {
    pub(super) fn manifest(&self) -> ManifestFile {
        read_manifest_list("list.avro", &self.list).unwrap().remove(0)
    }

    pub(super) fn reader(&self) -> Result<ManifestReader<'_>> {
        ManifestReader::new(&self.manifest(), &self.partition_type, &self.bytes)
    }

    /// The entries, after checking that the planning path sees the same.
    pub(super) fn entries(&self) -> Vec<ManifestEntry> {
        let reader = self.reader().unwrap();
        let entries = reader.entries().unwrap();
        assert_views_agree(&reader, &entries, &[FieldId(2), FieldId(1), FieldId(2)]);
        entries
    }

    pub(super) fn error(&self) -> sastrugi_spec::Error {
        let error = self.reader().and_then(|reader| reader.entries()).unwrap_err();
        let planning = self.reader().and_then(|reader| reader.for_each_live(&[], |_| Ok(()))).unwrap_err();
        assert_eq!((error.file(), error.to_string()), (Some(LOCATION), planning.to_string()));
        error
    }

    pub(super) fn edit(&self, change: impl FnOnce(&mut Parsed)) -> Self {
        Self { bytes: Parsed::new(&self.bytes).changed(change), ..self.clone() }
    }

    pub(super) fn edit_list(&self, change: impl FnOnce(&mut Parsed)) -> Self {
        Self { list: Parsed::new(&self.list).changed(change), ..self.clone() }
    }
}

pub(super) fn assert_views_agree(reader: &ManifestReader<'_>, entries: &[ManifestEntry], columns: &[FieldId]) {
    let mut live = entries.iter().filter(|entry| entry.is_live());
    let compared = reader.for_each_live(columns, |view| {
        let entry = live.next().unwrap();
        let file = entry.data_file();
        assert_eq!(
            (view.status(), view.snapshot_id(), view.sequence_number(), view.first_row_id(), view.partition()),
            (
                entry.status(),
                entry.snapshot_id(),
                entry.sequence_number(),
                file.first_row_id(),
                file.partition().values()
            )
        );
        assert_eq!(
            (view.content(), view.path(), view.format(), view.record_count(), view.file_size(), view.sort_order_id()),
            (file.content(), file.path(), file.format(), file.record_count(), file.file_size(), file.sort_order_id())
        );
        assert_eq!((view.split_offsets(), view.equality_ids()), (file.split_offsets(), file.equality_ids()));
        assert_eq!(
            (view.referenced_data_file(), view.content_offset(), view.content_size(), view.is_encrypted()),
            (file.referenced_data_file(), file.content_offset(), file.content_size(), file.key_metadata().is_some())
        );
        for id in file.column_metrics().map(|(id, _)| id).chain(columns.iter().copied()) {
            assert_eq!(view.metrics(id), if columns.contains(&id) { file.metrics(id) } else { Default::default() });
        }
        Ok(())
    });
    compared.unwrap();
    assert_eq!(live.next(), None);
}

pub(super) fn file(name: &str, rows: u64) -> DataFileBuilder {
    DataFile::builder(name, FileFormat::Parquet).record_count(rows).file_size(4096)
}

/// Data files with these numbers of rows.
pub(super) fn files(rows: &[u64]) -> Vec<DataFile> {
    rows.iter().enumerate().map(|(i, rows)| file(&format!("f{i}.parquet"), *rows).build().unwrap()).collect()
}

pub(super) fn file_in(partition: impl IntoIterator<Item = Option<Value>>) -> DataFile {
    file("f.parquet", 1).partition(SpecId(0), partition.into_iter().collect()).build().unwrap()
}

pub(super) fn vector() -> DataFileBuilder {
    let file = DataFile::builder("d.puffin", FileFormat::Puffin).content(FileContent::PositionDeletes);
    file.record_count(2).file_size(300).referenced_data_file("f0.parquet").content_range(4, 44)
}

/// An Avro file as `apache-avro` reads it, in JSON. Bytes are arrays of numbers.
pub(super) struct Parsed {
    pub(super) schema: Json,
    pub(super) records: Vec<Json>,
    pub(super) header: Vec<(String, String)>,
    pub(super) codec: Codec,
}

impl Parsed {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let reader = apache_avro::Reader::new(bytes).unwrap();
        let text = |(key, value): (&String, &Vec<u8>)| (key.clone(), String::from_utf8(value.clone()).unwrap());
        let mut header: Vec<_> = reader.user_metadata().iter().map(text).collect();
        header.sort();
        let schema = serde_json::from_str(Header::parse(bytes).unwrap().schema_json().unwrap()).unwrap();
        Self { schema, records: reader.map(|record| to_json(record.unwrap())).collect(), header, codec: Codec::Null }
    }

    /// Writes the file again after `change`, with a block for each record as PyIceberg does.
    pub(super) fn changed(mut self, change: impl FnOnce(&mut Self)) -> Vec<u8> {
        change(&mut self);
        let text = self.schema.to_string();
        let schema = sastrugi_avro::Schema::parse(&text, Limits::default()).unwrap();
        let mut writer = Writer::new(&text, self.codec, self.header.iter().map(|(k, v)| (&**k, &**v))).unwrap();
        for record in &self.records {
            writer.append(|out| encode(out, &schema, record)).and_then(|()| writer.end_block()).unwrap();
        }
        writer.finish().unwrap()
    }

    /// The definition of the field with this id.
    pub(super) fn field(&mut self, id: i32) -> &mut Json {
        fn find(json: &mut Json, id: i32) -> Option<&mut Json> {
            if json.get("field-id") == Some(&json!(id)) {
                return Some(json);
            }
            match json {
                Json::Array(items) => items.iter_mut().find_map(|item| find(item, id)),
                Json::Object(members) => members.values_mut().find_map(|member| find(member, id)),
                _ => None,
            }
        }
        find(&mut self.schema, id).unwrap()
    }

    /// Calls `change` on every object and array of the schema.
    pub(super) fn everywhere(&mut self, change: impl Fn(&mut Json) + Copy) {
        fn visit(json: &mut Json, change: impl Fn(&mut Json) + Copy) {
            change(json);
            match json {
                Json::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
                Json::Object(members) => members.values_mut().for_each(|member| visit(member, change)),
                _ => {}
            }
        }
        visit(&mut self.schema, change);
    }

    pub(super) fn remove_field(&mut self, id: i32) {
        self.everywhere(|json| json.as_array_mut().into_iter().for_each(|all| all.retain(|f| f["field-id"] != id)));
    }

    pub(super) fn remove_ids(&mut self) {
        self.everywhere(|json| _ = json.as_object_mut().map(|field| field.remove("field-id")));
    }
}

fn to_json(value: Avro) -> Json {
    match value {
        Avro::Record(fields) => fields.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
        Avro::Array(items) => items.into_iter().map(to_json).collect(),
        Avro::Union(_, value) => to_json(*value),
        Avro::Uuid(uuid) => json!(uuid.as_bytes()),
        other => other.try_into().unwrap(),
    }
}

fn encode(out: &mut Encoder, schema: &sastrugi_avro::Schema, json: &Json) {
    let bytes = || match json {
        Json::String(text) => text.as_bytes().to_vec(),
        _ => serde_json::from_value(json.clone()).unwrap(),
    };
    match schema.kind() {
        Kind::Null => {}
        Kind::Boolean => out.boolean(json.as_bool().unwrap()),
        Kind::Int | Kind::Long => out.long(json.as_i64().unwrap()),
        Kind::Float => out.float(json.as_f64().unwrap() as f32),
        Kind::Double => out.double(json.as_f64().unwrap()),
        Kind::Bytes | Kind::String => out.bytes(&bytes()),
        Kind::Fixed(_) => out.fixed(&bytes()),
        Kind::Record(fields) => fields.iter().for_each(|field| encode(out, field.schema(), &json[field.name()])),
        Kind::Union(branches) => {
            let branch = branches.iter().position(|branch| (*branch.kind() == Kind::Null) == json.is_null()).unwrap();
            out.long(branch as i64);
            encode(out, &branches[branch], json);
        }
        // Each item is a block of its own, with a negative count and a size.
        Kind::Array(array) => {
            for item in json.as_array().unwrap() {
                let mut block = Encoder::default();
                encode(&mut block, array.items(), item);
                out.long(-1);
                out.bytes(block.as_bytes());
            }
            out.long(0);
        }
        other => panic!("no manifest has a {}", other.name()),
    }
}
