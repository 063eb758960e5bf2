//! A sound table, and ways to spoil each of its files.

use std::fs;
use std::path::Path;

use apache_avro::types::Value as Avro;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::FormatVersion::V3;
use sastrugi_spec::manifest::{DataFile, ManifestContent};
use sastrugi_testkit::Warehouse;
use sastrugi_writer::TableWriteExt;
use serde_json::Value as Json;

use crate::fixture::{files, on_disk};
use crate::people::{MERGE_ON_READ, create, people};

pub(crate) struct Victim {
    pub(crate) warehouse: Warehouse,
    pub(crate) table: Table,
    pub(crate) data: Vec<DataFile>,
    pub(crate) vector: DataFile,
    list: String,
    manifests: [String; 2],
}

impl Victim {
    /// Format 3: ids 0 to 19 in two partitions from one append, and then a vector for each file.
    pub(crate) async fn new() -> Self {
        let warehouse = Warehouse::new().await;
        let table =
            create(&warehouse, V3, "truncate(10, id)", &MERGE_ON_READ).await.append([people(0..20)]).await.unwrap();
        let table = table.delete("id IN (8, 18)").await.unwrap().analyze().await.unwrap().into_table();
        let (mut vectors, data): (Vec<_>, Vec<_>) =
            files(&table, "main").await.into_iter().partition(DataFile::is_deletion_vector);
        let head = table.metadata().current_snapshot().unwrap();
        let listed = table.manifests(head).await.unwrap();
        let of = |content| listed.iter().find(|it| it.content() == content).unwrap().path().to_owned();
        let (list, manifests) =
            (head.manifest_list().unwrap().to_owned(), [ManifestContent::Data, ManifestContent::Deletes].map(of));
        Self { warehouse, table, data, vector: vectors.remove(0), list, manifests }
    }

    pub(crate) fn manifest(&self) -> &Path {
        on_disk(&self.manifests[0])
    }

    pub(crate) fn list(&self) -> &Path {
        on_disk(&self.list)
    }

    pub(crate) fn edit_metadata(&self, pointer: &str, value: impl Into<Json>) {
        let path = on_disk(self.table.metadata_location().unwrap());
        let mut json: Json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        *json.pointer_mut(pointer).unwrap() = value.into();
        fs::write(path, json.to_string()).unwrap();
    }

    /// Sets a field, by a path of names and indexes, in the list's record of the data manifest.
    pub(crate) fn edit_listed(&self, path: &str, value: Avro) {
        let is_data = |record: &mut Avro| *field(record, "content") == Avro::Int(0);
        edit_avro(self.list(), |records| {
            set(records.iter_mut().find_map(|it| is_data(it).then_some(it)).unwrap(), path, value)
        });
    }

    pub(crate) fn edit_entry(&self, path: &str, value: Avro) {
        edit_avro(self.manifest(), |entries| set(&mut entries[0], path, value));
    }

    pub(crate) fn edit_vector_entry(&self, index: usize, path: &str, value: Avro) {
        edit_avro(on_disk(&self.manifests[1]), |entries| set(&mut entries[index], path, value));
    }
}

pub(crate) fn edit_bytes(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Keeps the header as it is, since the oracle would drop attributes from the schema.
pub(crate) fn edit_avro(path: &Path, edit: impl FnOnce(&mut Vec<Avro>)) {
    edit_bytes(path, |bytes| {
        let reader = apache_avro::Reader::new(&bytes[..]).unwrap();
        let (schema, mut records) = (reader.writer_schema().clone(), reader.map(Result::unwrap).collect());
        edit(&mut records);
        let marker = *bytes.last_chunk::<16>().unwrap();
        bytes.truncate(memchr::memmem::find(bytes, &marker).unwrap() + marker.len());
        let codec = apache_avro::Codec::Deflate(Default::default());
        let mut writer = apache_avro::Writer::append_to_with_codec(&schema, bytes, codec, marker).unwrap();
        writer.extend(records).unwrap();
        writer.flush().unwrap();
    });
}

fn field<'a>(value: &'a mut Avro, name: &str) -> &'a mut Avro {
    match value {
        Avro::Union(_, inner) => field(inner, name),
        Avro::Array(items) => &mut items[name.parse::<usize>().unwrap()],
        Avro::Record(fields) => &mut fields.iter_mut().find(|(own, _)| own == name).unwrap().1,
        other => unreachable!("{other:?} has no {name}"),
    }
}

fn set(record: &mut Avro, path: &str, value: Avro) {
    match path.split('.').fold(record, field) {
        target @ Avro::Union(..) => *target = Avro::Union((value != Avro::Null).into(), value.into()),
        target => *target = value,
    }
}
