//! Decoding an entry's partition values into the types that the table gives them.

use std::collections::HashMap;

use sastrugi_avro::{self as avro, Decoder, Error, Kind, LogicalType, Presence, Result, Step, TimeUnit, escape_name};
use uuid::Uuid;

use crate::internal::{Scalar, decimal_from_bytes};
use crate::{Field, StructType, Type, Value};

/// A manifest's partition record, matched to a partition type.
#[derive(Debug)]
pub(super) struct PartitionDecoder {
    steps: Vec<Step<Column>>,
    len: usize,
    pub(super) fixed_form: FixedForm,
}

/// How a manifest stores the values of an Avro `fixed` that has no logical type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FixedForm {
    Bare,
    /// After their length, as if they were `bytes`. Iceberg Java writes them so (apache/iceberg#17501).
    WithLength,
}

#[derive(Debug)]
struct Column {
    /// Past the end of the tuple for a value that nobody wants.
    position: usize,
    presence: Presence,
    stored: avro::Schema,
    ty: Type,
}

impl PartitionDecoder {
    pub(super) fn new(record: Option<&avro::Schema>, partition_type: &StructType) -> Result<Self> {
        let wanted = partition_type.fields();
        let sources = find_sources(record.and_then(avro::Schema::fields).unwrap_or_default(), wanted);
        let compile = |record: &avro::Schema| {
            record.steps(|at, field| {
                // A plain fixed cannot be skipped by its schema alone.
                let is_fixed = field.schema().optional().is_ok_and(|(_, stored)| is_plain_fixed(stored));
                let source = sources.get(&at).map(|(position, wanted)| (*position, wanted.ty()));
                let Some((position, ty)) = source.or(is_fixed.then_some((wanted.len(), &Type::Unknown))) else {
                    return Ok(None);
                };
                let (presence, stored) = field.schema().optional()?;
                let ty = if *ty == Type::Unknown { natural_type(stored) } else { ty.clone() };
                Ok(Some(Column { position, presence, stored: stored.clone(), ty }))
            })
        };
        let steps = record.map(compile).transpose()?.unwrap_or_default();
        Ok(Self { steps, len: wanted.len(), fixed_form: FixedForm::Bare })
    }

    /// Whether the [`FixedForm`] matters.
    pub(super) fn has_plain_fixed(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Read(column) if is_plain_fixed(&column.stored)))
    }

    /// A tuple of nulls for [`decode`](Self::decode) to fill.
    pub(super) fn buffer(&self) -> Vec<Option<Value>> {
        vec![None; self.len]
    }

    #[inline]
    pub(super) fn decode(&self, record: &mut Decoder<'_>, values: &mut [Option<Value>]) -> Result<()> {
        for step in &self.steps {
            match step {
                Step::Skip(skip) => record.skip(skip)?,
                Step::Read(column) => {
                    column.decode(record, self.fixed_form, values.get_mut(column.position).unwrap_or(&mut None))?;
                }
            }
        }
        Ok(())
    }
}

fn is_plain_fixed(stored: &avro::Schema) -> bool {
    matches!(stored.kind(), Kind::Fixed(1..)) && stored.logical_type().is_none()
}

/// A way to find where a wanted field, given with its position, is stored.
type Rule<'a> = &'a dyn Fn(usize, &Field) -> Option<usize>;

/// Which wanted field, with its position, each stored position holds.
///
/// Format 1 does not require a manifest to have the spec's field ids, so names are tried next, and then positions.
/// A field that is still not found reads as null, as in any projection: Dremio leaves out trailing ones.
fn find_sources<'a>(stored: &[avro::Field], wanted: &'a [Field]) -> HashMap<usize, (usize, &'a Field)> {
    let by_id: HashMap<_, _> = stored.iter().enumerate().filter_map(|(at, field)| Some((field.id()?, at))).collect();
    let by_name: HashMap<_, _> = stored.iter().enumerate().map(|(at, field)| (field.iceberg_name(), at)).collect();
    let rules: [Rule<'_>; 3] = [
        &|_, field| by_id.get(&field.id().0).copied(),
        &|_, field| by_name.get(field.name()).or_else(|| by_name.get(&*escape_name(field.name()))).copied(),
        &|position, _| (stored.len() == wanted.len()).then_some(position),
    ];

    let mut sources = HashMap::new();
    let mut unmatched: Vec<_> = wanted.iter().enumerate().collect();
    for rule in rules {
        unmatched.retain(|&(position, field)| match rule(position, field) {
            Some(at) if !sources.contains_key(&at) => sources.insert(at, (position, field)).is_some(),
            _ => true,
        });
    }
    sources
}

