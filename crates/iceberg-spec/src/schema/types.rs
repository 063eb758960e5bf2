//! Iceberg's data types.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::Field;
use super::lookup::Lookup;
use crate::internal::Extra;
use crate::{Error, FieldId, FormatVersion, Result};

/// The type of a column or a nested field.
///
/// Primitive types parse from, and display as, their names in table metadata.
///
/// ```
/// use sastrugi_spec::Type;
///
/// assert_eq!("decimal(9, 2)".parse::<Type>()?, Type::Decimal { precision: 9, scale: 2 });
/// assert!(Type::Int.promotes_to(&Type::Long));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Boolean,
    /// A 32-bit signed integer.
    Int,
    /// A 64-bit signed integer.
    Long,
    /// A 32-bit floating-point number.
    Float,
    /// A 64-bit floating-point number.
    Double,
    /// An exact number.
    Decimal {
        /// How many digits it has in all, from 1 to 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// A calendar date.
    Date,
    /// A time of day, in microseconds.
    Time,
    /// A date and time with no zone, in microseconds.
    Timestamp,
    /// An instant, in microseconds.
    Timestamptz,
    /// A date and time with no zone, in nanoseconds. Needs format 3.
    TimestampNs,
    /// An instant, in nanoseconds. Needs format 3.
    TimestamptzNs,
    /// UTF-8 text.
    String,
    /// A UUID.
    Uuid,
    /// Exactly this many bytes.
    Fixed(u32),
    /// Any number of bytes.
    Binary,
    /// Shapes on a plane, as well-known binary. Needs format 3.
    Geometry {
        /// The coordinate reference system. `None` stands for `OGC:CRS84`.
        crs: Option<Arc<str>>,
    },
    /// Shapes on the globe, as well-known binary. Needs format 3.
    Geography {
        /// The coordinate reference system. `None` stands for `OGC:CRS84`.
        crs: Option<Arc<str>>,
        /// How edges are interpolated, such as `vincenty`. `None` stands for `spherical`.
        algorithm: Option<Arc<str>>,
    },
    /// Semi-structured data, in Parquet's variant encoding. Needs format 3.
    Variant,
    /// A type not yet chosen: every value is null. Needs format 3.
    Unknown,
    /// Named fields.
    Struct(StructType),
    /// A sequence of elements.
    List(ListType),
    /// Keys with values.
    Map(MapType),
}

const DEFAULT_CRS: &str = "OGC:CRS84";
const DEFAULT_ALGORITHM: &str = "spherical";

const NAMED: [(&str, Type); 16] = [
    ("boolean", Type::Boolean),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::Timestamptz),
    ("timestamp_ns", Type::TimestampNs),
    ("timestamptz_ns", Type::TimestamptzNs),
    ("string", Type::String),
    ("uuid", Type::Uuid),
    ("binary", Type::Binary),
    ("variant", Type::Variant),
    ("unknown", Type::Unknown),
];

impl Type {
    /// A decimal type.
    ///
    /// # Errors
    /// If `precision` is not from 1 to 38, or `scale` is above 38.
    pub fn decimal(precision: u8, scale: u8) -> Result<Self> {
        if !(1..=38).contains(&precision) || scale > 38 {
            return Err(Error::invalid(format_args!("decimal({precision}, {scale}) must have from 1 to 38 digits")));
        }
        Ok(Self::Decimal { precision, scale })
    }

    /// The fields directly inside: a struct's fields, a list's element, or a map's key and value.
    pub fn children(&self) -> &[Field] {
        match self {
            Self::Struct(ty) => ty.fields(),
            Self::List(ty) => std::slice::from_ref(ty.element()),
            Self::Map(ty) => ty.entry.as_slice(),
            _ => &[],
        }
    }

