//! One definition of a view.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::SchemaId;
use crate::ambient::now_ms;
use crate::internal::Extra;
use crate::table::file::strings;
use crate::update::ViewUpdate;

const SQL: &str = "sql";

crate::ids::id! {
    /// Identifies one of a view's versions.
    ViewVersionId(i32)
}

/// One definition of a view: the same query in one or more dialects, and where its unqualified names are looked up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ViewVersion {
    pub(super) version_id: ViewVersionId,
    timestamp_ms: i64,
    pub(super) schema_id: SchemaId,
    #[serde(default, deserialize_with = "strings")]
    summary: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_catalog: Option<String>,
    default_namespace: Vec<String>,
    representations: Vec<ViewRepresentation>,
    #[serde(flatten)]
    extra: Extra,
}

impl ViewVersion {
    /// A version dated now, whose schema is the one that the same commit added last.
    pub fn new(
        default_namespace: impl IntoIterator<Item = impl Into<String>>,
        representations: impl IntoIterator<Item = ViewRepresentation>,
    ) -> Self {
        Self {
            version_id: ViewVersionId(1),
            timestamp_ms: now_ms(),
            schema_id: ViewUpdate::LAST_ADDED.into(),
            summary: BTreeMap::new(),
            default_catalog: None,
            default_namespace: default_namespace.into_iter().map(Into::into).collect(),
            representations: representations.into_iter().collect(),
            extra: Extra::default(),
        }
    }

    /// Uses a schema that the view already has.
    #[must_use]
    pub fn with_schema_id(self, schema_id: SchemaId) -> Self {
        Self { schema_id, ..self }
    }

    /// Sets the catalog of names that have none.
    #[must_use]
    pub fn with_default_catalog(self, catalog: impl Into<String>) -> Self {
        Self { default_catalog: Some(catalog.into()), ..self }
    }

    /// Sets the writer's notes, such as `engine-name`.
    #[must_use]
    pub fn with_summary(self, summary: BTreeMap<String, String>) -> Self {
        Self { summary, ..self }
    }

    /// The id, which the view assigns when the version is added.
    pub fn id(&self) -> ViewVersionId {
        self.version_id
    }

    /// When the version was made, in milliseconds since the Unix epoch.
    pub fn timestamp_ms(&self) -> i64 {
        self.timestamp_ms
    }

    /// The schema of the query's result.
    pub fn schema_id(&self) -> SchemaId {
        self.schema_id
    }

    /// The writer's notes.
    pub fn summary(&self) -> &BTreeMap<String, String> {
        &self.summary
    }

    /// The catalog of names that have none. If this is `None`, it is the one that holds the view.
    pub fn default_catalog(&self) -> Option<&str> {
        self.default_catalog.as_deref()
    }

    /// The levels of the namespace of names that have none.
    pub fn default_namespace(&self) -> &[String] {
        &self.default_namespace
    }

    /// The forms that the query is given in.
    pub fn representations(&self) -> &[ViewRepresentation] {
        &self.representations
    }

    /// The query in a dialect, whose name may be in any case.
    pub fn sql(&self, dialect: &str) -> Option<&str> {
        let in_dialect = |form: &&ViewRepresentation| form.dialect().is_some_and(|d| d.eq_ignore_ascii_case(dialect));
        self.representations.iter().find(in_dialect)?.sql()
    }

    pub(super) fn defines_the_same_as(&self, other: &Self) -> bool {
        *self == Self { version_id: self.version_id, timestamp_ms: self.timestamp_ms, ..other.clone() }
    }
}

/// One form of a view's query. SQL is the only kind so far; any other is kept as it was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewRepresentation {
    #[serde(rename = "type")]
    kind: String,
    #[serde(flatten)]
    fields: serde_json::Map<String, serde_json::Value>,
}

impl ViewRepresentation {
    /// A `SELECT` statement in a dialect such as `spark` or `trino`.
    pub fn from_sql(dialect: impl Into<String>, sql: impl Into<String>) -> Self {
        let fields = [("dialect".to_owned(), dialect.into().into()), (SQL.to_owned(), sql.into().into())];
        Self { kind: SQL.to_owned(), fields: fields.into_iter().collect() }
    }

    /// The kind, which is `sql` for all that this version understands.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The statement, if this is SQL.
    pub fn sql(&self) -> Option<&str> {
        self.sql_field(SQL)
    }

    /// The statement's dialect, if this is SQL.
    pub fn dialect(&self) -> Option<&str> {
        self.sql_field("dialect")
    }

    pub(super) fn is_incomplete(&self) -> bool {
        self.kind == SQL && (self.sql().is_none() || self.dialect().is_none())
    }

    fn sql_field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).filter(|_| self.kind == SQL)?.as_str()
    }
}
