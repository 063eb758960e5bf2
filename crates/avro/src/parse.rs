//! Parsing a schema's JSON.
//!
//! The text is taken apart one level at a time, as raw values. `serde_json` stops at 128 levels of JSON, which is
//! only 32 of optional records, and this way the caller's limit is the only one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::{ArraySchema, Error, ErrorKind, Field, Kind, Limits, LogicalType, MapSchema, Result, Schema, TimeUnit};

impl Schema {
    /// Parses a schema.
    ///
    /// # Errors
    /// If the text is not a schema, if a type contains itself, or if it is deeper or larger than `limits` allow.
    pub fn parse(json: &str, limits: Limits) -> Result<Self> {
        let mut parser = Parser { limits, namespaces: HashMap::new(), named: HashMap::new(), size: 0, deepest: 0 };
        serde_json::from_str(json)
            .map_err(Error::corrupt)
            .and_then(|json| parser.schema(json, None, 0))
            .map_err(|error| error.within("Avro schema"))
    }
}

/// A namespace by its number, so that a long one is not copied for every name in it. `None` is the null namespace.
type Namespace = Option<usize>;

struct Parser {
    limits: Limits,
    namespaces: HashMap<String, usize>,
    /// Named types by full name. One whose definition is still open is `None`.
    named: HashMap<(Namespace, String), Option<Named>>,
    /// The types seen so far, with references expanded.
    size: usize,
    /// The deepest level reached inside the innermost open definition.
    deepest: usize,
}

/// A named type, with what each reference to it adds to the schema.
#[derive(Clone)]
struct Named {
    schema: Schema,
    size: usize,
    height: usize,
}

impl Parser {
    fn schema(&mut self, json: &RawValue, namespace: Namespace, depth: usize) -> Result<Schema> {
        self.grow(1, depth)?;
        match json.get().as_bytes().first() {
            Some(b'"') => self.by_name(&text(json)?, namespace, depth),
            Some(b'[') => self.union(json, namespace, depth),
            _ => self.object(&Object::parse(json)?, namespace, depth),
        }
    }

    fn grow(&mut self, size: usize, depth: usize) -> Result<()> {
        self.size = self.size.saturating_add(size);
        self.deepest = self.deepest.max(depth);
        let exceeded = |what| Err(Error::new(ErrorKind::LimitExceeded, what));
        if depth > self.limits.depth {
            return exceeded(format!("types nest deeper than the limit of {}", self.limits.depth));
        }
        if self.size > self.limits.schema_size {
            return exceeded(format!("it holds more than the limit of {} types", self.limits.schema_size));
        }
        Ok(())
    }

    fn by_name(&mut self, name: &str, namespace: Namespace, depth: usize) -> Result<Schema> {
        let kind = match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes,
            "string" => Kind::String,
            _ => return self.reference(name, namespace, depth),
        };
        Ok(Schema { kind, logical_type: None })
    }

    fn reference(&mut self, name: &str, namespace: Namespace, depth: usize) -> Result<Schema> {
        let inside = self.full_name(name, namespace);
        match self.named.get(&inside).or_else(|| self.named.get(&(None, name.to_owned()))).cloned() {
            Some(Some(named)) => {
                self.grow(named.size, depth.saturating_add(named.height))?;
                Ok(named.schema)
            }
            Some(None) => Err(Error::new(ErrorKind::Unsupported, format_args!("the type {name:?} contains itself"))),
            None => Err(Error::corrupt(format_args!("the type {name:?} is not defined"))),
        }
    }

    fn union(&mut self, json: &RawValue, namespace: Namespace, depth: usize) -> Result<Schema> {
        let branches = list(json)?.into_iter().map(|branch| self.schema(branch, namespace, depth + 1));
        let branches: Arc<[Schema]> = branches.collect::<Result<_>>()?;
        if branches.iter().any(|branch| matches!(branch.kind, Kind::Union(_))) {
            return Err(Error::corrupt("a union holds another union"));
        }
        Ok(Schema { kind: Kind::Union(branches), logical_type: None })
    }

    fn object(&mut self, object: &Object<'_>, namespace: Namespace, depth: usize) -> Result<Schema> {
        let inner = object.require("type")?;
        let kind = match text(inner).as_deref() {
            Ok("record" | "error") => {
                return self.define(object, namespace, depth, |parser, inside| parser.record(object, inside, depth));
            }
            Ok("fixed") => return self.define(object, namespace, depth, |_, _| fixed(object)),
            Ok("enum") => return self.define(object, namespace, depth, |_, _| symbols(object)),
            Ok("array") => Kind::Array(Arc::new(ArraySchema {
                element_id: object.id("element-id")?,
                items: self.schema(object.require("items")?, namespace, depth + 1)?,
            })),
            Ok("map") => Kind::Map(Arc::new(MapSchema {
                key_id: object.id("key-id")?,
                value_id: object.id("value-id")?,
                values: self.schema(object.require("values")?, namespace, depth + 1)?,
            })),
            Ok(name) => return Ok(object.annotate(self.by_name(name, namespace, depth)?)),
            // Some writers wrap a whole schema in `{"type": …}`.
            Err(_) => return Ok(object.annotate(self.schema(inner, namespace, depth + 1)?)),
        };
        Ok(object.annotate(Schema { kind, logical_type: None }))
    }

    /// Parses a named type with `body`, which gets the namespace inside it, and keeps it for later references.
    fn define(
        &mut self,
        object: &Object<'_>,
        namespace: Namespace,
        depth: usize,
        body: impl FnOnce(&mut Self, Namespace) -> Result<Kind>,
    ) -> Result<Schema> {
        let namespace = object.text("namespace").map_or(namespace, |own| self.namespace(&own));
        let name = self.full_name(&object.text("name").unwrap_or_default(), namespace);
        let (size_before, deepest_outside) = (self.size, std::mem::replace(&mut self.deepest, depth));

        // Avro forbids defining a name twice, but writers do it, and the meaning is plain.
        self.named.insert(name.clone(), None);
        let kind = body(self, name.0)?;
        let schema = object.annotate(Schema { kind, logical_type: None });

        let named = Named { schema: schema.clone(), size: self.size - size_before, height: self.deepest - depth };
        self.named.insert(name, Some(named));
        self.deepest = self.deepest.max(deepest_outside);
        Ok(schema)
    }

    fn full_name(&mut self, name: &str, namespace: Namespace) -> (Namespace, String) {
        match name.rsplit_once('.') {
            Some((own, name)) => (self.namespace(own), name.to_owned()),
            None => (namespace, name.to_owned()),
        }
    }

    fn namespace(&mut self, text: &str) -> Namespace {
        let next = self.namespaces.len();
        (!text.is_empty()).then(|| *self.namespaces.entry(text.to_owned()).or_insert(next))
    }

    fn record(&mut self, object: &Object<'_>, namespace: Namespace, depth: usize) -> Result<Kind> {
        let mut fields = Vec::new();
        for field in list(object.require("fields")?)? {
            let field = Object::parse(field)?;
            fields.push(Field {
                name: text(field.require("name")?)?,
                iceberg_name: field.text("iceberg-field-name"),
                id: field.id("field-id")?,
                schema: self.schema(field.require("type")?, namespace, depth + 1)?,
            });
        }
        Ok(Kind::Record(fields.into()))
    }
}

