//! From a name as it is typed to a catalog, and to the names there that it may stand for.

use std::any::Any;

use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::Ident;
use sastrugi::Lake;
use sastrugi_catalog::{Namespace, TableName};
use sastrugi_spec::{ColumnPath, Error, ErrorKind, Field, IdentifierCase};

use crate::IcebergCatalog;
use crate::error::{Result, invalid, unless};
use crate::provider::schema_name;
use crate::settings::Settings;

const INFORMATION_SCHEMA: &str = "information_schema";

/// The name that a new thing gets.
pub(crate) fn fold(name: &Ident, case: IdentifierCase) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { case.fold(&name.value).into_owned() }
}

/// The text that stands for exactly this name.
pub(crate) fn quoted(name: &str, case: IdentifierCase) -> String {
    let is_word =
        name.chars().enumerate().all(|(at, c)| c == '_' || c.is_ascii_alphabetic() || at > 0 && c.is_ascii_digit());
    if is_word && !name.is_empty() && case.fold(name) == name { name.to_owned() } else { in_quotes(name) }
}

pub(crate) fn in_quotes(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The field of `columns` that a name stands for, or that it would make. Where names do not fold, an unquoted one is
/// taken as typed, or else in lower case.
pub(crate) fn column_path(name: &[Ident], mut columns: &[Field], case: IdentifierCase) -> ColumnPath {
    ColumnPath::new(name.iter().map(|part| {
        let find = |name: String| columns.iter().find(|field| field.name() == name);
        let lower = || find(fold(part, IdentifierCase::Lower)).filter(|_| case == IdentifierCase::Exact);
        let field = find(fold(part, case)).or_else(lower);
        columns = field.map_or(&[], |field| field.ty().children());
        field.map_or_else(|| fold(part, case), |field| field.name().to_owned())
    }))
}

/// Where names that leave out their catalog or their namespace are looked up.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) catalog: Option<String>,
    pub(crate) namespace: Option<Namespace>,
    /// The views that lie around the statement, outermost first.
    pub(crate) views: Vec<TableReference>,
    pub(crate) sees_temporary: bool,
    /// Where nulls sort, if not as the session says.
    pub(crate) null_order: Option<&'static str>,
}

/// One of our catalogs, and the rest of a name.
pub(crate) struct Place {
    pub(crate) catalog: String,
    pub(crate) provider: IcebergCatalog,
    pub(crate) parts: Vec<Ident>,
    /// The namespace of a name that has none.
    pub(crate) namespace: Option<Namespace>,
}

pub(crate) fn iceberg_catalog(state: &SessionState, name: &str) -> Option<IcebergCatalog> {
    let provider = state.catalog_list().catalog(name)?;
    (&*provider as &dyn Any).downcast_ref().cloned()
}

/// The one of `names` that an identifier is, in any case unless it is quoted.
fn among(names: Vec<String>, name: &Ident) -> Option<String> {
    let loosely = || names.iter().find(|it| name.quote_style.is_none() && it.eq_ignore_ascii_case(&name.value));
    names.iter().find(|it| **it == name.value).or_else(loosely).cloned()
}

pub(crate) fn catalog_named(state: &SessionState, name: &Ident) -> Option<String> {
    among(state.catalog_list().catalog_names(), name)
}

impl Scope {
    pub(crate) fn of(state: &SessionState) -> Result<Self> {
        let (settings, defaults) = (Settings::of(state.config_options()), &state.config_options().catalog);
        let (catalog, namespace) = match settings.catalog {
            None if iceberg_catalog(state, &defaults.default_catalog).is_some() => {
                (Some(defaults.default_catalog.clone()), Namespace::new(defaults.default_schema.split('.')).ok())
            }
            catalog => (catalog, settings.namespace.map(|text| text.parse()).transpose()?),
        };
        Ok(Self { catalog, namespace, views: Vec::new(), sees_temporary: true, null_order: None })
    }

    /// That of a stored view, which is the last of `views`.
    pub(crate) fn of_view(catalog: String, namespace: Option<Namespace>, views: Vec<TableReference>) -> Self {
        Self { catalog: Some(catalog), namespace, views, sees_temporary: false, null_order: None }
    }

    /// The full name of a table that is DataFusion's own, or another provider's.
    pub(crate) fn foreign(&self, state: &SessionState, name: &[Ident]) -> Option<TableReference> {
        let (defaults, lower) = (&state.config_options().catalog, |name| fold(name, IdentifierCase::Lower));
        let (catalog, schema, table) = match name {
            [table] => (defaults.default_catalog.clone(), defaults.default_schema.clone(), table),
            [schema, table] => (defaults.default_catalog.clone(), lower(schema), table),
            [catalog, schema, table] => (catalog_named(state, catalog)?, lower(schema), table),
            _ => return None,
        };
        if schema != INFORMATION_SCHEMA && iceberg_catalog(state, &catalog).is_some() {
            return None;
        }
        let tables = state.catalog_list().catalog(&catalog).and_then(|catalog| catalog.schema(&schema));
        let temporary = tables.filter(|_| self.sees_temporary).and_then(|tables| among(tables.table_names(), table));
        let is_foreign =
            temporary.is_some() || schema == INFORMATION_SCHEMA || name.len() == 3 || self.catalog.is_none();
        is_foreign.then(|| TableReference::full(catalog, schema, temporary.unwrap_or_else(|| lower(table))))
    }

