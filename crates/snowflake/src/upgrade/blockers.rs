//! Finding what keeps Snowflake from upgrading a table.

use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::manifest::ManifestContent;

use super::table::{IcebergTable, rows, rows_if_allowed};
use super::{BlockerKind, ConsequenceKind, UpgradePlan};
use crate::dialect::Identifier;
use crate::sql::TextRow;

pub(super) async fn find(table: &IcebergTable, files: Option<&Table>, plan: &mut UpgradePlan) -> Result<()> {
    if table.version < 2 {
        let fix = "upgrade it in its own catalog with `sastrugi upgrade`, and refresh it in Snowflake";
        plan.block(BlockerKind::OldVersion, "Snowflake upgrades only from format version 2", fix);
    }
    match table.integration() {
        Some(integration) => catalog(table, &printed_name(integration)?, plan).await?,
        None => volume(table, plan).await?,
    }
    position_deletes(files, plan).await;
    defaults(table, plan).await
}

/// Listings print some names in quotes, and others as they are stored.
fn printed_name(text: &str) -> Result<Identifier> {
    if text.starts_with('"') { Identifier::parse(text) } else { Identifier::exact(text) }
}

fn property(described: &[TextRow], name: &str) -> Option<String> {
    let row = described.iter().find(|row| row.get("property") == Some(name))?;
    Some(row.get("property_value")?.to_ascii_uppercase())
}

async fn catalog(table: &IcebergTable, integration: &Identifier, plan: &mut UpgradePlan) -> Result<()> {
    let Some(described) = rows_if_allowed(&table.client, format!("DESC CATALOG INTEGRATION {integration}")).await?
    else {
        plan.unchecked.push(format!("the catalog's source, since the role may not describe {integration}"));
        return Ok(());
    };
    let copy = format!("copy it: CREATE ICEBERG TABLE … ICEBERG_VERSION = 3 AS SELECT * FROM {}", table.name);
    match (property(&described, "TABLE_FORMAT").as_deref(), property(&described, "CATALOG_SOURCE").as_deref()) {
        (Some("DELTA"), _) => plan.block(BlockerKind::DeltaDirect, "it is a Delta Direct table", copy),
        (Some("NONE"), _) => plan.block(BlockerKind::ParquetDirect, "it is a Parquet Direct table", copy),
        (_, Some("ICEBERG_REST")) => {}
        (_, Some(source @ ("GLUE" | "OBJECT_STORE"))) => plan.block(
            BlockerKind::CatalogSource,
            format_args!("its catalog integration {integration} has CATALOG_SOURCE = {source}"),
            "move it to an integration with CATALOG_SOURCE = ICEBERG_REST, or upgrade it in its own catalog with \
             `sastrugi upgrade TABLE --to 3` and refresh it in Snowflake",
        ),
        (_, source) => plan.unchecked.push(format!(
            "whether CATALOG_SOURCE = {} qualifies, which Snowflake does not say",
            source.unwrap_or("(none)")
        )),
    }
    Ok(())
}

async fn volume(table: &IcebergTable, plan: &mut UpgradePlan) -> Result<()> {
    let name = table.listing.get("external_volume_name").filter(|name| !["", "SNOWFLAKE_MANAGED"].contains(name));
    let Some(volume) = name.map(printed_name).transpose()? else { return Ok(()) };
    let described = rows_if_allowed(&table.client, format!("DESC EXTERNAL VOLUME {volume}")).await?;
    let allows_writes = described.and_then(|described| property(&described, "ALLOW_WRITES"));
    let listed = table.listing.get("can_write_metadata").map(str::to_ascii_uppercase);
    match allows_writes.or(listed).as_deref() {
        Some("FALSE" | "N") => plan.block(
            BlockerKind::ReadOnlyVolume,
            format_args!("its external volume {volume} does not allow writes"),
            format_args!("ALTER EXTERNAL VOLUME {volume} SET ALLOW_WRITES = TRUE"),
        ),
        Some(_) => {}
        None => plan.unchecked.push(format!("whether {volume} allows writes, since the role may not describe it")),
    }
    Ok(())
}

/// No SQL shows them, so they are looked for in the current snapshot.
async fn position_deletes(files: Option<&Table>, plan: &mut UpgradePlan) {
    let Some(files) = files else {
        return plan
            .unchecked
            .push("position delete files, since the table's Iceberg metadata is not at hand".to_owned());
    };
    let Some(snapshot) = files.metadata().current_snapshot() else { return };
    let has_some = match (files.manifests(snapshot).await, snapshot.summary().count("total-position-deletes")) {
        (Ok(manifests), _) => {
            manifests.iter().any(|it| it.content() == ManifestContent::Deletes && it.may_have_live_files())
        }
        (Err(_), Some(deleted)) => deleted > 0,
        (Err(error), None) => return plan.unchecked.push(format!("position delete files: {error}")),
    };
    if has_some {
        let statement = format!("ALTER ICEBERG TABLE {} OPTIMIZE (REMOVE_POSITION_DELETES)", plan.table);
        let fix = format!("{statement}; it needs OWNERSHIP, and the files that it rewrites lose their clustering");
        plan.block(BlockerKind::PositionDeletes, "it has position delete files", fix);
    }
}

async fn defaults(table: &IcebergTable, plan: &mut UpgradePlan) -> Result<()> {
    for row in rows(&table.client, format!("DESC TABLE {}", table.name)).await? {
        let Some((name, default)) = row.get("name").zip(row.get("default")).filter(|(_, it)| !is_literal(it)) else {
            continue;
        };
        let column = Identifier::exact(name)?;
        let found = format!("the default of {column} is not a literal: {default}");
        if plan.is_managed {
            let effect = "unless it folds to a constant, only Snowflake's own writes apply it, and the table gets \
                          ALLOW_V3_EXPRESSION_DEFAULTS = TRUE";
            plan.note(ConsequenceKind::ExpressionDefault, format_args!("{found}; {effect}"));
        } else {
            let fix = format!("ALTER ICEBERG TABLE {} ALTER COLUMN {column} DROP DEFAULT", table.name);
            plan.block(BlockerKind::NonLiteralDefault, found, fix);
        }
    }
    Ok(())
}

/// Whether it is one constant, perhaps with a type before it or a cast around it.
fn is_literal(default: &str) -> bool {
    let upper = default.trim().to_ascii_uppercase();
    let cast = upper.strip_prefix("CAST(").and_then(|inner| inner.rsplit_once(" AS ")).map(|(value, _)| value);
    let is_type = |ty: &str| ty.parse::<crate::dialect::SqlType>().is_ok();
    let value = cast.or_else(|| upper.rsplit_once("::").filter(|(_, ty)| is_type(ty)).map(|(value, _)| value));
    let value = value.unwrap_or(&upper).trim_start_matches('(').trim_end_matches(')').trim();
    match value.split_once('\'') {
        Some((ty, rest)) => {
            let inside =
                rest.strip_suffix('\'').map(|text| text.replace(r"\\", "").replace(r"\'", "").replace("''", ""));
            (matches!(ty.trim(), "" | "X") || is_type(ty)) && inside.is_some_and(|text| !text.contains('\''))
        }
        None => matches!(value, "" | "NULL" | "TRUE" | "FALSE") || value.parse::<f64>().is_ok_and(f64::is_finite),
    }
}