fn fixed(object: &Object<'_>) -> Result<Kind> {
    object.number("size").map(Kind::Fixed).ok_or_else(|| Error::corrupt("a fixed type has no valid size"))
}

fn symbols(object: &Object<'_>) -> Result<Kind> {
    list(object.require("symbols")?)?.into_iter().map(text).collect::<Result<_>>().map(Kind::Enum)
}

fn text(json: &RawValue) -> Result<String> {
    serde_json::from_str(json.get()).map_err(Error::corrupt)
}

fn list(json: &RawValue) -> Result<Vec<&RawValue>> {
    serde_json::from_str(json.get()).map_err(Error::corrupt)
}

/// A JSON object whose values are not yet parsed.
struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    fn parse(json: &'a RawValue) -> Result<Self> {
        serde_json::from_str(json.get()).map(Self).map_err(Error::corrupt)
    }

    fn require(&self, key: &str) -> Result<&'a RawValue> {
        self.0.get(key).copied().ok_or_else(|| Error::corrupt(format_args!("the attribute {key:?} is missing")))
    }

    fn text(&self, key: &str) -> Option<String> {
        text(self.0.get(key)?).ok()
    }

    /// A number or a boolean. Old writers put these in quotes.
    fn scalar(&self, key: &str) -> Option<&'a str> {
        Some(self.0.get(key)?.get().trim_matches('"'))
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.scalar(key)?.parse().ok()
    }

    fn id(&self, key: &str) -> Result<Option<i32>> {
        match self.scalar(key) {
            None | Some("null") => Ok(None),
            Some(id) => id.parse().map(Some).map_err(|_| Error::corrupt(format_args!("a {key} is not an int"))),
        }
    }

    fn annotate(&self, schema: Schema) -> Schema {
        Schema { logical_type: self.logical_type(&schema.kind).or(schema.logical_type), ..schema }
    }

    /// Avro has readers ignore a logical type that they do not know, or that does not fit the type under it.
    fn logical_type(&self, kind: &Kind) -> Option<LogicalType> {
        let timestamp = |unit| match self.scalar("adjust-to-utc") {
            Some("true") => LogicalType::TimestampUtc(unit),
            _ => LogicalType::Timestamp(unit),
        };
        Some(match (self.text("logicalType")?.as_str(), kind) {
            ("decimal", Kind::Fixed(_) | Kind::Bytes) => {
                LogicalType::Decimal { precision: self.number("precision")?, scale: self.number("scale").unwrap_or(0) }
            }
            ("uuid", Kind::Fixed(16) | Kind::String) => LogicalType::Uuid,
            ("date", Kind::Int) => LogicalType::Date,
            ("time-millis", Kind::Int) => LogicalType::Time(TimeUnit::Millis),
            ("time-micros", Kind::Long) => LogicalType::Time(TimeUnit::Micros),
            ("timestamp-millis", Kind::Long) => timestamp(TimeUnit::Millis),
            ("timestamp-micros", Kind::Long) => timestamp(TimeUnit::Micros),
            ("timestamp-nanos", Kind::Long) => timestamp(TimeUnit::Nanos),
            ("local-timestamp-millis", Kind::Long) => LogicalType::Timestamp(TimeUnit::Millis),
            ("local-timestamp-micros", Kind::Long) => LogicalType::Timestamp(TimeUnit::Micros),
            ("local-timestamp-nanos", Kind::Long) => LogicalType::Timestamp(TimeUnit::Nanos),
            ("map", Kind::Array(_)) => LogicalType::Map,
            ("variant", Kind::Record(_)) => LogicalType::Variant,
            _ => return None,
        })
    }
}
