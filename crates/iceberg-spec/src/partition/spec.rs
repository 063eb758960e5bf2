//! Partition specs.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::term::{self, Sources, Term};
use crate::internal::Extra;
use crate::{Error, Field, FieldId, IdentifierCase, Result, Schema, SpecId, StructType, Transform, Type};

/// How rows map to partitions: a list of transformed columns. Cheap to clone. The default is unpartitioned.
///
/// ```
/// use sastrugi_spec::{Field, PartitionSpec, Schema, Type};
///
/// let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "at", Type::Timestamptz)])?;
/// let spec = PartitionSpec::parse("month(at), bucket(16, id)", &schema)?;
/// assert_eq!(spec.fields()[0].name(), "at_month");
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "SpecJson")]
pub struct PartitionSpec {
    #[serde(rename = "spec-id")]
    id: SpecId,
    fields: Arc<[PartitionField]>,
    #[serde(flatten)]
    extra: Extra,
}

#[derive(Deserialize)]
struct SpecJson {
    #[serde(rename = "spec-id")]
    id: Option<SpecId>,
    fields: Vec<PartitionField>,
    #[serde(flatten)]
    extra: Extra,
}

impl From<SpecJson> for PartitionSpec {
    fn from(json: SpecJson) -> Self {
        Self { extra: json.extra, ..Self::new(json.id.unwrap_or_default(), json.fields) }
    }
}

/// One field of a [`PartitionSpec`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionField {
    name: String,
    transform: Transform,
    #[serde(flatten)]
    sources: Sources,
    /// Absent in early v1 tables, until [`PartitionSpec::new`] counts one out.
    #[serde(rename = "field-id", skip_serializing_if = "Option::is_none")]
    id: Option<FieldId>,
    #[serde(flatten)]
    extra: Extra,
}

impl PartitionField {
    /// A field called `name` that holds `transform` of the column `source_id`.
    pub fn new(
        id: impl Into<FieldId>,
        name: impl Into<String>,
        transform: Transform,
        source_id: impl Into<FieldId>,
    ) -> Self {
        let sources = Sources::one(source_id.into());
        Self { name: name.into(), transform, sources, id: Some(id.into()), extra: Extra::default() }
    }

    /// The same field under another name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The id, which the field keeps in every spec that has it.
    pub fn id(&self) -> FieldId {
        self.id.unwrap_or(PartitionSpec::FIRST_FIELD_ID)
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The function that gives the field's value.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// The column that is transformed, or `None` if the transform takes several.
    pub fn source_id(&self) -> Option<FieldId> {
        self.sources.single()
    }

    /// Every column that the transform takes.
    pub fn source_ids(&self) -> &[FieldId] {
        self.sources.all()
    }
}

impl PartitionSpec {
    /// The id of a table's first partition field.
    pub const FIRST_FIELD_ID: FieldId = FieldId(1000);

    /// A spec of these fields. [`validate`](Self::validate) checks them against a schema.
    pub fn new(id: impl Into<SpecId>, fields: impl IntoIterator<Item = PartitionField>) -> Self {
        let numbered = fields.into_iter().zip(Self::field_ids());
        let fields = numbered.map(|(field, id)| PartitionField { id: field.id.or(Some(id)), ..field });
        Self { id: id.into(), fields: fields.collect(), extra: Extra::default() }
    }

    fn field_ids() -> impl Iterator<Item = FieldId> {
        (Self::FIRST_FIELD_ID.0..).map(FieldId)
    }

    /// A first spec for `schema`, from terms such as `region, month(placed_at), bucket(16, id), truncate(2, code)`.
    ///
    /// # Errors
    /// If the text is malformed, names no column of `schema`, or applies a transform to a type that it does not take.
    pub fn parse(text: &str, schema: &Schema) -> Result<Self> {
        let parse = || {
            let terms = term::parse_list(text, |lexer| Term::parse(lexer, schema))?;
            let (mut fields, mut names) = (Vec::new(), HashSet::new());
            for (term, id) in terms.into_iter().zip(Self::field_ids()) {
                let name = unused_name(&term, schema, &names);
                names.insert(name.clone());
                fields.push(PartitionField::new(id, name, term.transform, term.source));
            }
            let spec = Self::new(0, fields);
            spec.validate(schema).map(|()| spec)
        };
        parse().map_err(|error| error.context(format_args!("cannot partition by `{text}`")))
    }

