//! Finding the table, the view or the metadata table that a name stands for.

use std::sync::{Arc, PoisonError};

use datafusion::datasource::ViewTable;
use datafusion::sql::sqlparser::ast::Ident;
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::{Table, TableName};
use sastrugi_reader::MetadataTable;
use sastrugi_spec::table::Revision;
use sastrugi_spec::{Error, ErrorKind, IdentifierCase, SnapshotId};

use super::{Binder, Relation, Source, TemporaryView, view_text};
use crate::error::{Result, invalid, our_cause, unless};
use crate::provider::{MetadataProvider, Version, split_metadata_name};
use crate::sql::names::{Place, Scope, iceberg_catalog, reference};
use crate::{IcebergCatalog, IcebergTable};

/// What may follow the name of a table.
enum Suffix {
    Metadata(MetadataTable),
    Reference(String),
}

/// The parts that name the table in `orders$files`, `orders.files` or `orders.branch_audit`, and the rest.
fn split_suffix(parts: &[String], typed: &str) -> Option<(Vec<String>, Suffix)> {
    let (last, outer) = parts.split_last()?;
    if let Some((table, kind)) = split_metadata_name(last) {
        return Some(([outer, &[table.to_owned()]].concat(), Suffix::Metadata(kind)));
    }
    let suffix = match typed.split_once('_') {
        Some((kind, name)) if ["branch", "tag"].contains(&kind.to_lowercase().as_str()) => {
            Suffix::Reference(name.into())
        }
        _ => Suffix::Metadata(typed.to_lowercase().parse().ok()?),
    };
    (!outer.is_empty()).then(|| (outer.to_vec(), suffix))
}

impl Binder {
    /// Makes the statement see this version of a table.
    pub(crate) fn pin(&self, catalog: &str, table: Table) {
        if let Some(name) = table.name().cloned() {
            let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
            tables.insert((catalog.to_owned(), name), Arc::new(table.into()));
        }
    }

    /// The name under which a catalog is registered.
    pub(crate) fn name_of(&self, catalog: &IcebergCatalog) -> Result<String> {
        let is_it = |name: &String| iceberg_catalog(&self.state, name).is_some_and(|it| it.is_same_as(catalog));
        let name = self.state.catalog_list().catalog_names().into_iter().find(is_it);
        name.map_or_else(|| invalid("a view can be read only where its catalog is registered"), Ok)
    }

    /// Boxed, since views name other views.
    pub(crate) fn relation<'a>(
        &'a self,
        name: &'a [Ident],
        version: Version,
        scope: &'a Scope,
    ) -> BoxFuture<'a, Result<Relation>> {
        async move {
            if let Some(reference) = scope.foreign(&self.state, name) {
                if version.is_some() {
                    return invalid(format_args!("{reference} has no versions, as it is no Iceberg table"));
                }
                if reference.schema() == Some("information_schema") {
                    self.refresh_names().await?;
                }
                let provider = self.state.schema_for_ref(reference.clone())?.table(reference.table()).await?;
                let source = match provider.as_ref().and_then(|it| it.downcast_ref::<TemporaryView>()) {
                    Some(view) => Source::View(Arc::new(ViewTable::new(view.plan(self, scope).await?, None))),
                    None => Source::Foreign(provider.map(|provider| provider.schema())),
                };
                return Ok(Relation { reference, case: IdentifierCase::Exact, source });
            }
            let (place, mut first_miss) = (scope.table_place(&self.state, name)?, None);
            for parts in place.spellings().await? {
                match self.spelled(&place, &parts, &version, scope).await? {
                    Ok((name, source)) => {
                        return Ok(Relation {
                            reference: reference(&place.catalog, &name),
                            case: place.case().await?,
                            source,
                        });
                    }
                    Err(miss) => first_miss = first_miss.or(Some(miss)),
                }
            }
            Err(first_miss.unwrap_or_else(|| Error::not_found("there is no such table")).into())
        }
        .boxed()
    }

    async fn refresh_names(&self) -> Result<()> {
        let names = self.state.catalog_list().catalog_names();
        let catalogs: Vec<_> = names.iter().filter_map(|name| iceberg_catalog(&self.state, name)).collect();
        for catalog in catalogs {
            // An embedded catalog that has not been made yet has no names.
            unless(ErrorKind::NotFound, catalog.refresh_names().await)?;
        }
        Ok(())
    }

    /// The inner error says that nothing has this spelling.
    async fn spelled(
        &self,
        place: &Place,
        parts: &[String],
        version: &Version,
        scope: &Scope,
    ) -> Result<Result<(TableName, Source), Error>> {
        let name = place.table_name(parts)?;
        let miss = match self.load(place, &name).await {
            Ok(table) => return Ok(Ok((name, table_source(place, table, version.clone()).await?))),
            Err(error) => error,
        };
        // Whatever the error, since a catalog without nested namespaces may call `shop.orders.files` a bad request.
        if let Some((parts, suffix)) = place.parts.last().and_then(|typed| split_suffix(parts, &typed.value))
            && let Ok(base) = place.table_name(&parts)
            && miss.kind() != ErrorKind::Unavailable
            && let Some(table) = unless(ErrorKind::NotFound, self.load(place, &base).await)?
        {
            return Ok(Ok(match suffix {
                Suffix::Metadata(kind) => (
                    TableName::new(base.namespace().clone(), format!("{}${kind}", base.name()))?,
                    Source::Metadata(Arc::new(MetadataProvider::new(&table, kind, in_table(&table, version.clone()))?)),
                ),
                Suffix::Reference(_) if version.is_some() => return invalid("a branch or a tag takes no AS OF"),
                Suffix::Reference(name) => (base, table_source(place, table, Some(Revision::Reference(name))).await?),
            }));
        }
        if miss.kind() != ErrorKind::NotFound {
            return Err(miss.into());
        }
        let view = unless(ErrorKind::Unsupported, place.lake().await?.load_view(&name).await);
        let Some(view) = unless(ErrorKind::NotFound, view)?.flatten() else { return Ok(Err(miss)) };
        if version.is_some() {
            return invalid(format_args!("{name} is a view, which takes no AS OF"));
        }
        let plan =
            self.view_plan(&place.catalog, &name, &view, &scope.views).await.map_err(|fault| {
                match our_cause(&fault.0) {
                    Some(cause) if !scope.views.is_empty() => cause.clone(),
                    _ => crate::into_error(fault.0).context(format_args!("view {name}")),
                }
            })?;
        let text = view_text(&view).map(|(_, text)| text.to_owned());
        Ok(Ok((name, Source::View(Arc::new(ViewTable::new(plan, text))))))
    }

    async fn load(&self, place: &Place, name: &TableName) -> sastrugi_spec::Result<Table> {
        let key = (place.catalog.clone(), name.clone());
        let cell = self.tables.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let lake = place.provider.lake().await?;
        cell.get_or_try_init(|| lake.load_table(name)).await.cloned()
    }
}

/// A string of digits is a snapshot's id, unless the table has a branch or a tag of that name.
fn in_table(table: &Table, version: Version) -> Version {
    match &version {
        Some(Revision::Reference(name)) if !table.metadata().refs().contains_key(name) => {
            name.parse().map_or(version, |id| Some(Revision::Snapshot(SnapshotId(id))))
        }
        _ => version,
    }
}

async fn table_source(place: &Place, table: Table, version: Version) -> Result<Source> {
    let table = match in_table(&table, version) {
        Some(revision) => IcebergTable::at(table, revision).await?,
        None => IcebergTable::new(table),
    };
    Ok(Source::Table(Box::new(table.in_catalog(&place.catalog))))
}
