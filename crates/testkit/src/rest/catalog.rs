//! The routes, and those of namespaces and views.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use sastrugi_catalog::{
    CommitViewRequest, CreateViewRequest, LoadedView, Namespace, RegisterRequest, TableName, UpdateNamespaceRequest,
};
use sastrugi_spec::{Error, ErrorKind};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::message::{Handled, parse, refusal};
use super::stand_in::State;
use super::{Answer, Received, Service};

/// Small, so that most lists in tests take several pages.
const PAGE_SIZE: usize = 3;

impl State {
    pub(super) async fn route(&mut self, request: &Received, route: &[&str]) -> Handled {
        let (catalog, body) = (self.warehouse.catalog(), request.json());
        let (source, destination) = (|| parse(&body["source"]), || parse(&body["destination"]));
        match (request.method.as_str(), route) {
            ("GET", ["namespaces"]) => self.list_namespaces(request).await,
            ("POST", ["namespaces"]) => {
                let created = catalog.create_namespace(&parse(&body["namespace"])?, parse(&body["properties"])?).await;
                created.map(|()| ok(&body)).map_err(of_namespace)
            }
            ("POST", ["tables", "rename"]) => {
                done(catalog.rename_table(&source()?, &destination()?).await.map_err(of_table))
            }
            ("POST", ["views", "rename"]) => {
                done(catalog.rename_view(&source()?, &destination()?).await.map_err(of_view))
            }
            ("POST", ["transactions", "commit"]) => self.commit_tables(&body).await,
            (_, ["namespaces", namespace, rest @ ..]) => {
                let namespace = Namespace::new(self.levels(namespace)).map_err(of_namespace)?;
                self.in_namespace(request, namespace, rest).await
            }
            _ => Err(no_route()),
        }
    }

    async fn list_namespaces(&self, request: &Received) -> Handled {
        let catalog = self.warehouse.catalog();
        let parent = request.parameter("parent").map(|parent| Namespace::new(self.levels(&parent)));
        let children = async |parent: Option<&Namespace>| -> Handled<Vec<Namespace>> {
            catalog.list_namespaces(parent).try_collect().await.map_err(of_namespace)
        };
        let mut listed = children(parent.transpose().map_err(of_namespace)?.as_ref()).await?;
        let mut next = 0;
        while let Some(namespace) = listed.get(next).cloned().filter(|_| self.setup.service == Some(Service::Nessie)) {
            listed.extend(children(Some(&namespace)).await?);
            next += 1;
        }
        Ok(page(request, "namespaces", listed))
    }

