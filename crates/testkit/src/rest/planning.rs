//! Server-side scan planning. It lists every file of the snapshot, which any filter allows.

use std::collections::HashMap;

use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::Scan;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::{DeleteFile, ScanTask, Value};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::catalog::of_table;
use super::message::{Handled, refusal};

/// How a stand-in answers a request to plan a scan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Planning {
    /// With all the files at once.
    #[default]
    Immediate,
    /// With `submitted` twice, and then with a tree of plan tasks that has one file at each node.
    Deferred,
    /// At once, with this residual filter on every file, as a row policy would.
    Restricted(Json),
}

#[derive(Debug, Default)]
pub(super) struct Plans {
    pub(super) mode: Planning,
    /// The answers still to be given for each plan, the last first.
    results: HashMap<String, Vec<Json>>,
    pieces: HashMap<String, Json>,
}

impl Plans {
    pub(super) async fn submit(&mut self, table: &Table, request: &Json, credentials: Option<Json>) -> Handled<Json> {
        let scan = request["snapshot-id"].as_i64().into_iter().fold(Scan::new(table), Scan::snapshot);
        let tasks: Vec<ScanTask> = scan.plan().await.map_err(of_table)?.try_collect().await.map_err(of_table)?;
        let id = format!("plan/{}", Uuid::new_v4());
        let mut completed = match &self.mode {
            Planning::Immediate => listed(&tasks, request.get("filter")),
            Planning::Restricted(residual) => listed(&tasks, Some(residual)),
            Planning::Deferred => self.tree(&tasks),
        };
        completed["status"] = json!("completed");
        if let Some(credentials) = credentials {
            completed["storage-credentials"] = credentials;
        }
        if self.mode != Planning::Deferred {
            completed["plan-id"] = json!(id);
            return Ok(completed);
        }
        self.results.insert(id.clone(), vec![completed, json!({ "status": "submitted" })]);
        Ok(json!({ "status": "submitted", "plan-id": id }))
    }

    fn tree(&mut self, tasks: &[ScanTask]) -> Json {
        let (own, others) = tasks.split_at(tasks.len().min(1));
        let mut node = listed(own, None);
        let branches = others.chunks(others.len().div_ceil(2).max(1)).map(|branch| {
            let (name, piece) = (Uuid::new_v4().to_string(), self.tree(branch));
            self.pieces.insert(name.clone(), piece);
            name
        });
        node["plan-tasks"] = branches.collect();
        node
    }

    pub(super) fn result(&mut self, id: &str) -> Handled<Json> {
        let answers = self.results.get_mut(id).ok_or_else(|| refusal(404, "NoSuchPlanIdException", id))?;
        Ok(if answers.len() > 1 { answers.pop().unwrap() } else { answers[0].clone() })
    }

    pub(super) fn piece(&self, request: &Json) -> Handled<Json> {
        let name = request["plan-task"].as_str().unwrap_or_default();
        self.pieces.get(name).cloned().ok_or_else(|| refusal(404, "NoSuchPlanTaskException", name))
    }
}

fn listed(tasks: &[ScanTask], residual: Option<&Json>) -> Json {
    let mut delete_files = Vec::new();
    let mut reference = |file: Json| {
        delete_files.iter().position(|known| *known == file).unwrap_or_else(|| {
            delete_files.push(file);
            delete_files.len() - 1
        })
    };
    let describe = |task: &ScanTask| {
        let partition = task.partition().values().iter().map(|value| value.as_ref().map_or(Json::Null, Value::to_json));
        let mut file = json!({
            "content": "data",
            "file-path": task.path(),
            "file-format": task.format(),
            "spec-id": task.spec_id(),
            "partition": partition.collect::<Json>(),
            "file-size-in-bytes": task.file_size(),
            "record-count": task.record_count(),
        });
        let references: Json = task.deletes().map(|deletes| reference(delete_file(&file, deletes))).collect();
        if let Some(id) = task.first_row_id() {
            file["first-row-id"] = json!(id);
        }
        let mut described = json!({ "data-file": file, "delete-file-references": references });
        if let Some(residual) = residual {
            described["residual-filter"] = residual.clone();
        }
        described
    };
    let tasks: Json = tasks.iter().map(describe).collect();
    json!({ "file-scan-tasks": tasks, "delete-files": delete_files })
}

/// It is filed under the partition of the data file.
fn delete_file(data: &Json, deletes: &DeleteFile) -> Json {
    let by_key = deletes.content() == FileContent::EqualityDeletes;
    let mut file = json!({
        "content": deletes.content(),
        "file-path": deletes.path(),
        "file-format": deletes.format(),
        "spec-id": data["spec-id"],
        "partition": data["partition"],
        "file-size-in-bytes": deletes.file_size(),
        "record-count": deletes.record_count(),
    });
    if by_key {
        file["equality-ids"] = json!(deletes.equality_ids());
    }
    if let Some(range) = deletes.vector_range() {
        file["content-offset"] = json!(range.start);
        file["content-size-in-bytes"] = json!(range.end - range.start);
    }
    file
}
