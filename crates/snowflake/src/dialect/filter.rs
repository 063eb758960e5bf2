//! Filters as SQL.

use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, Filter, Predicate};
use sastrugi_spec::{Error, Result, Schema, Value};

use super::{Identifier, literal, string_literal};

/// A condition for a `WHERE` clause that keeps the rows that `filter` keeps in a scan.
///
/// Snowflake treats nulls and NaN as our filters do. A column with a collation compares by that, not by bytes.
///
/// # Errors
/// If the filter does not suit the schema, or a value in it has no [`literal`].
///
/// ```
/// use sastrugi_snowflake::dialect::filter;
/// use sastrugi_spec::{Field, Schema, Type};
///
/// let schema = Schema::new([Field::optional(1, "DAY", Type::Date), Field::optional(2, "note", Type::String)])?;
/// let sql = filter("DAY >= '2024-01-31' AND note LIKE 're:%'", &schema)?;
/// assert_eq!(sql, r#"("DAY" >= '2024-01-31'::DATE AND STARTSWITH("note", 're:'))"#);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub fn filter(filter: impl Into<Filter>, schema: &Schema) -> Result<String> {
    expression(&filter.into().bind(schema)?, schema)
}

fn expression(bound: &BoundExpr, schema: &Schema) -> Result<String> {
    let chain = |parts: &[BoundExpr], operator: &str| {
        let parts = parts.iter().map(|part| expression(part, schema)).collect::<Result<Vec<_>>>()?;
        Ok(format!("({})", parts.join(operator)))
    };
    match bound {
        BoundExpr::True => Ok("TRUE".to_owned()),
        BoundExpr::False => Ok("FALSE".to_owned()),
        BoundExpr::And(parts) => chain(parts, " AND "),
        BoundExpr::Or(parts) => chain(parts, " OR "),
        BoundExpr::Predicate(predicate) => test(predicate, schema).map_err(|error| error.with_field(predicate.name())),
        _ => Err(Error::unsupported("this filter in Snowflake SQL")),
    }
}

fn test(predicate: &Predicate, schema: &Schema) -> Result<String> {
    let ancestry = schema.ancestry(predicate.field_id()).unwrap_or_default();
    let (top, nested) = ancestry.split_first().ok_or_else(|| Error::invalid("it is not in the schema"))?;
    let keys: String = nested.iter().map(|field| format!("[{}]", string_literal(field.name()))).collect();
    let column = format!("{}{keys}", Identifier::exact(top.name())?);
    let list = |values: &[Value]| values.iter().map(literal).collect::<Result<Vec<_>>>().map(|all| all.join(", "));
    Ok(match predicate.condition() {
        Condition::IsNull => format!("{column} IS NULL"),
        Condition::NotNull => format!("{column} IS NOT NULL"),
        Condition::IsNan => format!("{column} = 'NaN'::DOUBLE"),
        Condition::NotNan => format!("{column} <> 'NaN'::DOUBLE"),
        Condition::Compare(comparison, value) => format!("{column} {} {}", operator(*comparison), literal(value)?),
        Condition::In(values) => format!("{column} IN ({})", list(values)?),
        Condition::NotIn(values) => format!("{column} NOT IN ({})", list(values)?),
        Condition::StartsWith(prefix) => format!("STARTSWITH({column}, {})", string_literal(prefix)),
        Condition::NotStartsWith(prefix) => format!("NOT STARTSWITH({column}, {})", string_literal(prefix)),
        _ => return Err(Error::unsupported("this condition in Snowflake SQL")),
    })
}

fn operator(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::NotEq => "<>",
        Comparison::Lt => "<",
        Comparison::LtEq => "<=",
        Comparison::Gt => ">",
        Comparison::GtEq => ">=",
    }
}
