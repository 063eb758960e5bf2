//! The routes of tables.

use std::collections::BTreeMap;

use sastrugi_catalog::{CommitRequest, CreateTableRequest, LoadedTable, RegisterRequest, Table, TableName};
use sastrugi_spec::update::TableUpdate;
use serde_json::{Value as Json, json};

use super::catalog::{done, no_route, of_table, ok};
use super::message::{Handled, parse, refusal};
use super::stand_in::State;
use super::{Access, Answer, Received, Service};

impl State {
    pub(super) async fn create_table(&mut self, request: &Received, name: TableName) -> Handled {
        let (catalog, body) = (self.warehouse.catalog(), request.json());
        let mut create =
            CreateTableRequest::new(name, parse(&body["schema"])?)
                .with_properties(parse::<BTreeMap<String, String>>(&body["properties"])?);
        if let Some(spec) = body.get("partition-spec") {
            if spec["fields"].as_array().into_iter().flatten().any(|field| !field["field-id"].is_i64()) {
                return Err(refusal(500, "NullPointerException", "a partition field has no id"));
            }
            create = create.with_partition_spec(parse(spec)?);
        }
        if let Some(order) = body.get("write-order") {
            create = create.with_sort_order(parse(order)?);
        }
        if let Some(location) = body["location"].as_str().map(str::to_owned).or(self.setup.files.new_location()) {
            create = create.with_location(location);
        }
        let staged = body["stage-create"] == true;
        let table = if staged { catalog.stage_table(create).await } else { catalog.create_table(create).await };
        Ok(ok(&self.granted(request, &table.map_err(of_table)?)))
    }

    pub(super) async fn register_table(&mut self, request: &Received, mut register: RegisterRequest) -> Handled {
        // The services ignore the field.
        if request.json()["overwrite"] == true && self.setup.service.is_none() {
            register = register.with_overwrite();
        }
        let table = self.warehouse.catalog().register_table(register).await.map_err(of_table)?;
        Ok(ok(&self.granted(request, &table)))
    }

    pub(super) async fn commit_tables(&self, body: &Json) -> Handled {
        let changes = body["table-changes"].as_array().into_iter().flatten();
        let commits =
            changes.map(|change| commit_request(parse(&change["identifier"])?, change)).collect::<Handled<_>>()?;
        done(self.warehouse.catalog().commit_tables(commits).await.map_err(of_table))
    }

    pub(super) async fn of_table(&mut self, request: &Received, name: TableName, route: &[&str]) -> Handled {
        let (catalog, body) = (self.warehouse.catalog(), request.json());
        let table = Table::load(catalog.clone(), &name).await.map_err(of_table);
        if request.method == "POST" && route.is_empty() {
            let commit = commit_request(name, &body)?;
            if self.setup.service == Some(Service::Polaris) && table.is_ok_and(|table| repeats_order(&table, &commit)) {
                return Err(refusal(400, "ValidationException", "the sort order exists"));
            }
            return Ok(ok(&version(&catalog.commit_table(commit).await.map_err(of_table)?)));
        }
        let table = table?;
        let (location, files, plans) = (table.metadata().location(), &mut self.setup.files, &mut self.setup.plans);
        let only_with_plans = files.access == Access::VendedS3WithPlans;
        match (request.method.as_str(), route) {
            ("GET", []) => Ok(self.load(request, table.loaded())),
            ("HEAD", []) | ("POST", ["metrics"]) | ("DELETE", ["plan", _]) => done(Ok(())),
            ("DELETE", []) => done(catalog.drop_table(&name).await.map_err(of_table)),
            ("POST", ["unregister"]) => {
                catalog.drop_table(&name).await.map_err(of_table)?;
                Ok(ok(&version(table.loaded())))
            }
            ("GET", ["credentials"]) if only_with_plans && request.parameter("planId").is_none() => {
                Err(refusal(403, "ForbiddenException", "credentials come with a plan"))
            }
            ("GET", ["credentials"]) if files.access != Access::VendedS3InConfig => {
                Ok(ok(&json!({ "storage-credentials": files.vend(location) })))
            }
            ("POST", ["sign"]) => files.sign(request, location),
            ("POST", ["plan"]) => {
                Ok(ok(&plans.submit(&table, &body, only_with_plans.then(|| files.vend(location))).await?))
            }
            ("GET", ["plan", id]) => Ok(ok(&plans.result(id)?)),
            ("POST", ["tasks"]) => Ok(ok(&plans.piece(&body)?)),
            _ => Err(no_route()),
        }
    }

    fn load(&mut self, request: &Received, table: &LoadedTable) -> Answer {
        let refs_only = request.parameter("snapshots").as_deref() == Some("refs");
        let file = table.metadata_location().unwrap().rsplit('/').next().unwrap();
        let etag = format!("W/\"{file}-{refs_only}\"");
        if request.header("if-none-match") == Some(&etag) {
            return Answer::new(304, "");
        }
        let mut reply = self.granted(request, table);
        if let Some(snapshots) = reply["metadata"]["snapshots"].as_array_mut().filter(|_| refs_only) {
            let heads: Vec<Json> = table.metadata().refs().values().map(|it| json!(it.snapshot_id())).collect();
            snapshots.retain(|snapshot| heads.contains(&snapshot["snapshot-id"]));
        }
        ok(&reply).with_header("etag", &etag)
    }

    fn granted(&mut self, request: &Received, table: &LoadedTable) -> Json {
        let mut reply = version(table);
        reply["config"] = json!(self.setup.table_config);
        self.setup.files.grant(request, table.metadata().location(), &mut reply);
        reply
    }
}

fn version(table: &LoadedTable) -> Json {
    json!({ "metadata-location": table.metadata_location(), "metadata": table.metadata() })
}

fn commit_request(name: TableName, change: &Json) -> Handled<CommitRequest> {
    Ok(CommitRequest::new(name, parse(&change["requirements"])?, parse(&change["updates"])?))
}

/// A failed requirement is reported first.
fn repeats_order(table: &Table, commit: &CommitRequest) -> bool {
    let holds = commit.requirements().iter().all(|requirement| requirement.check(Some(table.metadata())).is_ok());
    holds
        && commit.updates().iter().any(|update| match update {
            TableUpdate::AddSortOrder { sort_order } => {
                table.metadata().sort_orders().iter().any(|known| known.fields() == sort_order.fields())
            }
            _ => false,
        })
}
