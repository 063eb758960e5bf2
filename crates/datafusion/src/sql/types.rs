//! SQL's names for Iceberg's types.

use datafusion::arrow::datatypes::FieldRef;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{self, Ident};
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Field, IdentifierCase, ListType, MapType, StructType, Type};

use super::cursor::Cursor;
use super::names::{fold, quoted};
use super::text::tokenize;
use crate::error::{Result, invalid};
use crate::provider::arrow_field;

/// Reads types, and gives each of their fields an id of its own.
pub(crate) struct TypeReader {
    case: IdentifierCase,
    last_id: i32,
}

pub(crate) fn parse_type(text: &str) -> Result<Type> {
    let tokens = tokenize(text)?;
    let mut cursor = Cursor::new(&tokens);
    let ty = TypeReader::new(IdentifierCase::Exact).read(&mut cursor)?;
    cursor.finish().map(|()| ty)
}

impl TypeReader {
    pub(crate) fn new(case: IdentifierCase) -> Self {
        Self { case, last_id: 0 }
    }

    pub(crate) fn field(&mut self, name: &Ident, ty: Type) -> Field {
        self.last_id += 1;
        Field::optional(self.last_id, fold(name, self.case), ty)
    }

    pub(crate) fn read(&mut self, cursor: &mut Cursor<'_>) -> Result<Type> {
        self.nested(cursor, 0)
    }

    fn nested(&mut self, cursor: &mut Cursor<'_>, mut depth: usize) -> Result<Type> {
        if depth > MAX_TYPE_DEPTH {
            return too_deep();
        }
        let end = if *cursor.peek(1) == Token::Lt { Token::Gt } else { Token::RParen };
        let open =
            |cursor: &mut Cursor<'_>| cursor.require_symbol(if end == Token::Gt { Token::Lt } else { Token::LParen });
        let mut ty = if cursor.accept_any(&["ARRAY", "LIST"]) {
            open(cursor)?;
            Type::List(ListType::new(self.member(&"element".into(), cursor, depth)?))
        } else if cursor.accept("MAP") {
            open(cursor)?;
            let key = self.member(&"key".into(), cursor, depth)?;
            cursor.require_symbol(Token::Comma)?;
            Type::Map(MapType::new(key.id(), key.ty().clone(), self.member(&"value".into(), cursor, depth)?))
        } else if cursor.accept_any(&["STRUCT", "ROW"]) {
            open(cursor)?;
            Type::Struct(StructType::new(cursor.separated(Token::Comma, |cursor| {
                let name = cursor.identifier()?;
                cursor.accept_symbol(Token::Colon);
                self.member(&name, cursor, depth)
            })?))
        } else {
            primitive(cursor)?
        };
        if ty.is_nested() {
            cursor.require_symbol(end)?;
        }
        while cursor.accept_symbol(Token::LBracket) {
            cursor.require_symbol(Token::RBracket)?;
            depth += 1;
            if depth > MAX_TYPE_DEPTH {
                return too_deep();
            }
            ty = Type::List(ListType::new(self.field(&"element".into(), ty)));
        }
        Ok(ty)
    }

    fn member(&mut self, name: &Ident, cursor: &mut Cursor<'_>, depth: usize) -> Result<Field> {
        let ty = self.nested(cursor, depth + 1)?;
        let field = self.field(name, ty).with_required(cursor.accept("NOT NULL"));
        Ok(if cursor.accept("COMMENT") { field.with_doc(cursor.string()?) } else { field })
    }
}

fn too_deep<T>() -> Result<T> {
    invalid(format_args!("types nest deeper than the limit of {MAX_TYPE_DEPTH}"))
}