    async fn in_namespace(&mut self, request: &Received, namespace: Namespace, route: &[&str]) -> Handled {
        let (catalog, body) = (self.warehouse.catalog(), request.json());
        let named = |name: &str| TableName::new(namespace.clone(), name).map_err(of_table);
        let name_in_body = || named(body["name"].as_str().unwrap_or_default());
        let registration = || -> Handled<_> {
            Ok(RegisterRequest::new(name_in_body()?, parse::<String>(&body["metadata-location"])?))
        };
        match (request.method.as_str(), route) {
            ("GET" | "HEAD", []) => {
                let properties = catalog.namespace_properties(&namespace).await.map_err(of_namespace)?;
                Ok(ok(&json!({ "namespace": namespace, "properties": properties })))
            }
            ("DELETE", []) => done(catalog.drop_namespace(&namespace).await.map_err(|error| match error.kind() {
                ErrorKind::Conflict => {
                    let status = if self.setup.service == Some(Service::Polaris) { 400 } else { 409 };
                    refusal(status, "NamespaceNotEmptyException", error)
                }
                _ => of_namespace(error),
            })),
            ("POST", ["properties"]) => {
                let updates: BTreeMap<String, String> = parse(&body["updates"])?;
                let change = UpdateNamespaceRequest::new(namespace.clone());
                let change = updates.iter().fold(change, |change, (key, value)| change.set(key, value));
                let change =
                    parse::<Vec<String>>(&body["removals"])?.into_iter().fold(change, |it, key| it.remove(key));
                catalog.update_namespace(change).await.map_err(of_namespace)?;
                Ok(ok(&json!({ "updated": updates.keys().collect::<Vec<_>>(), "removed": body["removals"] })))
            }
            ("GET", [kind @ ("tables" | "views")]) => {
                let names =
                    if *kind == "tables" { catalog.list_tables(&namespace) } else { catalog.list_views(&namespace) };
                Ok(page(request, "identifiers", names.try_collect().await.map_err(of_namespace)?))
            }
            ("POST", ["tables"]) => self.create_table(request, name_in_body()?).await,
            ("POST", ["register"]) => self.register_table(request, registration()?).await,
            (_, ["tables", name, rest @ ..]) => self.of_table(request, named(name)?, rest).await,
            ("POST", ["views"]) => {
                let view =
                    CreateViewRequest::new(name_in_body()?, parse(&body["schema"])?, parse(&body["view-version"])?);
                let properties: BTreeMap<String, String> = parse(&body["properties"])?;
                view_answer(
                    catalog.create_view(properties.iter().fold(view, |it, (k, v)| it.with_property(k, v))).await,
                )
            }
            ("POST", ["register-view"]) => view_answer(catalog.register_view(registration()?).await),
            ("GET" | "HEAD", ["views", name]) => view_answer(catalog.load_view(&named(name)?).await),
            ("POST", ["views", name]) => {
                let commit =
                    CommitViewRequest::new(named(name)?, parse(&body["requirements"])?, parse(&body["updates"])?);
                view_answer(catalog.commit_view(commit).await)
            }
            ("DELETE", ["views", name]) => done(catalog.drop_view(&named(name)?).await.map_err(of_view)),
            _ => Err(no_route()),
        }
    }
}

fn page<T: Serialize + Ord>(request: &Received, field: &str, mut all: Vec<T>) -> Answer {
    all.sort();
    let Some(token) = request.parameter("pageToken") else { return ok(&json!({ field: all })) };
    // The token needs escaping, as real ones in Base64 do.
    let start = token.strip_prefix("from+/=").map_or(0, |start| start.parse().unwrap()).min(all.len());
    let end = all.len().min(start + request.parameter("pageSize").map_or(PAGE_SIZE, |size| size.parse().unwrap()));
    ok(&json!({ field: all[start..end], "next-page-token": (end < all.len()).then(|| format!("from+/={end}")) }))
}

fn view_answer(view: sastrugi_spec::Result<LoadedView>) -> Handled {
    let view = view.map_err(of_view)?;
    Ok(ok(&json!({ "metadata-location": view.metadata_location(), "metadata": view.metadata() })))
}

pub(super) fn ok(body: &Json) -> Answer {
    Answer::json(200, body)
}

pub(super) fn done(outcome: Handled<()>) -> Handled {
    outcome.map(|()| Answer::new(204, ""))
}

pub(super) fn no_route() -> Box<Answer> {
    Box::new(Answer::new(404, ""))
}

pub(super) fn of_table(error: Error) -> Box<Answer> {
    refused(&error, "NoSuchTableException")
}

fn of_view(error: Error) -> Box<Answer> {
    refused(&error, "NoSuchViewException")
}

fn of_namespace(error: Error) -> Box<Answer> {
    refused(&error, "NoSuchNamespaceException")
}

fn refused(error: &Error, missing: &str) -> Box<Answer> {
    match error.kind() {
        ErrorKind::NotFound => refusal(404, missing, error),
        ErrorKind::AlreadyExists => refusal(409, "AlreadyExistsException", error),
        ErrorKind::Conflict => refusal(409, "CommitFailedException", error),
        ErrorKind::InvalidInput => refusal(400, "BadRequestException", error),
        ErrorKind::Unsupported => refusal(406, "UnsupportedOperationException", error),
        _ => refusal(500, "RuntimeException", error),
    }
}
