//! A catalog with conveniences.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use sastrugi_catalog::{Catalog, Namespace, RegisterRequest, Table, TableName};
use sastrugi_spec::Result;

use crate::create::ensure_namespace;
use crate::{CreateTable, IntoName, IntoSchema};

/// A connection to a catalog, from [`connect`](crate::connect). Cheap to clone.
///
/// Names may be given as text. What is not here is on the [`catalog`](Self::catalog) itself.
///
/// ```
/// use sastrugi::spec::{Field, Schema, Type};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let lake = sastrugi::connect(folder.path()).await?;
/// let drafts = lake.create_table("shop.drafts", Schema::new([Field::required(1, "id", Type::Long)])?).await?;
/// lake.rename_table(drafts.to_string(), "shop.orders").await?;
/// assert_eq!(lake.list_tables("shop").await?, ["shop.orders".parse()?]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Lake {
    catalog: Arc<dyn Catalog>,
}

impl Lake {
    /// Wraps any catalog, such as one of your own.
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog }
    }

    /// The catalog underneath.
    pub fn catalog(&self) -> &Arc<dyn Catalog> {
        &self.catalog
    }

    /// Creates an empty table, and its namespace if that is missing. Write only with the schema of the table returned.
    ///
    /// # Errors
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if the name is taken.
    pub fn create_table(&self, name: impl IntoName<TableName>, schema: impl IntoSchema) -> CreateTable {
        CreateTable::new(self.catalog.clone(), self.parse(name), schema.to_schema())
    }

    /// Loads the current version of a table.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is none.
    pub fn load_table(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<Table>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move { Table::load(catalog, &name?).await })
    }

    /// Whether there is a table of this name.
    pub fn table_exists(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<bool>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move { catalog.table_exists(&name?).await })
    }

    /// The tables directly inside a namespace, sorted.
    pub fn list_tables(&self, namespace: impl IntoName<Namespace>) -> BoxFuture<'static, Result<Vec<TableName>>> {
        let (catalog, namespace) = (self.catalog().clone(), self.parse::<Namespace>(namespace));
        Box::pin(async move {
            let namespace = namespace?;
            let mut names: Vec<TableName> = catalog.list_tables(&namespace).try_collect().await?;
            names.sort();
            Ok(names)
        })
    }

    /// Every namespace at every depth, sorted.
    pub fn list_namespaces(&self) -> BoxFuture<'static, Result<Vec<Namespace>>> {
        let catalog = self.catalog().clone();
        Box::pin(async move {
            let mut pending: Vec<Namespace> = catalog.list_namespaces(None).try_collect().await?;
            let mut all = Vec::new();
            while let Some(parent) = pending.pop() {
                let children: Vec<Namespace> = catalog.list_namespaces(Some(&parent)).try_collect().await?;
                // A catalog without nesting may answer with its top level again.
                pending.extend(children.into_iter().filter(|child| child.parent().as_ref() == Some(&parent)));
                all.push(parent);
            }
            all.sort();
            Ok(all)
        })
    }

    /// Creates a namespace and those around it, as far as they are missing.
    pub fn create_namespace(&self, namespace: impl IntoName<Namespace>) -> BoxFuture<'static, Result<()>> {
        let (catalog, namespace) = (self.catalog().clone(), self.parse::<Namespace>(namespace));
        Box::pin(async move { ensure_namespace(&*catalog, &namespace?).await })
    }

    /// Drops a namespace, which must be empty.
    pub fn drop_namespace(&self, namespace: impl IntoName<Namespace>) -> BoxFuture<'static, Result<()>> {
        let (catalog, namespace) = (self.catalog().clone(), self.parse::<Namespace>(namespace));
        Box::pin(async move { catalog.drop_namespace(&namespace?).await })
    }

    /// Gives a name to a table whose metadata file exists, and creates the namespace if that is missing.
    ///
    /// Commit to a table through one catalog only: two would each keep a history of their own.
    pub fn register_table(
        &self,
        name: impl IntoName<TableName>,
        metadata_location: impl Into<String>,
    ) -> BoxFuture<'static, Result<Table>> {
        let (catalog, name, metadata_location) =
            (self.catalog().clone(), self.parse::<TableName>(name), metadata_location.into());
        Box::pin(async move {
            let name = name?;
            let request = RegisterRequest::new(name.clone(), metadata_location);
            ensure_namespace(&*catalog, name.namespace()).await?;
            let loaded = catalog.register_table(request).await.map_err(|error| error.with_table("register", &name))?;
            Ok(Table::from_loaded(catalog, name, loaded))
        })
    }

    /// Renames a table, within its namespace or into another that exists. Its files stay where they are.
    pub fn rename_table(
        &self,
        from: impl IntoName<TableName>,
        to: impl IntoName<TableName>,
    ) -> BoxFuture<'static, Result<()>> {
        let (catalog, from, to) = (self.catalog().clone(), self.parse::<TableName>(from), self.parse::<TableName>(to));
        Box::pin(async move {
            let (from, to) = (from?, to?);
            catalog.rename_table(&from, &to).await.map_err(|error| error.with_table("rename", &from))
        })
    }

    /// Removes a table from the catalog, and leaves its files.
    pub fn drop_table(&self, name: impl IntoName<TableName>) -> BoxFuture<'static, Result<()>> {
        let (catalog, name) = (self.catalog().clone(), self.parse::<TableName>(name));
        Box::pin(async move {
            let name = name?;
            catalog.drop_table(&name).await.map_err(|error| error.with_table("drop", &name))
        })
    }

    pub(crate) fn parse<N>(&self, name: impl IntoName<N>) -> Result<N> {
        name.to_name(self.catalog.identifier_case())
    }
}