fn primitive(cursor: &mut Cursor<'_>) -> Result<Type> {
    let start = cursor.clone();
    let name = cursor.identifier().or_else(|_| start.expected("a type"))?.value.to_lowercase();
    cursor.accept_any(&["PRECISION", "VARYING"]);
    let arguments = if *cursor.peek(0) == Token::LParen { cursor.bracketed(Cursor::text)? } else { Vec::new() };
    let has_zone = cursor.accept_any(&["WITH TIME ZONE", "WITH LOCAL TIME ZONE"]);
    cursor.accept("WITHOUT TIME ZONE");
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let in_nanos = name.ends_with("_ns") || matches!(arguments[..], ["7" | "8" | "9"]);
    Ok(match (name.as_str(), arguments.as_slice()) {
        ("boolean" | "bool", []) => Type::Boolean,
        ("int" | "integer" | "smallint" | "tinyint" | "short" | "byte" | "int4", []) => Type::Int,
        ("bigint" | "long" | "int8", []) => Type::Long,
        ("float" | "real" | "float4", []) => Type::Float,
        ("double" | "float8", []) => Type::Double,
        ("decimal" | "dec" | "numeric" | "number", [precision]) => format!("decimal({precision}, 0)").parse()?,
        ("decimal" | "dec" | "numeric" | "number", [precision, scale]) => {
            format!("decimal({precision}, {scale})").parse()?
        }
        ("decimal" | "dec" | "numeric" | "number", []) => return start.expected("a precision, as in DECIMAL(12, 2)"),
        ("date", []) => Type::Date,
        ("time", [] | [_]) if !has_zone && !in_nanos => Type::Time,
        ("timestamp" | "timestamp_ntz" | "timestamp_ns" | "datetime", [] | [_]) if !has_zone => {
            if in_nanos {
                Type::TimestampNs
            } else {
                Type::Timestamp
            }
        }
        ("timestamp" | "timestamptz" | "timestamp_ltz" | "timestamptz_ns", [] | [_]) => {
            if in_nanos {
                Type::TimestamptzNs
            } else {
                Type::Timestamptz
            }
        }
        ("string" | "text" | "varchar" | "char" | "character", [] | [_]) => Type::String,
        ("binary" | "varbinary" | "blob" | "bytea", [] | [_]) => Type::Binary,
        ("fixed", [length]) => format!("fixed[{length}]").parse()?,
        ("uuid" | "variant" | "unknown" | "geometry" | "geography", []) => name.parse()?,
        ("geometry", [crs]) => Type::Geometry { crs: Some((*crs).into()) },
        ("geography", [crs, algorithm @ ..]) if algorithm.len() < 2 => {
            Type::Geography { crs: Some((*crs).into()), algorithm: algorithm.first().map(|name| (*name).into()) }
        }
        _ => return start.expected("a type that Iceberg has"),
    })
}

pub(crate) fn string_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The text that [`TypeReader`] reads back.
pub(crate) fn type_text(ty: &Type, case: IdentifierCase) -> String {
    let member = |field: &Field| member_text(field, case);
    match ty {
        Type::Long => "BIGINT".to_owned(),
        Type::Fixed(length) => format!("FIXED({length})"),
        Type::Geometry { crs: Some(crs) } => format!("GEOMETRY({})", string_literal(crs)),
        Type::Geography { crs, algorithm } if crs.is_some() || algorithm.is_some() => {
            let arguments = [crs.as_deref().unwrap_or("OGC:CRS84")].into_iter().chain(algorithm.as_deref());
            format!("GEOGRAPHY({})", arguments.map(string_literal).collect::<Vec<_>>().join(", "))
        }
        Type::List(list) => format!("ARRAY<{}>", member(list.element())),
        Type::Map(map) => format!("MAP<{}, {}>", type_text(map.key().ty(), case), member(map.value())),
        Type::Struct(fields) => {
            let named =
                fields.fields().iter().map(|field| format!("{}: {}", quoted(field.name(), case), member(field)));
            format!("STRUCT<{}>", named.collect::<Vec<_>>().join(", "))
        }
        _ => ty.to_string().to_uppercase(),
    }
}

/// A field's type, with `NOT NULL` and its comment.
pub(crate) fn member_text(field: &Field, case: IdentifierCase) -> String {
    let comment = field.doc().map(|doc| format!(" COMMENT {}", string_literal(doc))).unwrap_or_default();
    format!("{}{}{comment}", type_text(field.ty(), case), if field.is_required() { " NOT NULL" } else { "" })
}

/// Makes a type in a cast or a literal the same as in a column. Times would otherwise be in nanoseconds.
#[derive(Debug)]
pub(crate) struct ColumnTypes;

impl TypePlanner for ColumnTypes {
    fn plan_type_field(&self, ty: &ast::DataType) -> datafusion::error::Result<Option<FieldRef>> {
        use ast::DataType as Sql;
        let is_ours = matches!(ty, Sql::Timestamp(..) | Sql::TimestampNtz(_) | Sql::Datetime(_) | Sql::Time(..))
            || matches!(ty, Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) | Sql::Custom(..));
        let ours = is_ours.then(|| parse_type(&ty.to_string()).ok()).flatten();
        Ok(ours.map(|ty| arrow_field(&Field::optional(0, "", ty)).into()))
    }
}