    /// Whether this is a struct, a list or a map.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::List(_) | Self::Map(_))
    }

    /// Whether this is neither nested nor a variant.
    pub fn is_primitive(&self) -> bool {
        !self.is_nested() && !matches!(self, Self::Variant)
    }

    /// Whether this is `float` or `double`.
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether values of this type have an order, so that they can be compared, bounded and partitioned on.
    pub fn is_ordered(&self) -> bool {
        self.is_primitive() && !matches!(self, Self::Geometry { .. } | Self::Geography { .. } | Self::Unknown)
    }

    /// Whether a column may change from this type to the different type `wider` in some format version.
    pub fn promotes_to(&self, wider: &Type) -> bool {
        match (self, wider) {
            (Self::Unknown, _) => *wider != Self::Unknown,
            (Self::Int, Self::Long) | (Self::Float, Self::Double) => true,
            (Self::Date, Self::Timestamp | Self::TimestampNs) => true,
            (Self::Decimal { precision, scale }, Self::Decimal { precision: p, scale: s }) => {
                p > precision && s == scale
            }
            _ => false,
        }
    }

    /// The first format version that has this type, leaving nested fields aside.
    #[doc(hidden)]
    pub fn first_version(&self) -> FormatVersion {
        match self {
            Self::TimestampNs | Self::TimestamptzNs | Self::Variant | Self::Unknown => FormatVersion::V3,
            Self::Geometry { .. } | Self::Geography { .. } => FormatVersion::V3,
            _ => FormatVersion::V1,
        }
    }

    /// The same type with each child replaced by what `change` makes of it.
    #[doc(hidden)]
    pub fn map_children(&self, mut change: impl FnMut(&Field) -> Field) -> Self {
        match self {
            Self::Struct(ty) => {
                Self::Struct(StructType { extra: ty.extra.clone(), ..StructType::new(ty.fields.iter().map(change)) })
            }
            Self::List(ty) => Self::List(ListType { element: Arc::new(change(&ty.element)), extra: ty.extra.clone() }),
            Self::Map(ty) => {
                let entry = Arc::new([change(ty.key()), change(ty.value())]);
                Self::Map(MapType { entry, extra: ty.extra.clone() })
            }
            other => other.clone(),
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (name, rest) = text.split_at(text.find(['(', '[']).unwrap_or(text.len()));
        let name = name.trim_end().to_ascii_lowercase();
        let inside = |open, close| rest.strip_prefix(open)?.strip_suffix(close).map(str::trim);
        // A default that is spelled out is the same type as one that is not.
        let parameter =
            |text: &str, default| Some(text.trim()).filter(|text| !text.is_empty() && *text != default).map(Arc::from);
        let parsed = match (name.as_str(), rest) {
            ("geometry", "") => Some(Self::Geometry { crs: None }),
            ("geography", "") => Some(Self::Geography { crs: None, algorithm: None }),
            (_, "") => NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty),
            ("fixed", _) => {
                inside('[', ']').and_then(|length| length.parse::<i32>().ok()?.try_into().ok()).map(Self::Fixed)
            }
            ("decimal", _) => inside('(', ')')
                .and_then(|both| both.split_once(','))
                .and_then(|(precision, scale)| Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?)))
                .map(|(precision, scale)| Self::decimal(precision, scale))
                .transpose()?,
            ("geometry", _) => inside('(', ')').map(|crs| Self::Geometry { crs: parameter(crs, DEFAULT_CRS) }),
            ("geography", _) => inside('(', ')').map(|both| {
                let (crs, algorithm) = both.rsplit_once(',').unwrap_or((both, ""));
                Self::Geography { crs: parameter(crs, DEFAULT_CRS), algorithm: parameter(algorithm, DEFAULT_ALGORITHM) }
            }),
            _ => None,
        };
        parsed.ok_or_else(|| Error::unsupported(format_args!("the type {text:?}")))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::Fixed(length) => write!(f, "fixed[{length}]"),
            Self::Geometry { crs: None } => f.write_str("geometry"),
            Self::Geometry { crs: Some(crs) } => write!(f, "geometry({crs})"),
            Self::Geography { crs: None, algorithm: None } => f.write_str("geography"),
            Self::Geography { crs, algorithm } => {
                let crs = crs.as_deref().unwrap_or(DEFAULT_CRS);
                write!(f, "geography({crs}, {})", algorithm.as_deref().unwrap_or(DEFAULT_ALGORITHM))
            }
            Self::Struct(ty) => {
                f.write_str("struct<")?;
                for (index, field) in ty.fields().iter().enumerate() {
                    write!(f, "{}{}: {}", if index == 0 { "" } else { ", " }, field.name(), field.ty())?;
                }
                f.write_str(">")
            }
            Self::List(ty) => write!(f, "list<{}>", ty.element().ty()),
            Self::Map(ty) => write!(f, "map<{}, {}>", ty.key().ty(), ty.value().ty()),
            _ => f.write_str(NAMED.iter().find(|(_, ty)| ty == self).map_or("?", |(name, _)| name)),
        }
    }
}

/// The fields of a struct, in order. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StructType {
    fields: Arc<[Field]>,
    lookups: Arc<(Lookup<String>, Lookup<FieldId>)>,
    pub(super) extra: Extra,
}

impl StructType {
    /// A struct of these fields.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect(), lookups: Arc::default(), extra: Extra::default() }
    }

    /// The fields, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn field_named(&self, name: &str) -> Option<&Field> {
        let names = self.fields.iter().enumerate().map(|(position, field)| (field.name().to_owned(), position));
        self.fields.get(self.lookups.0.position(name, names)?)
    }

    /// The field with this id, and its position.
    pub(crate) fn field_with_id(&self, id: FieldId) -> Option<(usize, &Field)> {
        let ids = self.fields.iter().enumerate().map(|(position, field)| (field.id(), position));
        let position = self.lookups.1.position(&id, ids)?;
        Some((position, self.fields.get(position)?))
    }
}

/// The element of a list. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListType {
    element: Arc<Field>,
    pub(super) extra: Extra,
}

impl ListType {
    /// A list of `element`, whose name becomes `element`.
    pub fn new(element: Field) -> Self {
        Self { element: Arc::new(element.with_name("element")), extra: Extra::default() }
    }

    /// The element's id, type and nullability.
    pub fn element(&self) -> &Field {
        &self.element
    }
}

/// The key and the value of a map. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapType {
    entry: Arc<[Field; 2]>,
    pub(super) extra: Extra,
}

impl MapType {
    /// A map from keys, which are never null, to `value`, whose name becomes `value`.
    pub fn new(key_id: impl Into<FieldId>, key: Type, value: Field) -> Self {
        let entry = Arc::new([Field::required(key_id, "key", key), value.with_name("value")]);
        Self { entry, extra: Extra::default() }
    }

    /// The key's id and type.
    pub fn key(&self) -> &Field {
        &self.entry[0]
    }

    /// The value's id, type and nullability.
    pub fn value(&self) -> &Field {
        &self.entry[1]
    }
}
