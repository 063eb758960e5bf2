//! Sort orders.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::term::{self, Sources, Term};
use crate::internal::Extra;
use crate::lexer::Lexer;
use crate::{FieldId, Result, Schema, SortOrderId, Transform};

/// The order of rows within a file. Cheap to clone. The default is unsorted.
///
/// ```
/// use sastrugi_spec::{Field, NullOrder, Schema, SortOrder, Type};
///
/// let schema = Schema::new([Field::optional(1, "total", Type::Double)])?;
/// let order = SortOrder::parse("total DESC", &schema)?;
/// assert_eq!(order.fields()[0].null_order(), NullOrder::Last);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortOrder {
    #[serde(rename = "order-id", default)]
    id: SortOrderId,
    fields: Arc<[SortField]>,
    #[serde(flatten)]
    extra: Extra,
}

/// One key of a [`SortOrder`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SortField {
    transform: Transform,
    #[serde(flatten)]
    sources: Sources,
    direction: SortDirection,
    null_order: NullOrder,
    #[serde(flatten)]
    extra: Extra,
}

/// Whether a sort key rises or falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SortDirection {
    /// Smallest first.
    #[serde(rename = "asc", alias = "ASC")]
    Ascending,
    /// Largest first.
    #[serde(rename = "desc", alias = "DESC")]
    Descending,
}

/// Where nulls sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NullOrder {
    /// Before every value.
    #[serde(rename = "nulls-first")]
    First,
    /// After every value.
    #[serde(rename = "nulls-last")]
    Last,
}

impl SortField {
    /// A key that is `transform` of the column `source_id`.
    pub fn new(
        transform: Transform,
        source_id: impl Into<FieldId>,
        direction: SortDirection,
        null_order: NullOrder,
    ) -> Self {
        Self { transform, sources: Sources::one(source_id.into()), direction, null_order, extra: Extra::default() }
    }

    fn parse(lexer: &mut Lexer<'_>, schema: &Schema) -> Result<Self> {
        let term = Term::parse(lexer, schema)?;
        let descending = !lexer.accept("ASC") && lexer.accept("DESC");
        let last = match lexer.accept("NULLS") {
            false => descending,
            true if lexer.accept("FIRST") => false,
            true => lexer.require("LAST").map(|()| true)?,
        };
        let direction = if descending { SortDirection::Descending } else { SortDirection::Ascending };
        Ok(Self::new(term.transform, term.source, direction, if last { NullOrder::Last } else { NullOrder::First }))
    }

    /// The function that gives the key.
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

    /// Whether the key rises or falls.
    pub fn direction(&self) -> SortDirection {
        self.direction
    }

    /// Where nulls sort.
    pub fn null_order(&self) -> NullOrder {
        self.null_order
    }
}

impl SortOrder {
    /// An order of these keys. [`validate`](Self::validate) checks them against a schema.
    pub fn new(id: impl Into<SortOrderId>, fields: impl IntoIterator<Item = SortField>) -> Self {
        Self { id: id.into(), fields: fields.into_iter().collect(), extra: Extra::default() }
    }

    /// A table's first order has id 1, unless it is the unsorted one.
    fn first(fields: Vec<SortField>) -> Self {
        Self::new(i32::from(!fields.is_empty()), fields)
    }

    /// A first order for `schema`, from keys such as `day(at) DESC, id NULLS LAST`. Unless told, nulls count as smallest.
    ///
    /// # Errors
    /// If the text is malformed, names no column of `schema`, or applies a transform to a type that it does not take.
    pub fn parse(text: &str, schema: &Schema) -> Result<Self> {
        term::parse_list(text, |lexer| SortField::parse(lexer, schema))
            .map(Self::first)
            .map_err(|error| error.context(format_args!("cannot sort by `{text}`")))
    }

    /// The same order under another id.
    #[must_use]
    pub fn with_id(self, id: impl Into<SortOrderId>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// This order as a new table's first, with each column of `old` found by name in `new`.
    pub fn with_fresh_ids(&self, old: &Schema, new: &Schema) -> Result<Self> {
        let fresh = |field: &SortField| Ok(SortField { sources: field.sources.renumbered(old, new)?, ..field.clone() });
        self.fields.iter().map(fresh).collect::<Result<_>>().map(Self::first)
    }

    /// The id of this order among the table's.
    pub fn id(&self) -> SortOrderId {
        self.id
    }

    /// The keys, most significant first.
    pub fn fields(&self) -> &[SortField] {
        &self.fields
    }

    /// Whether there are no keys.
    pub fn is_unsorted(&self) -> bool {
        self.fields.is_empty()
    }

    /// Checks that a table with this schema may have this order as its default.
    ///
    /// # Errors
    /// Names the first column that is missing or does not fit its transform.
    pub fn validate(&self, schema: &Schema) -> Result<()> {
        self.fields.iter().try_for_each(|field| {
            field.source_ids().iter().try_for_each(|source| term::check_source(&field.transform, *source, schema))
        })
    }

    /// The text that [`parse`](Self::parse) reads, with the column names of `schema`.
    pub fn describe(&self, schema: &Schema) -> String {
        let keys = self.fields.iter().map(|field| {
            let order = match (field.direction, field.null_order) {
                (SortDirection::Ascending, NullOrder::First) => "",
                (SortDirection::Ascending, NullOrder::Last) => " NULLS LAST",
                (SortDirection::Descending, NullOrder::First) => " DESC NULLS FIRST",
                (SortDirection::Descending, NullOrder::Last) => " DESC",
            };
            format!("{}{order}", term::describe(&field.transform, field.source_ids(), schema))
        });
        keys.collect::<Vec<_>>().join(", ")
    }
}
