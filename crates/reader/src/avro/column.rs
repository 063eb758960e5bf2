//! Decoding values straight into the buffers of Arrow arrays.

use std::mem::take;
use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, NullArray};
use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};
use arrow_schema::DataType;
use sastrugi_arrow::internal::Leaf;
use sastrugi_avro::{Decoder, Error, Kind, LogicalType, Presence, Result, Schema, Skip, Step};
use sastrugi_spec::internal::decimal_from_bytes;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use uuid::Uuid;

use super::schema::{map_entry, optional};
use crate::read::plain::shape::{self, Leaves, Offsets};

/// What each value, null or not, adds to the size of a batch, besides the bytes of a string.
const VALUE_BYTES: usize = 8;

/// The values of one column, at any depth, that have been decoded since the last batch.
pub(super) struct Column {
    presence: Presence,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    /// Nulls, or a union that is passed over because it is read only to tell where its parents are null.
    Nothing(Skip),
    Boolean(BooleanBufferBuilder),
    Int(Vec<i32>, DataType),
    Long(Vec<i64>, DataType),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal(Vec<i128>, DataType, Source),
    Binary(Offsets, Vec<u8>, Source),
    Record(Record),
    List(Offsets, Box<Column>),
    Map(Offsets, Box<[Column; 2]>),
}

/// Where the bytes of a value come from.
enum Source {
    Bytes,
    Fixed(usize),
    Symbol(Arc<[String]>),
    /// The text of a UUID, with room for its bytes.
    UuidText([u8; 16]),
}

impl Source {
    #[inline]
    fn read<'a, 'd: 'a>(&'a mut self, decoder: &mut Decoder<'d>) -> Result<&'a [u8]> {
        match self {
            Self::Bytes => decoder.bytes(),
            Self::Fixed(length) => decoder.fixed(*length),
            Self::Symbol(symbols) => {
                let index = decoder.long()?;
                let symbol = usize::try_from(index).ok().and_then(|index| symbols.get(index));
                symbol
                    .map(String::as_bytes)
                    .ok_or_else(|| Error::corrupt(format_args!("its enum has no symbol {index}")))
            }
            Self::UuidText(bytes) => {
                let uuid = Uuid::try_parse_ascii(decoder.bytes()?);
                *bytes = uuid.map_err(|_| Error::corrupt("a string is not a UUID"))?.into_bytes();
                Ok(bytes)
            }
        }
    }
}

/// The wanted fields of a record, and the way past the others.
pub(super) struct Record(Vec<Step<(String, Column)>>);

impl Record {
    pub(super) fn new(schema: &Schema, leaves: &mut Leaves<'_>) -> Result<Self> {
        let steps = schema.steps(|_, field| {
            Ok(Column::new(field.schema(), leaves)?.map(|column| (field.iceberg_name().to_owned(), column)))
        });
        steps.map(Self)
    }

    pub(super) fn reads_nothing(&self) -> bool {
        self.0.iter().all(|step| matches!(step, Step::Skip(_)))
    }

    /// Decodes one record, and adds its decoded size to `size`.
    pub(super) fn read(&mut self, decoder: &mut Decoder<'_>, size: &mut usize) -> Result<()> {
        for step in &mut self.0 {
            match step {
                Step::Skip(skip) => decoder.skip(skip)?,
                Step::Read((name, column)) => {
                    column.read(decoder, size).map_err(|error| error.within(format_args!("field {name}")))?;
                }
            }
        }
        Ok(())
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut (String, Column)> {
        self.0.iter_mut().filter_map(|step| match step {
            Step::Read(column) => Some(column),
            Step::Skip(_) => None,
        })
    }

    pub(super) fn finish(&mut self) -> sastrugi_spec::Result<Vec<(&str, ArrayRef)>> {
        let finished = self
            .columns()
            .map(|(name, column)| Ok((name.as_str(), column.finish().map_err(|error| error.with_field(&*name))?)));
        finished.collect()
    }
}

impl Column {
    /// `None` if nothing in it is wanted.
    fn new(schema: &Schema, leaves: &mut Leaves<'_>) -> Result<Option<Self>> {
        let (presence, schema) = optional(schema);
        let map = |key: Option<Self>, value: Option<Self>| {
            key.zip(value).map(|halves| Values::Map(Offsets::default(), Box::new(halves.into())))
        };
        let values = match (schema.kind(), map_entry(schema)) {
            (Kind::Record(fields), _) => {
                // A record with no fields has no leaf by which it could be asked for.
                let record = Record::new(schema, leaves)?;
                (fields.is_empty() || !record.reads_nothing()).then_some(Values::Record(record))
            }
            (_, Some([key, value])) => map(Self::new(key.schema(), leaves)?, Self::new(value.schema(), leaves)?),
            (Kind::Array(array), _) => {
                Self::new(array.items(), leaves)?.map(|element| Values::List(Offsets::default(), Box::new(element)))
            }
            (Kind::Map(native), _) => {
                let key = leaves.pass().map(|_| Self::of(Presence::Always, Values::binary(Source::Bytes)));
                map(key, Self::new(native.values(), leaves)?)
            }
            _ => leaves.pass().map(|leaf| Values::primitive(schema, leaf)),
        };
        Ok(values.map(|values| Self::of(presence, values)))
    }

