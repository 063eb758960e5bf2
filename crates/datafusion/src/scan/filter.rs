//! DataFusion's filters as ours.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use sastrugi_spec::expr::{self, Comparison, col};
use sastrugi_spec::{ColumnPath, Field, Schema, Type, Value};

use crate::functions::Function;
use crate::provider::Columns;

/// `AND` and `OR` that alternate more often than this are left to DataFusion.
const MAX_DEPTH: usize = 32;

/// Translates filters on some columns.
pub(crate) struct Filters<'a> {
    columns: &'a Columns,
    /// The fields that a scan can filter on.
    schema: &'a Schema,
}

impl<'a> Filters<'a> {
    pub(crate) fn new(columns: &'a Columns, schema: &'a Schema) -> Self {
        Self { columns, schema }
    }

    /// A filter that keeps just the rows that `filter` keeps.
    pub(crate) fn exact(&self, filter: &Expr) -> Option<expr::Expr> {
        self.translate(filter, true, 0)
    }

    /// A filter that keeps at least those.
    pub(crate) fn implied(&self, filter: &Expr) -> Option<expr::Expr> {
        self.translate(filter, false, 0)
    }

    fn translate(&self, filter: &Expr, exactly: bool, depth: usize) -> Option<expr::Expr> {
        let parts = |operator| {
            let parts = operands(filter, operator).into_iter();
            parts.map(move |part| self.translate(part, exactly, depth + 1))
        };
        match filter {
            _ if depth > MAX_DEPTH => None,
            Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) if !exactly => {
                let known: Vec<_> = parts(Operator::And).flatten().collect();
                (!known.is_empty()).then(|| expr::Expr::all(known))
            }
            Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => {
                parts(Operator::And).collect::<Option<Vec<_>>>().map(expr::Expr::all)
            }
            Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => {
                parts(Operator::Or).collect::<Option<Vec<_>>>().map(expr::Expr::any)
            }
            Expr::Not(inner) => self.translate(inner, true, depth + 1).map(|inner| !inner),
            Expr::ScalarFunction(call) if call.name() == Function::AsIs.name() => {
                self.translate(call.args.first()?, exactly, depth + 1)
            }
            _ => self.predicate(filter).filter(|predicate| predicate.bind(self.schema).is_ok()),
        }
    }

    fn predicate(&self, filter: &Expr) -> Option<expr::Expr> {
        let negating = |negated: bool, predicate: expr::Expr| if negated { !predicate } else { predicate };
        Some(match filter {
            Expr::Literal(ScalarValue::Boolean(Some(value)), _) => (*value).into(),
            Expr::IsNull(operand) => self.column(operand)?.is_null(),
            Expr::IsNotNull(operand) => self.column(operand)?.is_not_null(),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match literal(left) {
                Some(value) => self.column(right)?.compare(comparison(op.swap()?)?, value),
                None => self.column(left)?.compare(comparison(*op)?, literal(right)?),
            },
            Expr::Between(range) => {
                negating(range.negated, self.column(&range.expr)?.between(literal(&range.low)?, literal(&range.high)?))
            }
            Expr::InList(list) if !list.list.is_empty() => {
                let values: Vec<_> = list.list.iter().map(literal).collect::<Option<_>>()?;
                negating(list.negated, self.column(&list.expr)?.is_in(values))
            }
            Expr::Like(Like { negated, expr, pattern, escape_char: None, case_insensitive: false }) => {
                let prefix = text(pattern)?.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\']))?;
                negating(*negated, self.column(expr)?.starts_with(prefix))
            }
            Expr::ScalarFunction(call) if call.name() != "get_field" => match (call.name(), call.args.as_slice()) {
                ("isnan", [operand]) => self.column(operand)?.is_nan(),
                ("starts_with", [operand, prefix]) => self.column(operand)?.starts_with(text(prefix)?),
                _ => return None,
            },
            _ => self.column(filter)?.eq(true),
        })
    }

    /// The comparable field that an expression is, but for casts that change no value.
    fn column(&self, operand: &Expr) -> Option<expr::Column> {
        let (operand, cast) = match operand {
            Expr::Cast(cast) => (&*cast.expr, Some(cast.field.data_type())),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) if is_float_zero(right) => (&**left, None),
            _ => (operand, None),
        };
        let field = self.field(operand).filter(|field| field.ty().is_ordered())?;
        let path: ColumnPath = self.schema.path(field.id())?;
        cast.is_none_or(|wider| keeps_values(field.ty(), wider)).then(|| col(path))
    }

    fn field(&self, operand: &Expr) -> Option<&'a Field> {
        match operand {
            Expr::Column(column) => self.columns.source_of(&column.name),
            Expr::ScalarFunction(call) if call.name() == "get_field" => {
                let (outer, names) = call.args.split_first()?;
                names.iter().try_fold(self.field(outer)?, |outer, name| match outer.ty() {
                    Type::Struct(outer) => outer.fields().iter().find(|field| Some(field.name()) == text(name)),
                    _ => None,
                })
            }
            _ => None,
        }
    }
}

