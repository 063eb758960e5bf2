//! A column, or a field nested in one.

use std::sync::Arc;

use super::Type;
use crate::internal::Extra;
use crate::{FieldId, Value};

/// A column, or a field nested in one: an id, a name, a type, and whether it may be null.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    id: FieldId,
    name: Arc<str>,
    ty: Type,
    required: bool,
    doc: Option<Arc<str>>,
    initial_default: Option<Arc<Value>>,
    write_default: Option<Arc<Value>>,
    pub(super) extra: Extra,
}

impl Field {
    /// A field that may be null.
    pub fn optional(id: impl Into<FieldId>, name: impl AsRef<str>, ty: Type) -> Self {
        Self {
            id: id.into(),
            name: name.as_ref().into(),
            ty,
            required: false,
            doc: None,
            initial_default: None,
            write_default: None,
            extra: Extra::default(),
        }
    }

    /// A field that is never null.
    pub fn required(id: impl Into<FieldId>, name: impl AsRef<str>, ty: Type) -> Self {
        Self::optional(id, name, ty).with_required(true)
    }

    /// The same field under another id.
    #[must_use]
    pub fn with_id(self, id: impl Into<FieldId>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// The same field under another name.
    #[must_use]
    pub fn with_name(self, name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), ..self }
    }

    /// The same field with another type.
    #[must_use]
    pub fn with_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The same field, required or optional.
    #[must_use]
    pub fn with_required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    /// The same field with a comment.
    #[must_use]
    pub fn with_doc(self, doc: impl AsRef<str>) -> Self {
        Self { doc: Some(doc.as_ref().into()), ..self }
    }

    /// The same field with no comment.
    #[must_use]
    pub fn without_doc(self) -> Self {
        Self { doc: None, ..self }
    }

    /// Sets the value that rows written before the field existed read as.
    #[must_use]
    pub fn with_initial_default(self, value: impl Into<Option<Value>>) -> Self {
        Self { initial_default: value.into().map(Arc::new), ..self }
    }

    /// Sets the value that is written when a writer leaves the field out.
    #[must_use]
    pub fn with_write_default(self, value: impl Into<Option<Value>>) -> Self {
        Self { write_default: value.into().map(Arc::new), ..self }
    }

    /// The id, which stays the same through every schema change.
    pub fn id(&self) -> FieldId {
        self.id
    }

    /// The name within the enclosing struct.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether the field is never null, as long as its parent is not.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// The comment, if there is one.
    pub fn doc(&self) -> Option<&str> {
        self.doc.as_deref()
    }

    /// The value of rows written before the field existed. Fields that a struct's value leaves out take their own.
    pub fn initial_default(&self) -> Option<&Value> {
        self.initial_default.as_deref()
    }

    /// The value written when a writer leaves the field out. Fields that a struct's value leaves out take their own.
    pub fn write_default(&self) -> Option<&Value> {
        self.write_default.as_deref()
    }
}
