//! Namespaces and their properties.

use std::collections::{BTreeMap, BTreeSet};

use sastrugi_catalog::{Namespace, UpdateNamespaceRequest};
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::database::{Row, Rows};
use crate::entries::{Transaction, Warehouse};
use crate::layout::EXISTS_PROPERTY;

impl Warehouse {
    pub(crate) async fn namespaces(&self, parent: Option<&Namespace>) -> Result<Vec<Namespace>> {
        if let Some(parent) = parent {
            self.ensure_namespace(parent).await?;
        }
        let outer = parent.map(Namespace::levels).unwrap_or_default();
        let child_on_the_way_to = |joined: String| {
            let levels: Vec<&str> = joined.split('.').take(outer.len() + 1).collect();
            let inside = levels.split_last().is_some_and(|(_, its_parent)| its_parent == outer);
            // Java allows tables with no namespace, which are recorded under the empty one.
            inside.then(|| Namespace::new(levels).ok())?
        };
        let rows = self.database.query(self.layout.all_namespaces()).await?;
        let children: BTreeSet<_> = rows.into_iter().flatten().flatten().filter_map(child_on_the_way_to).collect();
        Ok(children.into_iter().collect())
    }

    pub(crate) async fn ensure_namespace(&self, namespace: &Namespace) -> Result<()> {
        let found = self.database.query(self.layout.namespace(namespace)?).await?;
        if found.is_empty() { Err(no_namespace(namespace)) } else { Ok(()) }
    }

    pub(crate) async fn create_namespace(
        &self,
        namespace: &Namespace,
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        let exists = Error::new(ErrorKind::AlreadyExists, format_args!("the namespace {namespace} already exists"));
        let mut transaction = Transaction::default();
        transaction.require(Rows::None, self.layout.namespace(namespace)?, exists);
        self.set_properties(&mut transaction, namespace, properties)?;
        transaction.commit(&*self.database).await
    }

    pub(crate) async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        let rows = self.database.query(self.layout.properties(namespace)?).await?;
        if rows.is_empty() {
            self.ensure_namespace(namespace).await?;
        }
        let entry = |row: Row| {
            let mut cells = row.into_iter();
            cells.next()?.zip(cells.next()?).filter(|(key, _)| key != EXISTS_PROPERTY)
        };
        Ok(rows.into_iter().filter_map(entry).collect())
    }

    pub(crate) async fn update_namespace(&self, request: &UpdateNamespaceRequest) -> Result<()> {
        let namespace = request.namespace();
        let mut transaction = Transaction::default();
        transaction.require(Rows::Some, self.layout.namespace(namespace)?, no_namespace(namespace));
        for key in request.removals() {
            transaction.run(self.layout.remove_property(namespace, key)?);
        }
        self.set_properties(&mut transaction, namespace, request.updates())?;
        transaction.commit(&*self.database).await
    }

    pub(crate) async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        let in_use = Error::new(ErrorKind::Conflict, format_args!("the namespace {namespace} is not empty"));
        let mut transaction = Transaction::default();
        transaction.require(Rows::None, self.layout.contents(namespace)?, in_use);
        transaction.require(Rows::Some, self.layout.remove_namespace(namespace)?, no_namespace(namespace));
        transaction.commit(&*self.database).await
    }

    /// Also sets the marker, without which a namespace would vanish with its last property.
    fn set_properties(
        &self,
        into: &mut Transaction,
        namespace: &Namespace,
        all: &BTreeMap<String, String>,
    ) -> Result<()> {
        if all.contains_key(EXISTS_PROPERTY) {
            return Err(Error::invalid(format_args!(
                "a SQL catalog reserves the namespace property {EXISTS_PROPERTY:?}"
            )));
        }
        into.run(self.layout.set_property(namespace, EXISTS_PROPERTY, "true")?);
        for (key, value) in all {
            into.run(self.layout.set_property(namespace, key, value)?);
        }
        Ok(())
    }
}

pub(crate) fn no_namespace(namespace: &Namespace) -> Error {
    Error::not_found(format_args!("there is no namespace {namespace}"))
}
