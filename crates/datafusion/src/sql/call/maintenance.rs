//! The procedures that run the maintenance actions.

use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_catalog::Table;
use sastrugi_maintenance::{Analyze, Clean, Compact, Erase, Expire, RewriteDeletes, RewriteManifests, Upgrade, Verify};
use sastrugi_spec::{ColumnPath, IdentifierCase, SnapshotId};

use super::arguments::{Arguments, parse};
use super::{Columns, numbers};
use crate::error::{Result, invalid, unsupported};
use crate::sql::cursor::Cursor;
use crate::sql::names::{column_path, in_quotes};
use crate::sql::results::texts;
use crate::sql::text::{Offsets, tokenize};

/// A filter or a sort order in which each word that folds to the name of a field is that name, in quotes.
fn with_exact_names(text: &str, table: &Table, case: IdentifierCase) -> Result<String> {
    if case == table.metadata().current_schema().identifier_case() {
        return Ok(text.to_owned());
    }
    let (schema, tokens, mut offsets) = (table.metadata().current_schema(), tokenize(text)?, Offsets::new(text));
    let words = tokens.chunks(1).zip(1..).map(|(token, next)| match &token[0].token {
        Token::Word(word)
            if let folded = case.fold(&word.value)
                && word.quote_style.is_none()
                && !tokens
                    .get(next)
                    .is_some_and(|it| matches!(it.token, Token::LParen | Token::SingleQuotedString(_)))
                && schema.all_fields().any(|field| field.name() == folded) =>
        {
            in_quotes(&folded)
        }
        _ => offsets.text_of(token).unwrap_or_default().to_owned(),
    });
    Ok(words.collect::<Vec<_>>().join(" "))
}

fn column(cursor: &mut Cursor<'_>, table: &Table, case: IdentifierCase) -> Result<ColumnPath> {
    Ok(column_path(&cursor.name()?, table.metadata().current_schema().fields(), case))
}

pub(super) async fn compact(table: &Table, case: IdentifierCase, mut arguments: Arguments<'_>) -> Result<Columns> {
    let mut action = arguments.get::<String>("branch")?.into_iter().fold(Compact::new(table), Compact::branch);
    if let Some(filter) = arguments.get::<String>("where")? {
        action = action.filter(with_exact_names(&filter, table, case)?);
    }
    let strategy = arguments.get::<String>("strategy")?.map(|name| name.to_lowercase());
    action = match (strategy.as_deref(), arguments.get::<String>("sort_order")?) {
        (None | Some("binpack"), None) => action,
        (Some("sort"), None) => action.sort(),
        (None | Some("sort"), Some(order)) => {
            let tokens = tokenize(&order)?;
            let cursor = &mut Cursor::new(&tokens);
            if cursor.accept("zorder") {
                let columns = cursor.bracketed(|cursor| column(cursor, table, case))?;
                cursor.finish()?;
                action.z_order(columns)
            } else {
                action.sort_by(with_exact_names(&order, table, case)?)
            }
        }
        _ => return invalid("strategy is binpack, or sort with or without a sort_order"),
    };
    for (key, value) in arguments.map("options")? {
        action = match key.as_str() {
            "target-file-size-bytes" => action.target_file_size(parse(&key, &value)?),
            "max-file-group-size-bytes" => action.group_size(parse(&key, &value)?),
            "min-input-files" => action.min_files(parse(&key, &value)?),
            "delete-ratio-threshold" => action.min_deleted_fraction(parse(&key, &value)?),
            "rewrite-all" if parse(&key, &value)? => action.rewrite_all(),
            "rewrite-all" => action,
            _ => return unsupported(format_args!("the option {key:?}")),
        };
    }
    let report = action.await?;
    Ok(numbers([
        ("rewritten_data_files_count", report.files_rewritten()),
        ("added_data_files_count", report.files_added()),
        ("rewritten_bytes_count", report.bytes_rewritten()),
        ("failed_data_files_count", report.files_skipped()),
        ("removed_delete_files_count", report.delete_files_removed()),
    ]))
}

pub(super) async fn rewrite_manifests(table: &Table) -> Result<Columns> {
    let report = RewriteManifests::new(table).await?;
    Ok(numbers([
        ("rewritten_manifests_count", report.files_removed()),
        ("added_manifests_count", report.files_added()),
    ]))
}

