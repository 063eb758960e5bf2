//! Time travel: which snapshot a scan reads, and with which schema.

use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Revision, Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result, Schema};

/// A revision, or `None` for the current snapshot. A table that has never been written to has no snapshot.
pub(crate) fn version_at<'a>(
    revision: Option<&Revision>,
    metadata: &'a TableMetadata,
) -> Result<(Option<&'a Snapshot>, &'a Schema)> {
    let is_main = |revision: &&Revision| matches!(revision, Revision::Reference(name) if name == MAIN_BRANCH);
    let Some(revision) = revision.filter(|revision| !is_main(revision)) else {
        return Ok((metadata.current_snapshot(), metadata.current_schema()));
    };
    let snapshot = revision.resolve(metadata)?;
    let is_branch = |name: &String| metadata.refs().get(name).is_some_and(|it| it.kind() == RefKind::Branch);
    let schema = match snapshot.schema_id() {
        Some(id) if !matches!(revision, Revision::Reference(name) if is_branch(name)) => {
            metadata.schema(id).ok_or_else(|| {
                Error::corrupt(format_args!("snapshot {} has schema {id}, which the table lacks", snapshot.id()))
            })?
        }
        _ => metadata.current_schema(),
    };
    Ok((Some(snapshot), schema))
}
