//! Arguments that may be given in the easy form or in the exact one.

use std::sync::Arc;

use sastrugi_arrow::from_arrow_schema_for;
use sastrugi_catalog::{Namespace, TableName};
use sastrugi_spec::{FormatVersion, IdentifierCase, Result, Schema};

use self::sealed::{AnySchema, ToName, ToSchema};

/// A [`TableName`] or a [`Namespace`], or its text, such as `shop.orders`.
///
/// Text is parsed by the catalog's rule for unquoted names. A name that is already parsed is taken exactly.
pub trait IntoName<N>: ToName<N> {}

/// An Iceberg [`Schema`], or an Arrow schema to convert to one.
pub trait IntoSchema: ToSchema {}

pub(crate) mod sealed {
    use super::{IdentifierCase, Result, Schema};

    pub trait ToName<N> {
        fn to_name(self, case: IdentifierCase) -> Result<N>;
    }

    pub trait ToSchema {
        fn to_schema(self) -> AnySchema;
    }

    /// An Arrow schema is converted late, because the types that it maps to depend on the format version.
    #[derive(Clone, Debug)]
    pub enum AnySchema {
        Iceberg(Schema),
        Arrow(arrow_schema::SchemaRef),
    }
}

impl AnySchema {
    pub(crate) fn resolve(self, version: FormatVersion) -> Result<Schema> {
        match self {
            Self::Iceberg(schema) => Ok(schema),
            Self::Arrow(schema) => from_arrow_schema_for(&schema, version),
        }
    }
}

macro_rules! names {
    ($($name:ty),*) => {$(
        names!($name: &str, |text, case| <$name>::parse(text, case));
        names!($name: &String, |text, case| <$name>::parse(text, case));
        names!($name: String, |text, case| <$name>::parse(&text, case));
        names!($name: $name, |name, _case| Ok(name));
        names!($name: &$name, |name, _case| Ok(name.clone()));
    )*};
    ($name:ty: $source:ty, |$value:ident, $case:ident| $parsed:expr) => {
        impl IntoName<$name> for $source {}

        impl ToName<$name> for $source {
            fn to_name(self, $case: IdentifierCase) -> Result<$name> {
                let $value = self;
                $parsed
            }
        }
    };
}

names!(TableName, Namespace);

macro_rules! schemas {
    ($($source:ty => |$value:ident| $schema:expr),* $(,)?) => {$(
        impl IntoSchema for $source {}

        impl ToSchema for $source {
            fn to_schema(self) -> AnySchema {
                let $value = self;
                $schema
            }
        }
    )*};
}

schemas! {
    Schema => |schema| AnySchema::Iceberg(schema),
    &Schema => |schema| AnySchema::Iceberg(schema.clone()),
    arrow_schema::Schema => |schema| AnySchema::Arrow(Arc::new(schema)),
    &arrow_schema::Schema => |schema| AnySchema::Arrow(Arc::new(schema.clone())),
    arrow_schema::SchemaRef => |schema| AnySchema::Arrow(schema),
    &arrow_schema::SchemaRef => |schema| AnySchema::Arrow(schema.clone()),
}