    /// The first part is a catalog if there is one of that name, and at least `least` parts follow.
    pub(crate) fn place(&self, state: &SessionState, name: &[Ident], least: usize) -> Result<Place> {
        let named = name.split_first().filter(|(_, rest)| rest.len() >= least);
        let named = named.and_then(|(first, rest)| Some((catalog_named(state, first)?, rest)));
        let Some((catalog, parts)) = named.or_else(|| Some((self.catalog.clone()?, name))) else {
            return Err(Error::not_found("no catalog is in use: ATTACH one, or name one").into());
        };
        let Some(provider) = iceberg_catalog(state, &catalog) else {
            return Err(Error::not_found(format_args!("there is no Iceberg catalog {catalog:?}")).into());
        };
        let namespace = self.namespace.clone().filter(|_| parts.len() == name.len());
        Ok(Place { catalog, provider, parts: parts.to_vec(), namespace })
    }

    pub(crate) fn table_place(&self, state: &SessionState, name: &[Ident]) -> Result<Place> {
        self.place(state, name, 2)
    }
}

impl Place {
    pub(crate) async fn lake(&self) -> Result<Lake> {
        Ok(self.provider.lake().await?)
    }

    pub(crate) async fn case(&self) -> Result<IdentifierCase> {
        Ok(self.provider.case().await?)
    }

    /// What the parts may stand for, likeliest first. A new thing takes the first.
    pub(crate) async fn spellings(&self) -> Result<Vec<Vec<String>>> {
        let case = self.case().await?;
        let cases = [case].into_iter().chain((case == IdentifierCase::Exact).then_some(IdentifierCase::Lower));
        let mut all: Vec<Vec<String>> =
            cases.map(|case| self.parts.iter().map(|it| fold(it, case)).collect()).collect();
        all.dedup();
        Ok(all)
    }

    pub(crate) fn table_name(&self, parts: &[String]) -> Result<TableName> {
        match (parts.split_last(), &self.namespace) {
            (Some((table, [])), Some(namespace)) => Ok(TableName::new(namespace.clone(), table)?),
            (Some((table, [])), None) => {
                let message = format!("{table:?} names no table: write NAMESPACE.{table}, or USE a namespace");
                Err(Error::new(ErrorKind::NotFound, message).into())
            }
            (Some((table, levels)), _) => Ok(TableName::new(Namespace::new(levels)?, table)?),
            (None, _) => invalid("a name is missing"),
        }
    }

    pub(crate) async fn new_table_name(&self) -> Result<TableName> {
        let case = self.case().await?;
        self.table_name(&self.parts.iter().map(|part| fold(part, case)).collect::<Vec<_>>())
    }

    /// The name of a new table or view, spelled as the table, the view or the namespace that is there already.
    pub(crate) async fn name_to_create(&self) -> Result<TableName> {
        let (spellings, lake) = (self.spellings().await?, self.lake().await?);
        let [typed, lower] = spellings.as_slice() else { return self.new_table_name().await };
        let (typed, lower) = (self.table_name(typed)?, self.table_name(lower)?);
        for name in [&typed, &lower] {
            if lake.table_exists(name).await?
                || unless(ErrorKind::Unsupported, lake.view_exists(name).await)? == Some(true)
            {
                return Ok(name.clone());
            }
        }
        let catalog = lake.catalog();
        if !catalog.namespace_exists(typed.namespace()).await? && catalog.namespace_exists(lower.namespace()).await? {
            return Ok(TableName::new(lower.namespace().clone(), typed.name())?);
        }
        Ok(typed)
    }

    /// Does `action` with the first spelling that it does not answer with `NotFound`.
    pub(crate) async fn with_table_name<T, F>(&self, action: impl Fn(Lake, TableName) -> F) -> Result<T>
    where
        F: Future<Output = sastrugi_spec::Result<T>>,
    {
        let mut first_miss = None;
        for parts in self.spellings().await? {
            match action(self.lake().await?, self.table_name(&parts)?).await {
                Err(error) if error.kind() == ErrorKind::NotFound => first_miss = first_miss.or(Some(error)),
                outcome => return Ok(outcome?),
            }
        }
        Err(first_miss.unwrap_or_else(|| Error::not_found("there is no such table")).into())
    }

    /// The namespace that the parts name, if it exists.
    pub(crate) async fn existing_namespace(&self) -> Result<Namespace> {
        let spellings = self.spellings().await?;
        for levels in &spellings {
            let namespace = Namespace::new(levels)?;
            if self.lake().await?.catalog().namespace_exists(&namespace).await? {
                return Ok(namespace);
            }
        }
        let name = spellings.first().map(|levels| levels.join(".")).unwrap_or_default();
        Err(Error::not_found(format_args!("the catalog {} has no namespace {name}", self.catalog)).into())
    }
}

/// The name by which plans, and so analyzer rules, know a table.
pub(crate) fn reference(catalog: &str, name: &TableName) -> TableReference {
    TableReference::full(catalog, schema_name(name.namespace()), name.name())
}
