//! The clauses of `ALTER TABLE` for branches and tags.

use std::time::Duration;

use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_catalog::Table;
use sastrugi_spec::table::Revision;
use sastrugi_spec::{Error, SnapshotId};
use sastrugi_writer::{Retention, UpdateRefs};

use crate::error::Result;
use crate::sql::cursor::Cursor;

/// Reads a change of a branch or a tag, if one comes next. Their names never fold.
pub(super) fn reference_change(cursor: &mut Cursor<'_>, table: &Table) -> Result<Option<UpdateRefs>> {
    let mut ahead = cursor.clone();
    let Some(verb) = ["CREATE OR REPLACE", "CREATE", "REPLACE", "DROP"].into_iter().find(|verb| ahead.accept(verb))
    else {
        return Ok(None);
    };
    let is_branch = ahead.sees("BRANCH");
    // `DROP tag` alone drops a column.
    if !ahead.accept_any(&["BRANCH", "TAG"]) || !matches!(ahead.peek(0), Token::Word(_)) {
        return Ok(None);
    }
    *cursor = ahead;
    let is_conditional = cursor.accept(if verb == "DROP" { "IF EXISTS" } else { "IF NOT EXISTS" });
    let (name, update) = (cursor.identifier()?.value, UpdateRefs::new(table));
    let exists = table.metadata().refs().contains_key(&name);
    if verb == "DROP" {
        return Ok(Some(match is_branch {
            _ if is_conditional && !exists => update,
            true => update.drop_branch(name),
            false => update.drop_tag(name),
        }));
    }
    if verb == "REPLACE" && !exists {
        return Err(Error::not_found(format_args!("there is no branch or tag {name:?}")).into());
    }
    let at = match cursor.accept("AS OF VERSION") {
        true if matches!(cursor.peek(0), Token::SingleQuotedString(_)) => Revision::Reference(cursor.string()?),
        true => Revision::Snapshot(SnapshotId(cursor.number()?)),
        false => Revision::Reference("main".to_owned()),
    };
    let retention = retention(cursor)?;
    let update = match (verb == "CREATE", is_branch) {
        _ if is_conditional && exists => return Ok(Some(update)),
        (true, true) => update.create_branch(&name, at),
        (true, false) => update.create_tag(&name, at),
        (false, true) => update.replace_branch(&name, at),
        (false, false) => update.replace_tag(&name, at),
    };
    Ok(Some(retention.into_iter().fold(update, |update, retention| update.set_retention(&name, retention))))
}

/// `[RETAIN 7 DAYS] [WITH SNAPSHOT RETENTION [2 SNAPSHOTS] [3 DAYS]]`
fn retention(cursor: &mut Cursor<'_>) -> Result<Option<Retention>> {
    let (mut retention, before) = (Retention::new(), cursor.rest().len());
    if cursor.accept("RETAIN") {
        let count = cursor.number()?;
        retention = retention.max_ref_age(age(count, cursor)?);
    }
    if cursor.accept("WITH SNAPSHOT RETENTION") {
        while matches!(cursor.peek(0), Token::Number(..)) {
            let count = cursor.number()?;
            retention = match cursor.accept("SNAPSHOTS") {
                true => retention.min_snapshots_to_keep(count),
                false => retention.max_snapshot_age(age(count, cursor)?),
            };
        }
    }
    Ok((cursor.rest().len() < before).then_some(retention))
}

fn age(count: u32, cursor: &mut Cursor<'_>) -> Result<Duration> {
    match [("DAYS", 86_400), ("HOURS", 3600), ("MINUTES", 60)].into_iter().find(|(unit, _)| cursor.accept(unit)) {
        Some((_, seconds)) => Ok(Duration::from_secs(u64::from(count) * seconds)),
        None => cursor.expected("DAYS, HOURS or MINUTES"),
    }
}
