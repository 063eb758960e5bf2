//! The operations of the protocol.

use reqwest::Method;

use crate::transport::Effect;

#[derive(Debug)]
pub(crate) struct Operation {
    /// Its `operationId` in the OpenAPI file.
    pub(crate) id: &'static str,
    pub(crate) method: Method,
    /// The path after `/v1/{prefix}/`.
    pub(crate) template: &'static str,
    pub(crate) effect: Effect,
    /// Whether working catalogs exist that lack it.
    pub(crate) is_optional: bool,
}

macro_rules! operations {
    ($($name:ident = $id:literal $method:ident $template:literal $effect:ident $is_optional:expr;)*) => {
        impl Operation {
            $(pub(crate) const $name: &Self = &Self {
                id: $id,
                method: Method::$method,
                template: $template,
                effect: Effect::$effect,
                is_optional: $is_optional,
            };)*
            pub(crate) const ALL: &[&Self] = &[$(Self::$name),*];
        }
    };
}

const CORE: bool = false;
const OPTIONAL: bool = true;

operations! {
    LIST_NAMESPACES = "listNamespaces" GET "namespaces" None CORE;
    CREATE_NAMESPACE = "createNamespace" POST "namespaces" Change CORE;
    LOAD_NAMESPACE = "loadNamespaceMetadata" GET "namespaces/{namespace}" None CORE;
    NAMESPACE_EXISTS = "namespaceExists" HEAD "namespaces/{namespace}" None OPTIONAL;
    UPDATE_NAMESPACE = "updateProperties" POST "namespaces/{namespace}/properties" Change OPTIONAL;
    DROP_NAMESPACE = "dropNamespace" DELETE "namespaces/{namespace}" Change CORE;

    LIST_TABLES = "listTables" GET "namespaces/{namespace}/tables" None CORE;
    CREATE_TABLE = "createTable" POST "namespaces/{namespace}/tables" Change CORE;
    STAGE_TABLE = "stageTable" POST "namespaces/{namespace}/tables" None CORE;
    REGISTER_TABLE = "registerTable" POST "namespaces/{namespace}/register" Change OPTIONAL;
    LOAD_TABLE = "loadTable" GET "namespaces/{namespace}/tables/{table}" None CORE;
    TABLE_EXISTS = "tableExists" HEAD "namespaces/{namespace}/tables/{table}" None OPTIONAL;
    COMMIT_TABLE = "updateTable" POST "namespaces/{namespace}/tables/{table}" Commit CORE;
    COMMIT_TABLES = "commitTransaction" POST "transactions/commit" Commit OPTIONAL;
    RENAME_TABLE = "renameTable" POST "tables/rename" Change OPTIONAL;
    DROP_TABLE = "dropTable" DELETE "namespaces/{namespace}/tables/{table}" Change CORE;
    UNREGISTER_TABLE = "unregisterTable" POST "namespaces/{namespace}/tables/{table}/unregister" Change OPTIONAL;
    LOAD_CREDENTIALS = "loadCredentials" GET "namespaces/{namespace}/tables/{table}/credentials" None OPTIONAL;
    SIGN_REQUEST = "signRequest" POST "namespaces/{namespace}/tables/{table}/sign" None OPTIONAL;
    REPORT_METRICS = "reportMetrics" POST "namespaces/{namespace}/tables/{table}/metrics" Notice OPTIONAL;

    PLAN_SCAN = "planTableScan" POST "namespaces/{namespace}/tables/{table}/plan" None OPTIONAL;
    FETCH_PLAN = "fetchPlanningResult" GET "namespaces/{namespace}/tables/{table}/plan/{plan-id}" None OPTIONAL;
    CANCEL_PLAN = "cancelPlanning" DELETE "namespaces/{namespace}/tables/{table}/plan/{plan-id}" Notice OPTIONAL;
    FETCH_TASKS = "fetchScanTasks" POST "namespaces/{namespace}/tables/{table}/tasks" None OPTIONAL;

    LIST_VIEWS = "listViews" GET "namespaces/{namespace}/views" None OPTIONAL;
    CREATE_VIEW = "createView" POST "namespaces/{namespace}/views" Change OPTIONAL;
    REGISTER_VIEW = "registerView" POST "namespaces/{namespace}/register-view" Change OPTIONAL;
    LOAD_VIEW = "loadView" GET "namespaces/{namespace}/views/{view}" None OPTIONAL;
    VIEW_EXISTS = "viewExists" HEAD "namespaces/{namespace}/views/{view}" None OPTIONAL;
    COMMIT_VIEW = "replaceView" POST "namespaces/{namespace}/views/{view}" Commit OPTIONAL;
    RENAME_VIEW = "renameView" POST "views/rename" Change OPTIONAL;
    DROP_VIEW = "dropView" DELETE "namespaces/{namespace}/views/{view}" Change OPTIONAL;
}

impl Operation {
    /// As a server lists it among its `endpoints`.
    pub(crate) fn endpoint(&self) -> String {
        format!("{} /v1/{{prefix}}/{}", self.method, self.template)
    }

    /// Whether a 409 says that the name is taken.
    pub(crate) fn claims_a_name(&self) -> bool {
        ["create", "stage", "register", "rename"].iter().any(|verb| self.id.starts_with(verb))
    }

    pub(crate) fn takes_idempotency_key(&self) -> bool {
        self.method != Method::GET && self.method != Method::HEAD && !matches!(self.id, "signRequest" | "reportMetrics")
    }

    pub(crate) fn grants_access(&self) -> bool {
        let grants = ["createTable", "stageTable", "registerTable", "loadTable", "loadCredentials", "planTableScan"];
        grants.contains(&self.id) || self.id == "fetchPlanningResult"
    }
}
