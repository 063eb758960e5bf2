//! Keeping metadata columns out of `*`.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName, SelectItem, TableFactor};
use datafusion::sql::sqlparser::tokenizer::Location;

use super::{end_of, identifiers};

/// `extras` has the metadata columns that each table has been given.
pub(super) fn exclude(extras: &HashMap<Location, Vec<String>>, select: &mut ast::Select) {
    let (mut pending, mut tables): (Vec<_>, Vec<_>) = (select.from.iter().collect(), Vec::new());
    while let Some(from) = pending.pop() {
        for factor in [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)) {
            match factor {
                TableFactor::NestedJoin { table_with_joins, .. } => pending.push(table_with_joins),
                TableFactor::Table { name, alias, .. } => {
                    let called = alias.as_ref().map(|alias| alias.name.clone()).or_else(|| identifiers(name).pop());
                    tables.extend(called.zip(end_of(name).and_then(|end| extras.get(&end))));
                }
                _ => {}
            }
        }
    }
    for item in &mut select.projection {
        let (qualifier, options) = match item {
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                (identifiers(name).pop(), options)
            }
            _ => continue,
        };
        let covered = tables.iter().filter(|(called, _)| qualifier.as_ref().is_none_or(|it| it.value == called.value));
        let names = covered.flat_map(|(_, extras)| *extras).collect::<std::collections::BTreeSet<_>>();
        let mut hidden: Vec<ObjectName> =
            names.into_iter().map(|name| vec![Ident::with_quote('"', name)].into()).collect();
        if !hidden.is_empty() {
            match options.opt_exclude.take() {
                Some(ast::ExcludeSelectItem::Single(name)) => hidden.push(name),
                Some(ast::ExcludeSelectItem::Multiple(names)) => hidden.extend(names),
                None => {}
            }
            options.opt_exclude = Some(ast::ExcludeSelectItem::Multiple(hidden));
        }
    }
}