    fn of(presence: Presence, values: Values) -> Self {
        Self { presence, nulls: NullBufferBuilder::new(0), values }
    }

    #[inline]
    fn read(&mut self, decoder: &mut Decoder<'_>, size: &mut usize) -> Result<()> {
        if !decoder.is_present(self.presence)? {
            self.append_null(size);
            return Ok(());
        }
        self.nulls.append_non_null();
        *size += VALUE_BYTES;
        match &mut self.values {
            Values::Nothing(skip) => decoder.skip(skip)?,
            Values::Boolean(values) => values.append(decoder.boolean()?),
            Values::Int(values, _) => values.push(decoder.int()?),
            Values::Long(values, _) => values.push(decoder.long()?),
            Values::Float(values) => values.push(decoder.float()?),
            Values::Double(values) => values.push(decoder.double()?),
            Values::Decimal(values, _, source) => {
                let value = decimal_from_bytes(source.read(decoder)?);
                values.push(value.ok_or_else(|| Error::corrupt("a decimal has no bytes, or too many digits"))?);
            }
            Values::Binary(offsets, bytes, source) => {
                let value = source.read(decoder)?;
                bytes.extend_from_slice(value);
                offsets.push(value.len());
                *size += value.len();
            }
            Values::Record(record) => record.read(decoder, size)?,
            Values::List(offsets, element) => offsets.push(read_items(std::slice::from_mut(element), decoder, size)?),
            Values::Map(offsets, halves) => offsets.push(read_items(&mut **halves, decoder, size)?),
        }
        Ok(())
    }

    fn append_null(&mut self, size: &mut usize) {
        self.nulls.append_null();
        *size += VALUE_BYTES;
        match &mut self.values {
            Values::Nothing(_) => {}
            Values::Boolean(values) => values.append(false),
            Values::Int(values, _) => values.push(0),
            Values::Long(values, _) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Double(values) => values.push(0.0),
            Values::Decimal(values, ..) => values.push(0),
            Values::Binary(offsets, ..) | Values::List(offsets, _) | Values::Map(offsets, _) => offsets.push(0),
            Values::Record(record) => record.columns().for_each(|(_, column)| column.append_null(size)),
        }
    }

    fn finish(&mut self) -> sastrugi_spec::Result<ArrayRef> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        match &mut self.values {
            Values::Nothing(_) => Ok(Arc::new(NullArray::new(rows))),
            Values::Boolean(values) => Ok(Arc::new(BooleanArray::new(values.finish(), nulls))),
            Values::Int(values, data_type) => shape::primitive::<Int32Type>(take(values), data_type, nulls),
            Values::Long(values, data_type) => shape::primitive::<Int64Type>(take(values), data_type, nulls),
            Values::Float(values) => shape::primitive::<Float32Type>(take(values), &DataType::Float32, nulls),
            Values::Double(values) => shape::primitive::<Float64Type>(take(values), &DataType::Float64, nulls),
            Values::Decimal(values, data_type, _) => shape::primitive::<Decimal128Type>(take(values), data_type, nulls),
            Values::Binary(offsets, bytes, _) => shape::binary(take(offsets), take(bytes), nulls),
            Values::Record(record) => shape::structure(record.finish()?, nulls, rows),
            Values::List(offsets, element) => shape::list(take(offsets), element.finish()?, nulls),
            Values::Map(offsets, halves) => {
                let [keys, values] = &mut **halves;
                shape::map(take(offsets), keys.finish()?, values.finish()?, nulls)
            }
        }
    }
}

impl Values {
    fn primitive(schema: &Schema, leaf: &Leaf) -> Self {
        let stored = leaf.stored.clone();
        let wants_uuid = matches!(leaf.target, Some((_, DataType::FixedSizeBinary(16))));
        let source = match schema.kind() {
            Kind::Boolean => return Self::Boolean(BooleanBufferBuilder::new(0)),
            Kind::Int => return Self::Int(Vec::new(), stored),
            Kind::Long => return Self::Long(Vec::new(), stored),
            Kind::Float => return Self::Float(Vec::new()),
            Kind::Double => return Self::Double(Vec::new()),
            Kind::String if wants_uuid && schema.logical_type() == Some(LogicalType::Uuid) => Source::UuidText([0; 16]),
            Kind::String | Kind::Bytes => Source::Bytes,
            Kind::Fixed(length) => Source::Fixed(*length),
            Kind::Enum(symbols) => Source::Symbol(symbols.clone()),
            _ => return Self::Nothing(Skip::new(schema)),
        };
        match stored {
            DataType::Decimal128(..) => Self::Decimal(Vec::new(), stored, source),
            _ => Self::binary(source),
        }
    }

    fn binary(source: Source) -> Self {
        Self::Binary(Offsets::default(), Vec::new(), source)
    }
}

/// Reads an array or a map, each item of which has a value for each of `parts`. Returns how many items it has.
fn read_items(parts: &mut [Column], decoder: &mut Decoder<'_>, size: &mut usize) -> Result<usize> {
    let mut count = 0;
    decoder.items(|decoder| {
        if *size > MAX_BLOCK_BYTES {
            return Err(Error::corrupt(shape::row_too_large()));
        }
        count += 1;
        parts.iter_mut().try_for_each(|part| part.read(decoder, size))
    })?;
    Ok(count)
}
