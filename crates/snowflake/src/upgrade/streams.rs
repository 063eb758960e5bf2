//! The streams that watch a table.

use sastrugi_spec::Result;

use super::table::{IcebergTable, listed_name, names, rows_if_allowed};
use crate::dialect::ObjectName;
use crate::sql::TextRow;

/// Snowflake lists no more than this many objects.
const MAX_LISTED: usize = 10_000;

pub(super) struct Stream {
    pub(super) name: ObjectName,
    /// The statement that makes it anew.
    pub(super) recreate: String,
}

/// Those on the table or on a view of it that the role can see, or `None` if they cannot all be listed.
pub(super) async fn of(table: &IcebergTable) -> Result<Option<Vec<Stream>>> {
    let listed = rows_if_allowed(&table.client, "SHOW STREAMS IN ACCOUNT".to_owned()).await?;
    let Some(listed) = listed.filter(|listed| listed.len() < MAX_LISTED) else { return Ok(None) };
    listed.iter().filter_map(|row| stream(row, &table.name).transpose()).collect::<Result<_>>().map(Some)
}

fn stream(row: &TextRow, table: &ObjectName) -> Result<Option<Stream>> {
    let watched = row.get("table_name").unwrap_or_default();
    let is_base = || row.get("base_tables").unwrap_or_default().split(',').any(|base| names(base, table));
    let source = match ObjectName::parse(watched) {
        _ if names(watched, table) => format!("TABLE {table}"),
        Ok(view) if is_base() => format!("VIEW {view}"),
        Err(_) if is_base() => "VIEW <its view>".to_owned(),
        _ => return Ok(None),
    };
    let mode = match row.get("mode") {
        Some("APPEND_ONLY") => " APPEND_ONLY = TRUE",
        Some("INSERT_ONLY") => " INSERT_ONLY = TRUE",
        _ => "",
    };
    let name = listed_name(row)?;
    Ok(Some(Stream { recreate: format!("CREATE OR REPLACE STREAM {name} COPY GRANTS ON {source}{mode}"), name }))
}