/// The operands of a chain of one operator, which may be too long to recurse along.
fn operands(chain: &Expr, operator: Operator) -> Vec<&Expr> {
    let (mut pending, mut operands) = (vec![chain], Vec::new());
    while let Some(next) = pending.pop() {
        match next {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op == operator => pending.extend([&**right, &**left]),
            _ => operands.push(next),
        }
    }
    operands
}

fn is_float_zero(operand: &Expr) -> bool {
    matches!(operand.as_literal(), Some(ScalarValue::Float32(Some(0.0)) | ScalarValue::Float64(Some(0.0))))
}

fn keeps_values(from: &Type, to: &DataType) -> bool {
    match (from, to) {
        (Type::Int, DataType::Int64) | (Type::String, DataType::Utf8 | DataType::LargeUtf8) => true,
        (Type::Int | Type::Long, DataType::Decimal128(_, scale)) => *scale >= 0,
        (Type::Decimal { scale, .. }, DataType::Decimal128(_, wider)) => i16::from(*wider) >= i16::from(*scale),
        (Type::Date, DataType::Timestamp(_, zone)) => zone.as_deref().is_none_or(|zone| zone == "+00:00"),
        (Type::Timestamp, DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, zone)) => {
            zone.as_deref().is_none_or(|zone| zone == "+00:00")
        }
        (Type::Timestamptz, DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, Some(_))) => true,
        _ => false,
    }
}

fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::NotEq,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::LtEq,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::GtEq,
        _ => return None,
    })
}

fn text(operand: &Expr) -> Option<&str> {
    operand.as_literal()?.try_as_str()?
}

fn literal(operand: &Expr) -> Option<Option<Value>> {
    let scalar = operand.as_literal()?;
    if scalar.is_null() { Some(None) } else { value_of(scalar).map(Some) }
}

/// A primitive value that is not null, if Iceberg has its type.
pub(crate) fn value_of(scalar: &ScalarValue) -> Option<Value> {
    use ScalarValue as S;
    Some(match scalar {
        S::Boolean(value) => Value::Boolean((*value)?),
        S::Int32(value) => Value::Int((*value)?),
        S::Int64(value) => Value::Long((*value)?),
        S::Float32(value) => Value::Float((*value)?),
        S::Float64(value) => Value::Double((*value)?),
        S::Decimal128(value, _, scale) => Value::Decimal { unscaled: (*value)?, scale: (*scale).try_into().ok()? },
        S::Date32(days) => Value::Date((*days)?),
        S::Time64Microsecond(time) => Value::Time((*time)?),
        S::TimestampMicrosecond(time, None) => Value::Timestamp((*time)?),
        S::TimestampMicrosecond(time, Some(_)) => Value::Timestamptz((*time)?),
        S::TimestampNanosecond(time, None) => Value::TimestampNs((*time)?),
        S::TimestampNanosecond(time, Some(_)) => Value::TimestamptzNs((*time)?),
        S::Utf8(text) | S::Utf8View(text) | S::LargeUtf8(text) => Value::String(text.clone()?),
        S::Binary(bytes) | S::BinaryView(bytes) | S::LargeBinary(bytes) | S::FixedSizeBinary(_, bytes) => {
            Value::Binary(bytes.clone()?)
        }
        _ => return None,
    })
}
