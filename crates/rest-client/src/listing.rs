//! Lists, fetched a page at a time.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, future, stream};
use sastrugi_catalog::{Listing, Namespace, TableName};
use sastrugi_spec::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::operation::Operation;
use crate::routes::{Target, encode};
use crate::session::Session;
use crate::transport::Failure;

/// Pages may be empty where a server filters after paging, but not for ever.
const MAX_EMPTY_PAGES: usize = 1000;

#[derive(Deserialize)]
struct Page<T> {
    #[serde(rename = "identifiers", alias = "namespaces")]
    items: Option<Vec<T>>,
    #[serde(rename = "next-page-token")]
    next: Option<String>,
}

struct Pager {
    session: Session,
    operation: &'static Operation,
    namespace: Option<Namespace>,
    /// An empty token asks for the first page.
    next: Option<String>,
    seen: HashSet<String>,
    empty_pages: usize,
}

impl Pager {
    async fn page<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<Option<Vec<T>>> {
        let Some(token) = self.next.take() else { return Ok(None) };
        let (session, server) = (&self.session, &self.session.server);
        let mut request = match &self.namespace {
            None => session.request(self.operation, Target::Catalog)?,
            Some(parent) if self.operation.id == Operation::LIST_NAMESPACES.id => {
                session.request(self.operation, Target::Catalog)?.query("parent", &server.routes.namespace(parent)?)
            }
            Some(namespace) => session.request(self.operation, Target::Namespace(namespace))?,
        };
        if let Some(size) = server.settings.page_size {
            request = request.query("pageSize", &size.to_string());
        }
        let reply = match request.query("pageToken", &encode(&token)).try_send().await {
            Err(failure) if token.is_empty() && self.is_refused_as_flat(&failure) => return Ok(None),
            outcome => outcome?,
        };
        let Page { items, next } = reply.json().await?;
        let items: Vec<T> = items.unwrap_or_default();

        self.next = next.filter(|token| !token.is_empty());
        self.empty_pages = if items.is_empty() { self.empty_pages + 1 } else { 0 };
        if self.next.as_ref().is_some_and(|token| !self.seen.insert(token.clone())) {
            return Err(reply.unusable("the server repeated a page token, so the list would never end"));
        }
        if self.empty_pages > MAX_EMPTY_PAGES {
            return Err(reply.unusable(format_args!("the server sent over {MAX_EMPTY_PAGES} empty pages in a row")));
        }
        Ok(Some(items))
    }

    /// Some catalogs with one level of namespaces refuse `parent`. Only the message tells that from any other 400.
    fn is_refused_as_flat(&self, failure: &Failure) -> bool {
        self.operation.id == Operation::LIST_NAMESPACES.id
            && self.namespace.as_ref().is_some_and(|parent| parent.levels().len() == 1)
            && failure.status == Some(400)
            && failure.error.to_string().to_ascii_lowercase().contains("multipart namespace")
    }
}

impl Session {
    pub(crate) fn list_objects(&self, operation: &'static Operation, namespace: &Namespace) -> Listing<TableName> {
        self.list(operation, Some(namespace))
    }

    /// Some servers ignore `parent`, or list every level at once, so the children are picked out here.
    pub(crate) fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        let (outer, mut seen) = (parent.map(|parent| parent.levels().to_vec()).unwrap_or_default(), HashSet::new());
        let child = move |listed: Namespace| {
            let levels = listed.levels().get(..=outer.len()).filter(|levels| levels.starts_with(&outer));
            let child = levels.and_then(|levels| Namespace::new(levels).ok());
            future::ok(child.filter(|child| seen.insert(child.clone())))
        };
        self.list(Operation::LIST_NAMESPACES, parent).try_filter_map(child).boxed()
    }

    fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        operation: &'static Operation,
        namespace: Option<&Namespace>,
    ) -> Listing<T> {
        let (session, namespace, next) = (self.clone(), namespace.cloned(), Some(String::new()));
        let pager = Pager { session, operation, namespace, next, seen: HashSet::new(), empty_pages: 0 };
        let pages = stream::try_unfold(pager, |mut pager| async move {
            Ok::<_, Error>(pager.page::<T>().await?.map(|items| (stream::iter(items).map(Ok), pager)))
        });
        pages.try_flatten().boxed()
    }
}
