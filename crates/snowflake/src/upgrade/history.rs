//! Finding a table's upgrade in the query history.

use sastrugi_spec::{Error, Result};

use super::table::{IcebergTable, rows};
use crate::dialect::{Identifier, ObjectName};
use crate::sql::{TextRow, without_leading_comments};

/// The last moment before the table's latest upgrade began, in milliseconds.
pub(super) async fn before_upgrade(table: &IcebergTable) -> Result<i64> {
    let database = table.name.database().map(|database| format!("{database}.")).unwrap_or_default();
    let sql = format!(
        "SELECT query_text, database_name, schema_name, DATE_PART(EPOCH_MILLISECOND, start_time) AS start_ms \
         FROM TABLE({database}INFORMATION_SCHEMA.QUERY_HISTORY(RESULT_LIMIT => 10000)) \
         WHERE execution_status = 'SUCCESS' AND query_text ILIKE '%UPGRADE%TO%ICEBERG%VERSION%3%'"
    );
    let history = rows(&table.client, sql).await?;
    let ours = history.iter().filter(|query| upgraded_table(query).as_ref() == Some(&table.name));
    let start = ours.filter_map(|query| query.get("start_ms")?.parse::<i64>().ok()).max();
    start.map(|start| start.saturating_sub(1)).ok_or_else(|| {
        Error::not_found("its upgrade is not among the last 10,000 queries of seven days that the role can see")
            .with_hint("give a time from before it")
    })
}

/// The table that a statement upgraded. A match by `LIKE` alone would also take its clones and its namesakes.
fn upgraded_table(query: &TextRow) -> Option<ObjectName> {
    let text = without_leading_comments(query.get("query_text")?);
    let rest = after_words(text, &["ALTER", "ICEBERG", "TABLE"])?;
    let rest = after_words(rest, &["IF", "EXISTS"]).unwrap_or(rest);
    let upper = rest.to_ascii_uppercase();
    let mut ends = upper.match_indices("UPGRADE").map(|(place, _)| place);
    let is_clause = |place: usize| after_words(&rest[place..], &["UPGRADE", "TO", "ICEBERG", "VERSION"]).is_some();
    let name = ends.find_map(|place| ObjectName::parse(&rest[..place]).ok().filter(|_| is_clause(place)))?;

    let context = |column| Identifier::exact(query.get(column)?).ok();
    let database = name.database().cloned().or_else(|| context("database_name"))?;
    let schema = name.schema().cloned().or_else(|| context("schema_name"))?;
    ObjectName::new([database, schema, name.name().clone()]).ok()
}

fn after_words<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
    words.iter().try_fold(text, |text, word| {
        let (first, rest) = text.trim_start().split_once(char::is_whitespace)?;
        first.eq_ignore_ascii_case(word).then_some(rest)
    })
}
