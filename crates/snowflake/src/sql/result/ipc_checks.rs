//! What Arrow's reader takes on trust from a message, and would panic or allocate without bound on.

use arrow_ipc::{DateUnit, Endianness, FieldNode, Precision, TimeUnit, Type};
use arrow_schema::{DataType, Fields};
use sastrugi_spec::{Error, Result};

/// How many times the size of its message a schema may be. Fields can share names and children.
const MAX_SCHEMA_GROWTH: usize = 16;

/// Checks the schema in a message of `size` bytes.
pub(super) fn check_schema(schema: arrow_ipc::Schema<'_>, size: usize) -> Result<()> {
    let fields = schema.fields().filter(|_| schema.endianness() == Endianness::Little);
    let mut pending = Vec::from_iter(fields.ok_or_else(|| Error::corrupt("its Arrow schema is malformed"))?);
    let mut room = size.saturating_mul(MAX_SCHEMA_GROWTH);
    while let Some(field) = pending.pop() {
        if field.dictionary().is_some() || has_known_type(field) != Some(true) {
            return Err(Error::corrupt(format_args!("it has an Arrow {:?} that no result has", field.type_type())));
        }
        let metadata = field.custom_metadata().into_iter().flatten().flat_map(|entry| [entry.key(), entry.value()]);
        let zone = field.type_as_timestamp().and_then(|timestamp| timestamp.timezone());
        // Each text takes at least its offset.
        let size = metadata.chain([field.name(), zone]).map(|text| 4 + text.map_or(0, str::len)).sum();
        room = room.checked_sub(size).ok_or_else(|| Error::corrupt("its Arrow schema repeats itself"))?;
        pending.extend(field.children().into_iter().flatten());
    }
    Ok(())
}

fn has_known_type(field: arrow_ipc::Field<'_>) -> Option<bool> {
    let only_child = || field.children().filter(|children| children.len() == 1).map(|children| children.get(0));
    Some(match field.type_type() {
        Type::Null | Type::Bool | Type::Struct_ => true,
        Type::Binary | Type::Utf8 | Type::LargeBinary | Type::LargeUtf8 => true,
        Type::FixedSizeBinary => field.type_as_fixed_size_binary()?.byteWidth() > 0,
        Type::Int => matches!(field.type_as_int()?.bitWidth(), 8 | 16 | 32 | 64),
        Type::FloatingPoint => {
            matches!(field.type_as_floating_point()?.precision(), Precision::SINGLE | Precision::DOUBLE)
        }
        Type::Decimal => {
            let decimal = field.type_as_decimal()?;
            matches!((decimal.bitWidth(), decimal.precision(), decimal.scale()), (128, 1..=38, 0..=38))
        }
        Type::Date => field.type_as_date()?.unit() == DateUnit::DAY,
        Type::Time => {
            let time = field.type_as_time()?;
            time.bitWidth() == 64 && matches!(time.unit(), TimeUnit::MICROSECOND | TimeUnit::NANOSECOND)
        }
        Type::Timestamp => field.type_as_timestamp()?.unit().variant_name().is_some(),
        Type::List => only_child().is_some(),
        Type::FixedSizeList => only_child().is_some() && field.type_as_fixed_size_list()?.listSize() > 0,
        Type::Map => {
            let entry = only_child().filter(|entry| entry.type_type() == Type::Struct_)?;
            let key = entry.children().filter(|halves| halves.len() == 2)?.get(0);
            // A key is quoted, so keys within keys would double their backslashes at each level.
            field.type_as_map().is_some() && key.children().is_none_or(|children| children.is_empty())
        }
        _ => false,
    })
}

/// Checks a batch of `fields`, whose message has a header and a body of these sizes.
pub(super) fn check_batch(
    batch: arrow_ipc::RecordBatch<'_>,
    fields: &Fields,
    header: usize,
    body: usize,
) -> Result<()> {
    let fits = || {
        let mut unclaimed = body;
        let buffers = batch.buffers()?.iter().map(|buffer| {
            let (offset, length) = (usize::try_from(buffer.offset()).ok()?, usize::try_from(buffer.length()).ok()?);
            unclaimed = unclaimed.checked_sub(length)?;
            (offset <= body - length).then_some(length)
        });
        // Nulls and empty structs take no bytes. Any other value takes a bit or more.
        let most_values = header.saturating_add(body).saturating_mul(8);
        usize::try_from(batch.length()).ok().filter(|rows| *rows <= most_values)?;
        let mut layout = Layout { nodes: batch.nodes()?.iter(), buffers, most_values };
        fields.iter().try_for_each(|field| layout.take(field.data_type()))
    };
    if batch.compression().is_some() || batch.variadicBufferCounts().is_some_and(|counts| !counts.is_empty()) {
        return Err(Error::corrupt("it has an Arrow batch in a form that no result has"));
    }
    fits().ok_or_else(|| Error::corrupt("the lengths in an Arrow batch do not fit its bytes"))
}

/// The arrays of a batch that are still to come, and the lengths of their buffers.
struct Layout<N, B> {
    nodes: N,
    buffers: B,
    most_values: usize,
}

impl<'a, N: Iterator<Item = &'a FieldNode>, B: Iterator<Item = Option<usize>>> Layout<N, B> {
    fn take(&mut self, ty: &DataType) -> Option<()> {
        let node = self.nodes.next()?;
        let length = usize::try_from(node.length()).ok().filter(|length| *length <= self.most_values)?;
        if *ty == DataType::Null {
            self.most_values -= length;
            return Some(());
        }
        self.buffer(|validity| node.null_count() == 0 || (node.null_count() > 0 && validity >= length.div_ceil(8)))?;
        match ty {
            DataType::Struct(parts) if parts.is_empty() => {
                self.most_values -= length;
                Some(())
            }
            DataType::Struct(parts) => parts.iter().try_for_each(|part| self.take(part.data_type())),
            DataType::FixedSizeList(element, _) => self.take(element.data_type()),
            DataType::List(element) | DataType::Map(element, _) => {
                self.buffer(|offsets| offsets % 4 == 0).and_then(|()| self.take(element.data_type()))
            }
            DataType::Binary | DataType::Utf8 => self.buffer(|offsets| offsets % 4 == 0).and(self.buffer(|_| true)),
            DataType::LargeBinary | DataType::LargeUtf8 => {
                self.buffer(|offsets| offsets % 8 == 0).and(self.buffer(|_| true))
            }
            _ => self.buffer(|_| true),
        }
    }

    fn buffer(&mut self, suits: impl FnOnce(usize) -> bool) -> Option<()> {
        suits(self.buffers.next()??).then_some(())
    }
}
