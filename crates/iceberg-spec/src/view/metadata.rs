//! One version of a view's metadata, and its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use uuid::Uuid;

use super::{ViewRepresentation, ViewVersion, ViewVersionId};
use crate::internal::Extra;
use crate::table::file::{self, Identity, distinct, or_default, strings};
use crate::{Error, Result, Schema, SchemaId};

pub(super) const FORMAT_VERSION: i64 = 1;

/// The metadata of a view. It never changes: [`apply`](Self::apply) returns the next. JSON fields and
/// representations that are not understood are kept, and written back.
///
/// ```
/// use sastrugi_spec::view::{ViewMetadata, ViewRepresentation, ViewVersion};
/// use sastrugi_spec::{Field, Schema, Type};
///
/// let schema = Schema::new([Field::optional(1, "n", Type::Long)])?;
/// let query = ViewRepresentation::from_sql("spark", "SELECT count(*) AS n FROM orders");
/// let view = ViewMetadata::new("s3://lake/order_count", schema, ViewVersion::new(["shop"], [query]))?;
///
/// let reloaded = ViewMetadata::from_bytes(&view.to_bytes()?)?;
/// assert_eq!(reloaded.current_version().sql("spark"), Some("SELECT count(*) AS n FROM orders"));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewMetadata {
    pub(super) document: Document,
    current_version: ViewVersion,
    current_schema: Schema,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "an object")]
pub(super) struct Document {
    pub(super) view_uuid: Uuid,
    pub(super) format_version: i64,
    pub(super) location: String,
    #[serde(default, deserialize_with = "strings")]
    pub(super) properties: BTreeMap<String, String>,
    pub(super) schemas: Vec<Schema>,
    pub(super) current_version_id: ViewVersionId,
    pub(super) versions: Vec<ViewVersion>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) version_log: Vec<ViewLogEntry>,
    #[serde(flatten)]
    pub(super) extra: Extra,
}

impl Document {
    pub(super) fn version(&self, id: ViewVersionId) -> Option<&ViewVersion> {
        self.versions.iter().find(|version| version.id() == id)
    }

    pub(super) fn schema(&self, id: SchemaId) -> Option<&Schema> {
        self.schemas.iter().find(|schema| schema.id() == id)
    }

    pub(super) fn resolve(self) -> Result<ViewMetadata> {
        check_format_version(self.format_version)?;
        distinct("versions", self.versions.iter().map(ViewVersion::id))?;
        distinct("schemas", self.schemas.iter().map(Schema::id))?;
        let absent = |what: &str, id: i32| Error::corrupt(format_args!("the view has no {what} with id {id}"));
        let id = self.current_version_id;
        let current_version = self.version(id).cloned().ok_or_else(|| absent("version", id.0))?;
        let id = current_version.schema_id();
        let current_schema = self.schema(id).cloned().ok_or_else(|| absent("schema", id.0))?;
        if self.versions.iter().flat_map(ViewVersion::representations).any(ViewRepresentation::is_incomplete) {
            return Err(Error::corrupt("a SQL representation lacks its sql or its dialect"));
        }
        Ok(ViewMetadata { document: self, current_version, current_schema })
    }
}

pub(super) fn check_format_version(version: i64) -> Result<()> {
    match version {
        FORMAT_VERSION => Ok(()),
        _ => Err(Error::unsupported(format_args!("view format version {version}"))),
    }
}

impl ViewMetadata {
    /// Reads a metadata file. Compression, limits and errors are as for
    /// [`TableMetadata::from_bytes`](crate::table::TableMetadata::from_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = file::unpack(bytes)?;
        match serde_json::from_slice::<Document>(&text) {
            Ok(document) => document.resolve(),
            Err(error) => {
                let identity = Identity::of(&text);
                if identity.table_uuid.is_some() {
                    return Err(Error::invalid("this is the metadata of a table, not of a view"));
                }
                identity.format_version.map(check_format_version).transpose()?;
                Err(file::with_json_cause(Error::corrupt("invalid view metadata"), error))
            }
        }
    }

    /// The contents of a metadata file: JSON, compressed with gzip if `write.metadata.compression-codec` says so.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        file::pack(self, self.properties(), 0)
    }

    /// An unused location for [`to_bytes`](Self::to_bytes), as the view's metadata file number `version`.
    pub fn new_file_location(&self, version: u64) -> String {
        file::new_location(self.properties(), self.location(), version)
    }

    /// What tells this view from any other, even of the same name.
    pub fn uuid(&self) -> Uuid {
        self.document.view_uuid
    }

    /// The folder under which metadata files go.
    pub fn location(&self) -> &str {
        &self.document.location
    }

    /// The view's properties, such as `comment`.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.document.properties
    }

    /// The definition in force.
    pub fn current_version(&self) -> &ViewVersion {
        &self.current_version
    }

    /// The version with this id.
    pub fn version(&self, id: ViewVersionId) -> Option<&ViewVersion> {
        self.document.version(id)
    }

    /// The versions that are kept: the current one and the latest others, `version.history.num-entries` in all.
    pub fn versions(&self) -> &[ViewVersion] {
        &self.document.versions
    }

    /// The schema of the current version.
    pub fn current_schema(&self) -> &Schema {
        &self.current_schema
    }

    /// The schema with this id.
    pub fn schema(&self, id: SchemaId) -> Option<&Schema> {
        self.document.schema(id)
    }

    /// Every schema that the view keeps.
    pub fn schemas(&self) -> &[Schema] {
        &self.document.schemas
    }

    /// The changes of the current version, in the order that they were made.
    pub fn version_log(&self) -> &[ViewLogEntry] {
        &self.document.version_log
    }
}

impl Serialize for ViewMetadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ViewMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer)?.resolve().map_err(de::Error::custom)
    }
}

/// A change of the view's current version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ViewLogEntry {
    timestamp_ms: i64,
    version_id: ViewVersionId,
    #[serde(flatten)]
    extra: Extra,
}

impl ViewLogEntry {
    pub(super) fn new(timestamp_ms: i64, version_id: ViewVersionId) -> Self {
        Self { timestamp_ms, version_id, extra: Extra::default() }
    }

    /// When the version became current, in milliseconds since the Unix epoch.
    pub fn timestamp_ms(&self) -> i64 {
        self.timestamp_ms
    }

    /// The version that became current.
    pub fn version_id(&self) -> ViewVersionId {
        self.version_id
    }
}
