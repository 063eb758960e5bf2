//! Finding what an upgrade will bring about.

use sastrugi_spec::{ErrorKind, Result};
use serde_json::Value as Json;

use super::table::{IcebergTable, names, parameter, rows};
use super::{ConsequenceKind, UpgradePlan, streams};

pub(super) async fn find(table: &IcebergTable, plan: &mut UpgradePlan) -> Result<()> {
    plan.note(
        ConsequenceKind::Access,
        "every engine that uses the table must then support format version 3; UPDATE, DELETE and MERGE wait while the \
         upgrade runs",
    );
    retention(table, plan).await?;
    match streams::of(table).await? {
        Some(streams) => streams.iter().for_each(|stream| {
            let message =
                format!("the stream {} breaks if it uses METADATA$ROW_ID; then: {}", stream.name, stream.recreate);
            plan.note(ConsequenceKind::Stream, message);
        }),
        None => plan.unchecked.push("streams, which break if they use METADATA$ROW_ID".to_owned()),
    }
    dynamic_tables(table, plan).await?;
    plan.note(
        ConsequenceKind::Replication,
        "if the database is replicated, upgrade only in the source account, and let the replicas refresh before any \
         failover, or the refresh after it fails",
    );
    Ok(())
}

async fn retention(table: &IcebergTable, plan: &mut UpgradePlan) -> Result<()> {
    let window = match plan.is_managed {
        false => "an externally managed table cannot be cloned, so there is no rehearsal and no restore".to_owned(),
        true => match parameter(&table.client, &table.name, "DATA_RETENTION_TIME_IN_DAYS").await? {
            Some(0) => "DATA_RETENTION_TIME_IN_DAYS is 0, so there is no restore: raise it first".to_owned(),
            Some(days) => format!("version 2 can be restored only within DATA_RETENTION_TIME_IN_DAYS, which is {days}"),
            None => "version 2 can be restored only within DATA_RETENTION_TIME_IN_DAYS, which is not known".to_owned(),
        },
    };
    plan.note(ConsequenceKind::Retention, format_args!("there is no downgrade, and {window}"));
    Ok(())
}

async fn dynamic_tables(table: &IcebergTable, plan: &mut UpgradePlan) -> Result<()> {
    const UNCHECKED: &str = "which dynamic tables read it, and will refresh in full once";
    let database = table.name.database().map(|database| format!("{database}.")).unwrap_or_default();
    let graph = format!("TABLE({database}INFORMATION_SCHEMA.DYNAMIC_TABLE_GRAPH_HISTORY())");
    let listed = match rows(&table.client, format!("SELECT qualified_name, inputs FROM {graph}")).await {
        Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
        // Unlike the other look-ups, this one needs a warehouse.
        Err(error) => {
            plan.unchecked.push(format!("{UNCHECKED}: {error}"));
            return Ok(());
        }
        Ok(listed) => listed,
    };
    for row in &listed {
        let inputs: Json = row.get("inputs").and_then(|inputs| serde_json::from_str(inputs).ok()).unwrap_or_default();
        let mut inputs = inputs.as_array().into_iter().flatten().filter_map(|input| input["name"].as_str());
        if let Some(name) = row.get("qualified_name").filter(|_| inputs.any(|input| names(input, &table.name))) {
            plan.note(ConsequenceKind::DynamicTable, format_args!("the dynamic table {name} refreshes in full, once"));
        }
    }
    if listed.iter().any(|row| row.get("inputs").is_none()) {
        plan.unchecked.push(format!("{UNCHECKED}, among those that the role may not MONITOR"));
    }
    Ok(())
}
