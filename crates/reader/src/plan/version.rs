//! Time travel: which snapshot a scan reads, and with which schema.

use sastrugi_spec::internal::name_hint;
use sastrugi_spec::table::{RefKind, Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result, Schema, SnapshotId, Value};

#[derive(Clone, Debug)]
pub(crate) enum Version {
    Current,
    Snapshot(SnapshotId),
    AsOf(i64),
    Reference(String),
}

impl Version {
    /// There is no snapshot if the table has never been written to.
    pub(crate) fn resolve<'a>(&self, metadata: &'a TableMetadata) -> Result<(Option<&'a Snapshot>, &'a Schema)> {
        let by_id =
            |id| metadata.snapshot(id).ok_or_else(|| Error::not_found(format_args!("there is no snapshot {id}")));
        let snapshot = match self {
            Self::Current => return Ok((metadata.current_snapshot(), metadata.current_schema())),
            Self::Snapshot(id) => by_id(*id)?,
            Self::AsOf(timestamp_ms) => metadata.snapshot_as_of(*timestamp_ms).ok_or_else(|| {
                let time = Value::Timestamptz(timestamp_ms.saturating_mul(1000));
                Error::not_found(format_args!("the table's history has no snapshot as of {time}"))
            })?,
            Self::Reference(name) => match metadata.refs().get(name) {
                Some(branch) if branch.kind() == RefKind::Branch => {
                    return Ok((Some(by_id(branch.snapshot_id())?), metadata.current_schema()));
                }
                Some(tag) => by_id(tag.snapshot_id())?,
                None if name == "main" => return Self::Current.resolve(metadata),
                None => {
                    let hint = name_hint(name, metadata.refs().keys().map(String::as_str));
                    return Err(Error::not_found(format_args!("there is no branch or tag {name:?}{hint}")));
                }
            },
        };
        let schema = match snapshot.schema_id() {
            None => metadata.current_schema(),
            Some(id) => metadata.schema(id).ok_or_else(|| {
                Error::corrupt(format_args!("snapshot {} has schema {id}, which the table lacks", snapshot.id()))
            })?,
        };
        Ok((Some(snapshot), schema))
    }
}
