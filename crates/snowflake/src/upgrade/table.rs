//! What SQL tells of one Iceberg table, and the statements that both the upgrade and the restore use.

use sastrugi_spec::{Error, ErrorKind, Result, Value};

use crate::dialect::{Identifier, ObjectName, literal, string_literal};
use crate::sql::{Client, TextRow};

pub(super) struct IcebergTable {
    pub(super) client: Client,
    /// With its database and schema.
    pub(super) name: ObjectName,
    /// Its row in `SHOW ICEBERG TABLES`.
    pub(super) listing: TextRow,
    pub(super) version: u8,
}

impl IcebergTable {
    pub(super) async fn find(client: &Client, name: &ObjectName) -> Result<Self> {
        let listing = show(client, "ICEBERG TABLES", name).await?;
        let listing = listing.ok_or_else(|| Error::not_found("the role can see no Iceberg table of that name"))?;
        let name = listed_name(&listing)?;
        Ok(Self { version: version(client, &name).await?, client: client.clone(), name, listing })
    }

    /// The catalog integration, unless Snowflake manages the table.
    pub(super) fn integration(&self) -> Option<&str> {
        self.listing.get("catalog_name").filter(|catalog| *catalog != "SNOWFLAKE")
    }

    pub(super) fn sibling(&self, suffix: &str) -> Result<ObjectName> {
        Ok(self.name.with_name(Identifier::exact(format!("{}{suffix}", self.name.name().as_str()))?))
    }

    /// The statement that clones it. A transient table has only transient clones.
    pub(super) async fn clone_statement(&self, clone: &ObjectName) -> Result<String> {
        let listing = show(&self.client, "TABLES", &self.name).await?;
        let transient = if listing.is_some_and(|row| row.get("kind") == Some("TRANSIENT")) { "TRANSIENT " } else { "" };
        Ok(format!("CREATE {transient}ICEBERG TABLE {clone} CLONE {}", self.name))
    }

    /// Makes a clone, and drops it again if `work` fails.
    pub(super) async fn with_clone<T>(
        &self,
        clone: &ObjectName,
        statement: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match self.client.execute(statement).await {
            Err(error) if may_have_run(&error) => return Err(harmless(error).with_hint(may_remain(clone))),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(error.with_hint(format_args!("if an earlier run left it, DROP ICEBERG TABLE {clone}")));
            }
            created => created?,
        };
        match work.await {
            Err(error) if error.kind() == ErrorKind::CommitStateUnknown => Err(error),
            Err(error) if self.drop_clone(clone).await.is_err() => Err(error.with_hint(may_remain(clone))),
            outcome => outcome,
        }
    }

    pub(super) async fn drop_clone(&self, clone: &ObjectName) -> Result<()> {
        self.client.execute(format!("DROP ICEBERG TABLE {clone}")).await.map(drop)
    }
}

pub(super) fn may_remain(clone: &ObjectName) -> String {
    format!("a clone may remain: DROP ICEBERG TABLE IF EXISTS {clone}")
}

/// An internal error, a cancellation or a reply that makes no sense can also come after the statement took effect.
pub(super) fn may_have_run(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::CommitStateUnknown | ErrorKind::Unavailable)
}

/// An unknown outcome of a statement on a clone leaves no doubt about the table.
pub(super) fn harmless(error: Error) -> Error {
    if error.kind() == ErrorKind::CommitStateUnknown { error.with_kind(ErrorKind::Unavailable) } else { error }
}

pub(super) async fn rows(client: &Client, sql: String) -> Result<Vec<TextRow>> {
    client.query(sql).await.map_err(harmless)?.into_text().await
}

/// Like [`rows`], where what the role may not see is no error.
pub(super) async fn rows_if_allowed(client: &Client, sql: String) -> Result<Option<Vec<TextRow>>> {
    match rows(client, sql).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unauthorized) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) async fn number(client: &Client, sql: String) -> Result<i64> {
    let rows = rows(client, sql.clone()).await?;
    rows.first().and_then(|row| row.at(0)?.parse().ok()).ok_or_else(|| unexpected(&sql))
}

/// The row for exactly this name. `LIKE` ignores case and has wildcards, so it only narrows the list.
pub(super) async fn show(client: &Client, kind: &str, name: &ObjectName) -> Result<Option<TextRow>> {
    let schema = name.schema().ok_or_else(|| Error::invalid("name the table with its schema, as schema.table"))?;
    let schema = ObjectName::new(name.database().into_iter().chain([schema]).cloned())?;
    let pattern = string_literal(&name.name().as_str().replace('\\', "_"));
    let listed = rows(client, format!("SHOW {kind} LIKE {pattern} IN SCHEMA {schema}")).await?;
    Ok(listed.into_iter().find(|row| row.get("name") == Some(name.name().as_str())))
}

pub(super) fn listed_name(row: &TextRow) -> Result<ObjectName> {
    let part = |column| Identifier::exact(row.get(column).ok_or_else(|| unexpected("SHOW"))?);
    ObjectName::new([part("database_name")?, part("schema_name")?, part("name")?])
}

pub(super) async fn parameter(client: &Client, table: &ObjectName, key: &str) -> Result<Option<u32>> {
    let listed = rows(client, format!("SHOW PARAMETERS LIKE '{key}' IN TABLE {table}")).await?;
    let is_ours = |row: &&TextRow| row.get("key").is_none_or(|listed| listed == key);
    Ok(listed.iter().find(is_ours).and_then(|row| row.get("value")?.parse().ok()))
}

pub(super) async fn version(client: &Client, table: &ObjectName) -> Result<u8> {
    let version = parameter(client, table, "ICEBERG_VERSION").await?;
    version
        .and_then(|version| version.try_into().ok())
        .ok_or_else(|| unexpected("SHOW PARAMETERS LIKE 'ICEBERG_VERSION'"))
}

pub(super) fn instant(ms: i64) -> Value {
    Value::Timestamptz(ms.saturating_mul(1000))
}

pub(super) fn at(ms: i64) -> Result<String> {
    Ok(format!("AT (TIMESTAMP => {})", literal(&instant(ms))?))
}

/// Whether a name that Snowflake printed, with or without quotes, is that of `table`.
pub(super) fn names(printed: &str, table: &ObjectName) -> bool {
    let parts = [table.database(), table.schema(), Some(table.name())];
    let bare = parts.into_iter().flatten().map(Identifier::as_str).collect::<Vec<_>>().join(".");
    // Snowflake prints names as they are stored, so a bare one in small letters must not be folded.
    printed.trim() == bare || (printed.contains('"') && ObjectName::parse(printed).is_ok_and(|name| name == *table))
}

fn unexpected(statement: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("Snowflake's answer to {statement} lacks what it should have"))
}
