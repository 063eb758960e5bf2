//! Views: queries that a catalog stores under a name.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use sastrugi_catalog::{Catalog, CommitViewRequest, CreateViewRequest, LoadedView, Namespace, TableName};
use sastrugi_spec::update::{ViewRequirement, ViewUpdate};
use sastrugi_spec::view::{ViewMetadata, ViewRepresentation, ViewVersion};
use sastrugi_spec::{Error, ErrorKind, FormatVersion, Result};

use crate::arguments::sealed::AnySchema;
use crate::create::ensure_namespace;
use crate::{IntoName, IntoSchema, Lake};

const DROP_DIALECT_ALLOWED: &str = "replace.drop-dialect.allowed";

/// Views. A catalog that has none answers [`Unsupported`](ErrorKind::Unsupported).
impl Lake {
    /// Creates a view with these columns, and its namespace if that is missing.
    ///
    /// # Errors
    /// [`AlreadyExists`](ErrorKind::AlreadyExists) if the name is taken, unless by a view that is to be
    /// [replaced](DefineView::or_replace).
    pub fn create_view(&self, name: impl IntoName<TableName>, schema: impl IntoSchema) -> DefineView {
        DefineView {
            catalog: self.catalog().clone(),
            name: self.parse(name),
            schema: schema.to_schema(),
            mode: Mode::Create,
            queries: Vec::new(),
            default_namespace: None,
            default_catalog: None,
            location: None,
            properties: BTreeMap::new(),
        }
    }

    /// Gives a view a new version. It keeps its earlier versions, and the properties that are not set again.
    ///
    /// # Errors
    /// [`NotFound`](ErrorKind::NotFound) if there is no such view. [`InvalidInput`](ErrorKind::InvalidInput) if it
    /// would lose a dialect, and so stop working in some engine, unless `replace.drop-dialect.allowed` is `true`.
    pub fn replace_view(&self, name: impl IntoName<TableName>, schema: impl IntoSchema) -> DefineView {
        DefineView { mode: Mode::Replace, ..self.create_view(name, schema) }
    }

    /// Loads a view with its versions.
    ///
    /// # Errors
    /// [`NotFound`](ErrorKind::NotFound) if there is none.
    pub fn load_view(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<LoadedView>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move { catalog.load_view(&name?).await })
    }

    /// Whether there is a view of this name.
    pub fn view_exists(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<bool>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move { catalog.view_exists(&name?).await })
    }

    /// The views directly inside a namespace, sorted.
    pub fn list_views(&self, namespace: impl IntoName<Namespace>) -> BoxFuture<'static, Result<Vec<TableName>>> {
        let (catalog, namespace) = (self.catalog().clone(), self.parse::<Namespace>(namespace));
        Box::pin(async move {
            let mut names: Vec<TableName> = catalog.list_views(&namespace?).try_collect().await?;
            names.sort();
            Ok(names)
        })
    }

    /// Renames a view, within its namespace or into another that exists. Its queries mean what they did.
    pub fn rename_view(
        &self,
        from: impl IntoName<TableName>,
        to: impl IntoName<TableName>,
    ) -> BoxFuture<'static, Result<()>> {
        let (catalog, from, to) = (self.catalog().clone(), self.parse::<TableName>(from), self.parse::<TableName>(to));
        Box::pin(async move {
            let (from, to) = (from?, to?);
            catalog.rename_view(&from, &to).await.map_err(|error| error.with_table("rename the view", &from))
        })
    }

    /// Removes a view from the catalog.
    pub fn drop_view(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<()>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move {
            let name = name?;
            catalog.drop_view(&name).await.map_err(|error| error.with_table("drop the view", &name))
        })
    }
}

/// A view to create or replace, from [`Lake::create_view`] or [`Lake::replace_view`]. Await it.
///
/// The queries are stored as text, for engines to run. Nothing checks them against the columns.
///
/// ```
/// use sastrugi::spec::{Field, Schema, Type};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let lake = sastrugi::connect(folder.path()).await?;
/// let columns = Schema::new([Field::optional(1, "id", Type::Long)])?;
/// lake.create_view("shop.large", columns).sql("spark", "SELECT id FROM orders WHERE total > 100").await?;
///
/// let view = lake.load_view("shop.large").await?;
/// assert_eq!(view.metadata().current_version().default_namespace(), ["shop"]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a view is defined only when this is awaited"]
pub struct DefineView {
    catalog: Arc<dyn Catalog>,
    name: Result<TableName>,
    schema: AnySchema,
    mode: Mode,
    queries: Vec<ViewRepresentation>,
    default_namespace: Option<Result<Namespace>>,
    default_catalog: Option<String>,
    location: Option<String>,
    properties: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Create,
    Replace,
    Either,
}

impl DefineView {
    /// Adds the query in one dialect, such as `spark` or `trino`. A view needs at least one.
    pub fn sql(mut self, dialect: impl Into<String>, query: impl Into<String>) -> Self {
        self.queries.push(ViewRepresentation::from_sql(dialect, query));
        self
    }

    /// Replaces the view if there is one, and creates it otherwise.
    pub fn or_replace(self) -> Self {
        Self { mode: Mode::Either, ..self }
    }

    /// Sets where the query's unqualified names are looked up. By default that is the view's own namespace.
    pub fn default_namespace(self, namespace: impl IntoName<Namespace>) -> Self {
        Self { default_namespace: Some(namespace.to_name(self.catalog.identifier_case())), ..self }
    }

