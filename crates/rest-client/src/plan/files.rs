//! The files of a plan, from the protocol's JSON.

use std::sync::Arc;

use sastrugi_catalog::{PlannedFile, ScanRequest};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::{Error, Field, FieldId, FileFormat, Partition, Result, SpecId, Type, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use super::filter;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct FileScanTask {
    data_file: ContentFile,
    delete_file_references: Option<Vec<usize>>,
    residual_filter: Option<Json>,
}

/// Column statistics are not asked for: servers disagree on how a bound is written.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct ContentFile {
    content: String,
    file_path: String,
    file_format: String,
    spec_id: SpecId,
    #[serde(default)]
    partition: Json,
    file_size_in_bytes: u64,
    record_count: u64,
    key_metadata: Option<String>,
    split_offsets: Option<Vec<i64>>,
    first_row_id: Option<i64>,
    equality_ids: Option<Vec<FieldId>>,
    content_offset: Option<u64>,
    content_size_in_bytes: Option<u64>,
}

/// `sent` is the filter that the server was given.
pub(super) fn resolve(
    scan: &ScanRequest,
    sent: &Json,
    tasks: &[FileScanTask],
    deletes: &[ContentFile],
) -> Result<Vec<PlannedFile>> {
    let mut described: Vec<Option<Arc<DataFile>>> = vec![None; deletes.len()];
    let mut last_residual = (sent, BoundExpr::True);
    let mut files = Vec::with_capacity(tasks.len());
    for task in tasks {
        let path = &task.data_file.file_path;
        let data = task.data_file.describe(scan, None)?;
        let applying = task.delete_file_references.iter().flatten().map(|&index| {
            let missing = || Error::corrupt(format_args!("the plan lacks its delete file {index}")).with_file(path);
            match deletes.get(index).zip(described.get_mut(index)).ok_or_else(missing)? {
                (_, Some(known)) => Ok(Arc::clone(known)),
                (file, slot) => Ok(Arc::clone(slot.insert(Arc::new(file.describe(scan, Some(path))?)))),
            }
        });
        let applying = applying.collect::<Result<_>>()?;

        // The residual is usually what is left of our own filter, but it can also carry a row policy.
        let residual = task.residual_filter.as_ref().unwrap_or(sent);
        if residual != last_residual.0 {
            let parsed = if residual == sent { BoundExpr::True } else { filter::parse(residual, scan.schema())? };
            last_residual = (residual, parsed);
        }
        files.push(PlannedFile::new(data, applying).with_restriction(last_residual.1.clone()));
    }
    Ok(files)
}

impl ContentFile {
    /// `deletes_from` is `None` for a data file. A deletion vector belongs to the data file that refers to it.
    fn describe(&self, scan: &ScanRequest, deletes_from: Option<&str>) -> Result<DataFile> {
        let at_fault = |error: Error| error.with_file(&self.file_path);
        let content = match (self.content.to_ascii_lowercase().replace('_', "-").as_str(), deletes_from) {
            ("data", None) => FileContent::Data,
            ("position-deletes", Some(_)) => FileContent::PositionDeletes,
            ("equality-deletes", Some(_)) => FileContent::EqualityDeletes,
            (other, _) => return Err(at_fault(Error::corrupt(format_args!("the content {other:?} is out of place")))),
        };
        if self.key_metadata.is_some() {
            return Err(at_fault(Error::unsupported("reading an encrypted file")));
        }
        let format: FileFormat = self.file_format.parse().map_err(at_fault)?;
        let mut file = DataFile::builder(&self.file_path, format)
            .content(content)
            .partition(self.spec_id, self.partition(scan).map_err(at_fault)?)
            .record_count(self.record_count)
            .file_size(self.file_size_in_bytes);
        let usable = |offsets: &&Vec<i64>| offsets.is_sorted() && offsets.iter().all(|offset| *offset >= 0);
        file = file.split_offsets(self.split_offsets.iter().filter(usable).flatten().copied());
        if content == FileContent::EqualityDeletes {
            file = file.equality_ids(self.equality_ids.iter().flatten().copied());
        }
        if let (FileFormat::Puffin, Some(data), Some(offset), Some(size)) =
            (format, deletes_from, self.content_offset, self.content_size_in_bytes)
        {
            file = file.referenced_data_file(data).content_range(offset, size);
        }
        self.first_row_id.into_iter().fold(file, |file, id| file.first_row_id(id)).build()
    }

    /// A list in the order of the spec or, from older servers, an object by field id that leaves out nulls.
    fn partition(&self, scan: &ScanRequest) -> Result<Partition> {
        let metadata = scan.table().metadata();
        let spec = metadata
            .spec(self.spec_id)
            .ok_or_else(|| Error::corrupt(format_args!("the table has no partition spec {}", self.spec_id)))?;
        let types =
            spec.partition_type(|id| scan.schema().field(id).or_else(|| metadata.find_field(id)).map(Field::ty));
        let values = types.fields().iter().enumerate().map(|(position, field)| {
            let json = match &self.partition {
                Json::Array(values) if values.len() == types.fields().len() => values.get(position),
                Json::Object(values) => values.get(&field.id().to_string()),
                _ => return Err(Error::corrupt(format_args!("its partition does not fit the spec {}", self.spec_id))),
            };
            json.filter(|_| *field.ty() != Type::Unknown).map_or(Ok(None), |json| Value::from_json(json, field.ty()))
        });
        values.collect()
    }
}
