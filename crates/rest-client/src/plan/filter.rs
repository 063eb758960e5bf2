//! Filters in the protocol's JSON. They are written in its older form, which every server reads, and read in both.
//!
//! The protocol's logic has two values, where ours has SQL's three, and it orders NaN, zeros and UUIDs otherwise.

use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, Expr, Predicate, col};
use sastrugi_spec::{Error, Field, FieldId, Result, Schema, Type, Value};
use serde_json::{Value as Json, json};

const COMPARISONS: [(Comparison, &str); 6] = [
    (Comparison::Eq, "eq"),
    (Comparison::NotEq, "not-eq"),
    (Comparison::Lt, "lt"),
    (Comparison::LtEq, "lt-eq"),
    (Comparison::Gt, "gt"),
    (Comparison::GtEq, "gt-eq"),
];

/// `None` for a metadata column, which the server does not know.
pub(crate) fn field_name(schema: &Schema, id: FieldId) -> Option<String> {
    schema.path(id).map(|path| path.parts().join("."))
}

/// A filter that, by the server's rules, keeps at least the rows that `filter` keeps by ours.
pub(crate) fn inclusive(filter: &BoundExpr, schema: &Schema) -> Json {
    let portable = filter.rewrite(&mut |predicate| match is_portable(predicate) {
        true if schema.field(predicate.field_id()).is_some() => predicate.clone().into(),
        _ => BoundExpr::True,
    });
    write(&portable, &|predicate| {
        let written = write_predicate(predicate, schema, Value::to_json);
        let keeps_nan = matches!(predicate.condition(), Condition::Compare(Comparison::Gt | Comparison::GtEq, _));
        match keeps_nan && matches!(predicate.ty(), Type::Float | Type::Double) {
            true => json!({ "type": "or", "right": { "type": "is-nan", "term": written["term"] }, "left": written }),
            false => written,
        }
    })
}

/// The shape of a filter, for a report: its values may be personal data.
pub(crate) fn without_values(filter: &BoundExpr, schema: &Schema) -> Json {
    write(filter, &|predicate| write_predicate(predicate, schema, |_| json!("(redacted)")))
}

fn is_portable(predicate: &Predicate) -> bool {
    let is_plain = |value: &Value| match value {
        Value::Float(number) => number.is_finite() && *number != 0.0,
        Value::Double(number) => number.is_finite() && *number != 0.0,
        Value::Uuid(_) => false,
        _ => true,
    };
    match predicate.condition() {
        Condition::Compare(_, value) => is_plain(value),
        Condition::In(values) | Condition::NotIn(values) => values.iter().all(is_plain),
        _ => true,
    }
}

fn write(filter: &BoundExpr, leaf: &dyn Fn(&Predicate) -> Json) -> Json {
    match filter {
        BoundExpr::And(parts) => balanced("and", parts, leaf),
        BoundExpr::Or(parts) => balanced("or", parts, leaf),
        BoundExpr::Predicate(predicate) => leaf(predicate),
        other => Json::Bool(*other != BoundExpr::False),
    }
}

/// The operators take two operands, and a long chain would nest deeper than servers parse.
fn balanced(operator: &str, parts: &[BoundExpr], leaf: &dyn Fn(&Predicate) -> Json) -> Json {
    match parts {
        [] => Json::Bool(operator == "and"),
        [only] => write(only, leaf),
        _ => {
            let (left, right) = parts.split_at(parts.len() / 2);
            let halves = [("left", balanced(operator, left, leaf)), ("right", balanced(operator, right, leaf))];
            halves.into_iter().chain([("type", json!(operator))]).collect()
        }
    }
}