    /// Sets the catalog of the query's names. By default that is the one that holds the view.
    pub fn default_catalog(self, catalog: impl Into<String>) -> Self {
        Self { default_catalog: Some(catalog.into()), ..self }
    }

    /// Sets the folder for the view's metadata. By default the catalog chooses it.
    pub fn location(self, location: impl Into<String>) -> Self {
        Self { location: Some(location.into()), ..self }
    }

    /// Sets a view property, such as `comment`.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// Checks all that can be checked here, so that a mistake leaves no namespace behind.
    fn request(self, name: TableName) -> Result<CreateViewRequest> {
        if self.queries.iter().filter_map(ViewRepresentation::sql).any(|query| query.trim().is_empty()) {
            return Err(Error::invalid("the query is empty"));
        }
        let namespace = self.default_namespace.unwrap_or_else(|| Ok(name.namespace().clone()))?;
        let engine = [("engine-name", "sastrugi"), ("engine-version", env!("CARGO_PKG_VERSION"))];
        let version = ViewVersion::new(namespace.levels(), self.queries)
            .with_summary(engine.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        let version = self.default_catalog.into_iter().fold(version, ViewVersion::with_default_catalog);
        let request = CreateViewRequest::new(name, self.schema.resolve(FormatVersion::V3)?, version);
        let request =
            self.properties.into_iter().fold(request, |request, (key, value)| request.with_property(key, value));
        let request = self.location.into_iter().fold(request, CreateViewRequest::with_location);
        request.to_metadata(request.location().unwrap_or("/view")).map(|_| request)
    }

    async fn run(self, name: TableName) -> Result<LoadedView> {
        let (catalog, mode) = (self.catalog.clone(), self.mode);
        let request = self.request(name)?;
        if mode != Mode::Create {
            match replace(&*catalog, &request).await {
                Err(error) if error.kind() == ErrorKind::NotFound && mode == Mode::Either => {}
                outcome => return outcome,
            }
        }
        match create(&*catalog, &request).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && mode == Mode::Either => {
                // Another writer was first, or the name is a table's.
                let is_view = catalog.view_exists(request.name()).await?;
                if is_view { replace(&*catalog, &request).await } else { Err(error) }
            }
            outcome => outcome,
        }
    }
}

impl IntoFuture for DefineView {
    type Output = Result<LoadedView>;
    type IntoFuture = BoxFuture<'static, Result<LoadedView>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let name = self.name.clone()?;
            self.run(name.clone()).await.map_err(|error| error.with_table("define the view", name))
        })
    }
}

async fn create(catalog: &dyn Catalog, request: &CreateViewRequest) -> Result<LoadedView> {
    match catalog.create_view(request.clone()).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            ensure_namespace(catalog, request.name().namespace()).await?;
            catalog.create_view(request.clone()).await
        }
        outcome => outcome,
    }
}

async fn replace(catalog: &dyn Catalog, request: &CreateViewRequest) -> Result<LoadedView> {
    let old = catalog.load_view(request.name()).await?;
    let old = old.metadata();
    let allowed = request.properties().get(DROP_DIALECT_ALLOWED).or(old.properties().get(DROP_DIALECT_ALLOWED));
    let mut dialects = old.current_version().representations().iter().filter_map(ViewRepresentation::dialect);
    if let Some(lost) = dialects.find(|dialect| request.version().sql(dialect).is_none())
        && !allowed.is_some_and(|allowed| allowed.eq_ignore_ascii_case("true"))
    {
        return Err(Error::invalid(format_args!(
            "it would lose its query in the dialect {lost:?}: give one, or set {DROP_DIALECT_ALLOWED} to true"
        )));
    }
    let mut updates = new_version(old, request)?;
    let properties = Some(request.properties().clone()).filter(|properties| !properties.is_empty());
    updates.extend(properties.map(|updates| ViewUpdate::SetProperties { updates }));
    updates.extend(request.location().map(|location| ViewUpdate::SetLocation { location: location.to_owned() }));
    let same_view = ViewRequirement::AssertViewUuid { uuid: old.uuid() };
    catalog.commit_view(CommitViewRequest::new(request.name().clone(), vec![same_view], updates)).await
}

/// The updates that make the request's version current, adding only what the view lacks. Java's catalogs do not count a
/// repeat as the last one added, and they need a new version to come with the id that it will get.
fn new_version(old: &ViewMetadata, request: &CreateViewRequest) -> Result<Vec<ViewUpdate>> {
    let add_schema = ViewUpdate::AddSchema { schema: request.schema().clone() };
    let add = |view_version| ViewUpdate::AddViewVersion { view_version };
    let choose_added = ViewUpdate::SetCurrentViewVersion { view_version_id: ViewUpdate::LAST_ADDED.into() };
    let new = old.apply(&[add_schema.clone(), add(request.version().clone()), choose_added.clone()])?;
    let version = new.current_version().clone();
    Ok(if old.version(version.id()).is_some() {
        vec![ViewUpdate::SetCurrentViewVersion { view_version_id: version.id() }]
    } else if old.schema(version.schema_id()).is_some() {
        vec![add(version), choose_added]
    } else {
        vec![add_schema, add(version.with_schema_id(ViewUpdate::LAST_ADDED.into())), choose_added]
    })
}