pub(super) async fn rewrite_deletes(table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    // Every file that can be merged is, so these two have nothing to change.
    if let Some((key, _)) =
        arguments.map("options")?.iter().find(|it| it.0 != "rewrite-all" && it.0 != "min-input-files")
    {
        return unsupported(format_args!("the option {key:?}"));
    }
    let report = RewriteDeletes::new(table).await?;
    Ok(numbers([
        ("rewritten_delete_files_count", report.files_removed()),
        ("added_delete_files_count", report.files_added()),
    ]))
}

pub(super) async fn expire(table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    let mut action = arguments.time_ms("older_than")?.into_iter().fold(Expire::new(table), Expire::older_than_ms);
    action = arguments.get("retain_last")?.into_iter().fold(action, Expire::keep);
    match arguments.list("snapshot_ids")? {
        Some(ids) if ids.is_empty() => return invalid("snapshot_ids is empty"),
        ids => action = ids.into_iter().flatten().map(SnapshotId).fold(action, Expire::snapshot),
    }
    arguments.finish()?;
    let report = action.await?;
    Ok(numbers([
        ("expired_snapshots_count", report.snapshots().len()),
        ("deleted_files_count", report.files_deleted().len()),
    ]))
}

pub(super) async fn clean(table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    let action = arguments.time_ms("older_than")?.into_iter().fold(Clean::new(table), Clean::older_than_ms);
    let action = if arguments.flag("dry_run")? { action.dry_run() } else { action };
    arguments.finish()?;
    Ok(vec![("orphan_file_location", texts(action.await?.files_deleted()))])
}

pub(super) async fn analyze(table: &Table, case: IdentifierCase, mut arguments: Arguments<'_>) -> Result<Columns> {
    let mut action = Analyze::new(table);
    if let Some(names) = arguments.list::<String>("columns")? {
        let paths = names.iter().map(|name| match ColumnPath::from(name.as_str()) {
            path if table.metadata().current_schema().find(&path).is_some() => Ok(path),
            _ => Ok(ColumnPath::from(with_exact_names(name, table, case)?.as_str())),
        });
        action = action.columns(paths.collect::<Result<Vec<_>>>()?);
    }
    arguments.finish()?;
    let report = action.await?;
    let counts = report.distinct_counts().values().map(|count| i64::try_from(*count).ok());
    Ok(vec![
        ("column_name", texts(report.distinct_counts().keys())),
        ("distinct_count", Arc::new(counts.collect::<Int64Array>())),
    ])
}

pub(super) async fn erase(table: &Table, case: IdentifierCase, mut arguments: Arguments<'_>) -> Result<Columns> {
    let action =
        Erase::new(table, with_exact_names(&arguments.required::<String>("where", Arguments::get)?, table, case)?);
    if !arguments.flag("confirm")? {
        return invalid("erase_rows also expires the history that holds the rows, for good: give confirm => true");
    }
    let report = action.await?;
    Ok(numbers([
        ("erased_rows_count", report.rows().get("main").copied().unwrap_or(0)),
        ("expired_snapshots_count", report.snapshots().len() as u64),
        ("deleted_files_count", report.files_deleted().len() as u64),
    ]))
}

pub(super) async fn upgrade(table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    let report = Upgrade::new(table, arguments.required("version", Arguments::get)?).await?;
    let number = |version: sastrugi_spec::FormatVersion| parse::<i64>("version", &version.to_string());
    Ok(numbers([
        ("previous_version", number(report.old_version())?),
        ("current_version", number(report.new_version())?),
    ]))
}

pub(super) async fn verify(table: &Table, mut arguments: Arguments<'_>) -> Result<Columns> {
    let action = Verify::new(table);
    let report = if arguments.flag("deep")? { action.deep() } else { action }.await?;
    let findings = || report.findings().iter();
    Ok(vec![
        ("kind", texts(findings().map(|finding| finding.kind().to_string()))),
        ("file", texts(findings().map(|finding| finding.file()))),
        ("message", texts(findings().map(|finding| finding.message()))),
    ])
}