/// The Iceberg type that an Avro type stands for.
fn natural_type(stored: &avro::Schema) -> Type {
    match (stored.logical_type(), stored.kind()) {
        (Some(LogicalType::Decimal { precision, scale }), _) => match (precision.try_into(), scale.try_into()) {
            (Ok(precision), Ok(scale)) => Type::decimal(precision, scale).unwrap_or(Type::Binary),
            _ => Type::Binary,
        },
        (Some(LogicalType::Uuid), _) => Type::Uuid,
        (Some(LogicalType::Date), _) => Type::Date,
        (Some(LogicalType::Time(_)), _) => Type::Time,
        (Some(LogicalType::Timestamp(TimeUnit::Nanos)), _) => Type::TimestampNs,
        (Some(LogicalType::Timestamp(_)), _) => Type::Timestamp,
        (Some(LogicalType::TimestampUtc(TimeUnit::Nanos)), _) => Type::TimestamptzNs,
        (Some(LogicalType::TimestampUtc(_)), _) => Type::Timestamptz,
        (_, Kind::Boolean) => Type::Boolean,
        (_, Kind::Int) => Type::Int,
        (_, Kind::Long) => Type::Long,
        (_, Kind::Float) => Type::Float,
        (_, Kind::Double) => Type::Double,
        (_, Kind::String) => Type::String,
        (_, Kind::Bytes | Kind::Fixed(_)) => Type::Binary,
        _ => Type::Unknown,
    }
}

impl Column {
    /// Types are compared only once there is a value: a void field is always null, under whatever type.
    fn decode(&self, field: &mut Decoder<'_>, fixed_form: FixedForm, slot: &mut Option<Value>) -> Result<()> {
        if !field.is_present(self.presence)? {
            *slot = None;
            return Ok(());
        }
        let value = match self.stored.kind() {
            Kind::Boolean => Some(Value::Boolean(field.boolean()?)).filter(|_| self.ty == Type::Boolean),
            Kind::Int | Kind::Long => self.integer(field.long()?),
            Kind::Float => Value::Float(field.float()?).promote(&self.ty).ok(),
            Kind::Double => Scalar::Float(field.double()?).to_value(&self.ty),
            Kind::String | Kind::Bytes => self.bytes(field.bytes()?, slot.take()),
            Kind::Fixed(len) if fixed_form == FixedForm::WithLength && is_plain_fixed(&self.stored) => {
                Some(field.bytes()?)
                    .filter(|bytes| bytes.len() == *len)
                    .and_then(|bytes| self.bytes(bytes, slot.take()))
            }
            Kind::Fixed(len) => self.bytes(field.fixed(*len)?, slot.take()),
            _ => None,
        };
        let misfit =
            || format!("the {} at position {} is not of type {}", self.stored.kind().name(), self.position, self.ty);
        *slot = Some(value.ok_or_else(|| Error::corrupt(misfit()))?);
        Ok(())
    }

    fn integer(&self, number: i64) -> Option<Value> {
        let unit = match self.ty {
            Type::Int | Type::Date | Type::Long => return Scalar::Integer(number.into()).to_value(&self.ty),
            Type::Time | Type::Timestamp | Type::Timestamptz => TimeUnit::Micros,
            Type::TimestampNs | Type::TimestamptzNs => TimeUnit::Nanos,
            _ => return None,
        };
        let stored_unit = match (self.stored.logical_type(), self.stored.kind()) {
            (Some(LogicalType::Time(unit) | LogicalType::Timestamp(unit) | LogicalType::TimestampUtc(unit)), _) => unit,
            // The column was a date when the manifest was written.
            (_, Kind::Int) => return Value::Date(number.try_into().ok()?).promote(&self.ty).ok(),
            _ => unit,
        };
        Scalar::Integer((i128::from(number) * nanos(stored_unit)).div_euclid(nanos(unit))).to_value(&self.ty)
    }

    /// Text and bytes go into the buffer of the previous entry's value.
    fn bytes(&self, bytes: &[u8], previous: Option<Value>) -> Option<Value> {
        let is_text = *self.stored.kind() == Kind::String;
        match (&self.ty, previous) {
            (Type::String, Some(Value::String(mut text))) => {
                str::from_utf8(bytes).ok()?.clone_into(&mut text);
                Some(Value::String(text))
            }
            (_, Some(Value::Binary(mut buffer))) => {
                bytes.clone_into(&mut buffer);
                Some(Value::Binary(buffer))
            }
            (Type::Decimal { .. }, _) if !is_text => Scalar::Integer(decimal_from_bytes(bytes)?).to_value(&self.ty),
            (Type::Uuid, _) if bytes.len() != 16 => Uuid::try_parse_ascii(bytes).ok().map(Value::Uuid),
            _ => Scalar::Bytes(bytes).to_value(&self.ty),
        }
    }
}

fn nanos(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Millis => 1_000_000,
        TimeUnit::Micros => 1_000,
        TimeUnit::Nanos => 1,
    }
}