    /// The same spec under another id.
    #[must_use]
    pub fn with_id(self, id: impl Into<SpecId>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// This spec as a new table's first: id 0, fields numbered afresh, and each column of `old` found by name in `new`.
    pub fn with_fresh_ids(&self, old: &Schema, new: &Schema) -> Result<Self> {
        let fresh = |field: &PartitionField| {
            Ok(PartitionField { sources: field.sources.renumbered(old, new)?, id: None, ..field.clone() })
        };
        Ok(Self::new(0, self.fields.iter().map(fresh).collect::<Result<Vec<_>>>()?))
    }

    /// The id of this spec among the table's.
    pub fn id(&self) -> SpecId {
        self.id
    }

    /// The fields, in the order of a [`Partition`](crate::Partition)'s values.
    pub fn fields(&self) -> &[PartitionField] {
        &self.fields
    }

    /// Whether all rows fall in one partition: there are no fields, or only void ones.
    pub fn is_unpartitioned(&self) -> bool {
        self.fields.iter().all(|field| field.transform == Transform::Void)
    }

    /// Whether both have the same columns, transforms and names, in the same order.
    pub fn is_equivalent_to(&self, other: &PartitionSpec) -> bool {
        let same = |a: &PartitionField, b: &PartitionField| {
            (&a.sources, &a.transform, &a.name) == (&b.sources, &b.transform, &b.name)
        };
        self.fields.len() == other.fields.len() && self.fields.iter().zip(other.fields.iter()).all(|(a, b)| same(a, b))
    }

    /// The struct that a partition's values make, given each source column's type.
    ///
    /// A field whose type cannot be told, because its transform or its column is not known, is [`Type::Unknown`].
    pub fn partition_type<'a>(&self, source_type: impl Fn(FieldId) -> Option<&'a Type>) -> StructType {
        StructType::new(self.fields.iter().map(|field| {
            let source = field.source_id().and_then(&source_type).unwrap_or(&Type::Unknown);
            Field::optional(field.id(), &field.name, field.transform.result_type(source))
        }))
    }

    /// Checks that a table with this schema may have this spec as its default.
    ///
    /// # Errors
    /// Names the first field that repeats another, takes the name of an unrelated column, or does not fit its column.
    pub fn validate(&self, schema: &Schema) -> Result<()> {
        let (mut ids, mut names, mut terms) = (HashSet::new(), HashSet::new(), HashSet::new());
        // A field's name is stored as it is, so it is not folded.
        let columns = schema.clone().with_identifier_case(IdentifierCase::Exact);
        for field in self.fields.iter() {
            let refuse =
                |problem: &str| Err(Error::invalid(format_args!("partition field {:?} {problem}", field.name)));
            for &source in field.source_ids() {
                term::check_source(&field.transform, source, schema)?;
            }
            let void = field.transform == Transform::Void;
            if field.name.is_empty() {
                return refuse("needs a name");
            }
            if !ids.insert(field.id()) || !names.insert(&field.name) {
                return refuse("has the id or the name of another");
            }
            if !void && !terms.insert((field.source_ids(), &field.transform)) {
                return refuse("repeats another");
            }
            let namesake = columns.find(&field.name.as_str().into()).map(Field::id);
            if !void
                && namesake.is_some_and(|id| field.transform != Transform::Identity || field.source_id() != Some(id))
            {
                return refuse("has the name of a column whose values it does not hold");
            }
        }
        Ok(())
    }

    /// The text that [`parse`](Self::parse) reads, with the column names of `schema`.
    pub fn describe(&self, schema: &Schema) -> String {
        let terms = self.fields.iter().map(|field| term::describe(&field.transform, field.source_ids(), schema));
        terms.collect::<Vec<_>>().join(", ")
    }
}

/// The customary name for a term's field, with a number after it if that is taken.
fn unused_name(term: &Term, schema: &Schema, earlier: &HashSet<String>) -> String {
    let column = schema.path(term.source).map(|path| path.parts().join(".")).unwrap_or_default();
    let customary = match &term.transform {
        Transform::Identity => return column,
        Transform::Bucket(_) => format!("{column}_bucket"),
        Transform::Truncate(_) => format!("{column}_trunc"),
        Transform::Void => format!("{column}_null"),
        other => format!("{column}_{other}"),
    };
    let taken = |name: &String| schema.find(&name.into()).is_some() || earlier.contains(name);
    let numbered = (2..).map(|number| format!("{customary}_{number}"));
    std::iter::once(customary.clone()).chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}