fn write_predicate(predicate: &Predicate, schema: &Schema, literal: fn(&Value) -> Json) -> Json {
    let term = field_name(schema, predicate.field_id()).unwrap_or_else(|| predicate.name().to_owned());
    let one = |operator, value: &Value| json!({ "type": operator, "term": term, "value": literal(value) });
    let many = |operator, values: &[Value]| {
        let values: Json = values.iter().map(literal).collect();
        json!({ "type": operator, "term": term, "values": values })
    };
    match predicate.condition() {
        Condition::IsNull => json!({ "type": "is-null", "term": term }),
        Condition::NotNull => json!({ "type": "not-null", "term": term }),
        Condition::IsNan => json!({ "type": "is-nan", "term": term }),
        Condition::NotNan => json!({ "type": "not-nan", "term": term }),
        Condition::Compare(comparison, value) => {
            COMPARISONS.iter().find(|it| it.0 == *comparison).map_or(Json::Bool(true), |it| one(it.1, value))
        }
        Condition::In(values) => many("in", values),
        Condition::NotIn(values) => many("not-in", values),
        Condition::StartsWith(prefix) => one("starts-with", &prefix.as_str().into()),
        Condition::NotStartsWith(prefix) => one("not-starts-with", &prefix.as_str().into()),
        _ => Json::Bool(true),
    }
}

/// Reads a filter from the server. One that cannot be applied is an error, since it may hide rows from this user.
pub(super) fn parse(json: &Json, schema: &Schema) -> Result<BoundExpr> {
    read(json, schema).and_then(|filter| filter.bind(schema)).map_err(|error| error.context("its residual filter"))
}

/// The result is never null, so `NOT` means the same in both logics. The JSON parser has limited the depth.
fn read(json: &Json, schema: &Schema) -> Result<Expr> {
    let operator = match json {
        Json::Bool(constant) => return Ok((*constant).into()),
        Json::String(constant) => constant,
        _ => json["type"].as_str().unwrap_or_default(),
    };
    Ok(match operator {
        "true" | "false" => (operator == "true").into(),
        "and" => read(&json["left"], schema)?.and(read(&json["right"], schema)?),
        "or" => read(&json["left"], schema)?.or(read(&json["right"], schema)?),
        "not" => !read(&json["child"], schema)?,
        "not-null" => !read_predicate("is-null", json, schema)?,
        "not-nan" => !read_predicate("is-nan", json, schema)?,
        _ => match operator.strip_prefix("not-") {
            Some(positive) => !read_predicate(positive, json, schema)?,
            None => read_predicate(operator, json, schema)?,
        },
    })
}

fn read_predicate(operator: &str, json: &Json, schema: &Schema) -> Result<Expr> {
    let operand = |keys: &[&str]| keys.iter().find_map(|key| json.get(key)).unwrap_or(&Json::Null);
    let field = referenced(operand(&["term", "child", "left"]), schema)?;
    let column = col(schema.path(field.id()).unwrap_or_else(|| field.name().into()));
    let value = |json: &Json| {
        let bare = if json["type"] == "literal" { &json["value"] } else { json };
        Value::from_json(bare, field.ty())?.ok_or_else(|| Error::invalid("a literal is null"))
    };
    let condition = match (operator, COMPARISONS.iter().find(|it| it.1 == operator)) {
        (_, Some((comparison, _))) => column.compare(*comparison, value(operand(&["value", "right"]))?),
        ("is-null", _) => return Ok(column.is_null()),
        ("is-nan", _) => column.is_nan(),
        ("starts-with", _) => match value(operand(&["value", "right"]))? {
            Value::String(prefix) => column.starts_with(prefix),
            _ => return Err(Error::invalid("starts-with needs a string")),
        },
        ("in", _) => {
            let values = json["values"].as_array().or_else(|| json["values"]["values"].as_array());
            let values = values.ok_or_else(|| Error::invalid("a set has no values"))?;
            column.is_in(values.iter().map(value).collect::<Result<Vec<_>>>()?)
        }
        _ => return Err(Error::unsupported(format_args!("the operator {operator:?}"))),
    };
    Ok(column.is_not_null().and(condition))
}

fn referenced<'a>(term: &Json, schema: &'a Schema) -> Result<&'a Field> {
    let by_name = |name: &str| schema.all_fields().find(|it| field_name(schema, it.id()).as_deref() == Some(name));
    let found = match term {
        Json::String(name) => by_name(name),
        _ if term["type"] != "reference" => return Err(Error::unsupported("an operand other than a column")),
        _ => match term["id"].as_i64() {
            Some(id) => i32::try_from(id).ok().and_then(|id| schema.field(FieldId(id))),
            None => term["name"].as_str().or(term["term"].as_str()).and_then(by_name),
        },
    };
    found.ok_or_else(|| Error::invalid(format_args!("the table has no column {term}")))
}
