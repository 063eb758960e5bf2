//! Rows that wait compressed, because their partition has too few for a row group of any worth.
//!
//! The arrays' buffers are laid end to end, with the first bytes of all values before all second bytes, and so on.
//! That compresses about as well as Parquet does, where Arrow's own stream format takes half as much again.

use std::cell::RefCell;

use arrow_array::{Array, RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::{ArrayData, BufferSpec, layout};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use sastrugi_spec::{Error, Result};
use zstd::bulk::{Compressor, Decompressor};

use crate::footprint::value_bytes;

const LEVEL: i32 = 1;

thread_local! {
    static CONTEXTS: RefCell<(Compressor<'static>, Decompressor<'static>)> = RefCell::default();
}

#[derive(Default)]
pub(super) struct PackedRows(Vec<Part>);

struct Part {
    schema: SchemaRef,
    compressed: Box<[u8]>,
    length: usize,
}

impl PackedRows {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn memory(&self) -> usize {
        self.0.iter().map(|part| part.compressed.len() + size_of::<Part>()).sum()
    }

    pub(super) fn unpacked_bytes(&self) -> usize {
        self.0.iter().map(|part| part.length).sum()
    }

    pub(super) fn push(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        self.0.extend(Part::new(batches).map_err(failed)?);
        Ok(())
    }

    /// The rows, in the order in which they came.
    pub(super) fn unpack(self) -> Result<Vec<RecordBatch>> {
        self.0.into_iter().map(|part| part.unpack().map_err(failed)).collect()
    }
}

impl Part {
    fn new(mut batches: Vec<RecordBatch>) -> Result<Option<Self>, ArrowError> {
        let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(None) };
        // One batch alone would not be copied, and may be a slice of much larger buffers.
        if let [only] = &batches[..] {
            batches.push(only.slice(0, 0));
        }
        let rows = arrow_select::concat::concat_batches(&schema, &batches)?;
        let mut plain = Vec::with_capacity(value_bytes(&rows) + 64 * rows.num_columns());
        rows.columns().iter().for_each(|column| write_array(&mut plain, &column.to_data()));
        let compressed = CONTEXTS.with_borrow_mut(|(compressor, _)| {
            compressor.set_compression_level(LEVEL)?;
            compressor.compress(&plain)
        })?;
        Ok(Some(Self { schema, compressed: compressed.as_slice().into(), length: plain.len() }))
    }

    fn unpack(self) -> Result<RecordBatch, ArrowError> {
        let plain = CONTEXTS.with_borrow_mut(|(_, context)| context.decompress(&self.compressed, self.length))?;
        let mut rest = plain.as_slice();
        let columns = self.schema.fields().iter().map(|field| read_array(&mut rest, field.data_type()).map(make_array));
        RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)
    }
}

fn write_array(out: &mut Vec<u8>, array: &ArrayData) {
    out.extend([array.len(), array.offset()].map(usize::to_ne_bytes).as_flattened());
    write_buffer(out, &array.nulls().map(|nulls| nulls.inner().sliced()).unwrap_or_default(), &BufferSpec::BitMap);
    for (buffer, kind) in array.buffers().iter().zip(&layout(array.data_type()).buffers) {
        write_buffer(out, buffer, kind);
    }
    array.child_data().iter().for_each(|child| write_array(out, child));
}

fn read_array(rest: &mut &[u8], ty: &DataType) -> Result<ArrayData, ArrowError> {
    let (rows, offset) = (read_number(rest)?, read_number(rest)?);
    let nulls = Some(read_buffer(rest, &BufferSpec::BitMap)?).filter(|bits| !bits.is_empty());
    let buffers = layout(ty).buffers.iter().map(|kind| read_buffer(rest, kind)).collect::<Result<_, _>>()?;
    let children = match ty {
        DataType::Struct(fields) => fields,
        DataType::List(field) | DataType::Map(field, _) => std::slice::from_ref(field),
        _ => &[],
    };
    let children = children.iter().map(|field| read_array(rest, field.data_type())).collect::<Result<_, _>>()?;
    let nulls = nulls.map(|bits| NullBuffer::new(BooleanBuffer::new(bits, 0, rows)));
    ArrayData::builder(ty.clone()).len(rows).offset(offset).nulls(nulls).buffers(buffers).child_data(children).build()
}

fn write_buffer(out: &mut Vec<u8>, bytes: &[u8], kind: &BufferSpec) {
    fn by_place<const WIDTH: usize>(out: &mut Vec<u8>, bytes: &[u8]) {
        let (values, odd) = bytes.as_chunks::<WIDTH>();
        (0..WIDTH).for_each(|place| out.extend(values.iter().map(|value| value[place])));
        out.extend(odd);
    }
    out.extend(bytes.len().to_ne_bytes());
    match kind {
        BufferSpec::FixedWidth { byte_width: 4, .. } => by_place::<4>(out, bytes),
        BufferSpec::FixedWidth { byte_width: 8, .. } => by_place::<8>(out, bytes),
        BufferSpec::FixedWidth { byte_width: 16, .. } => by_place::<16>(out, bytes),
        _ => out.extend(bytes),
    }
}

fn read_buffer(rest: &mut &[u8], kind: &BufferSpec) -> Result<Buffer, ArrowError> {
    fn by_value<const WIDTH: usize>(out: &mut [u8], bytes: &[u8]) {
        let (values, odd) = out.as_chunks_mut::<WIDTH>();
        let (places, tail) = bytes.split_at(bytes.len() - odd.len());
        for (place, bytes) in places.chunks(values.len().max(1)).enumerate() {
            // Wide numbers are mostly zeros, which the buffer has already.
            if bytes.iter().fold(0, |any, byte| any | byte) != 0 {
                values.iter_mut().zip(bytes).for_each(|(value, byte)| value[place % WIDTH] = *byte);
            }
        }
        odd.copy_from_slice(tail);
    }
    let length = read_number(rest)?;
    let bytes = rest.split_off(..length).ok_or_else(cut_short)?;
    let mut out = MutableBuffer::from_len_zeroed(length);
    match kind {
        BufferSpec::FixedWidth { byte_width: 4, .. } => by_value::<4>(&mut out, bytes),
        BufferSpec::FixedWidth { byte_width: 8, .. } => by_value::<8>(&mut out, bytes),
        BufferSpec::FixedWidth { byte_width: 16, .. } => by_value::<16>(&mut out, bytes),
        _ => out.copy_from_slice(bytes),
    }
    Ok(out.into())
}

fn read_number(rest: &mut &[u8]) -> Result<usize, ArrowError> {
    let (number, after) = rest.split_first_chunk().ok_or_else(cut_short)?;
    *rest = after;
    Ok(usize::from_ne_bytes(*number))
}

fn cut_short() -> ArrowError {
    ArrowError::ParseError("they are cut short".to_owned())
}

fn failed(error: ArrowError) -> Error {
    Error::invalid("cannot keep waiting rows compressed").with_source(error)
}

#[cfg(test)]
mod tests {
    use sastrugi_arrow::internal::{to_arrow_type, values_to_array};
    use sastrugi_spec::{Type, Value};

    use super::*;

    #[test]
    fn slices_of_every_layout_come_back_as_they_were() {
        let list = r#"{"type": "list", "element-id": 2, "element": "string", "element-required": false}"#;
        let map = r#"{"type": "map", "key-id": 2, "key": "int", "value-id": 3, "value": "boolean",
            "value-required": false}"#;
        let record = r#"{"type": "struct", "fields": [{"id": 2, "name": "x", "type": "long", "required": true}]}"#;
        for (ty, values) in [
            (r#""boolean""#, "[true, false]"),
            (r#""int""#, "[-1, 70000]"),
            (r#""double""#, "[0.5, -1e300]"),
            (r#""decimal(38, 2)""#, r#"["-0.01", "123456789012345678901234567890.12"]"#),
            (r#""string""#, r#"["", "snø"]"#),
            (r#""fixed[3]""#, r#"["000102", "ffeedd"]"#),
            (r#""unknown""#, "[null, null]"),
            (list, r#"[[], ["a", null, "bc"]]"#),
            (map, r#"[{"keys": [], "values": []}, {"keys": [1, 2], "values": [true, null]}]"#),
            (record, r#"[{"2": 1}, {"2": -1}]"#),
        ] {
            let ty: Type = serde_json::from_str(ty).unwrap();
            let values: Vec<serde_json::Value> = serde_json::from_str(values).unwrap();
            let values: Vec<_> = values.iter().map(|json| Value::from_json(json, &ty).unwrap()).collect();
            let cycle = [values[0].as_ref(), None, values[1].as_ref()].repeat(300);
            let column = values_to_array(&cycle, &to_arrow_type(&ty, Default::default())).unwrap();
            let rows = RecordBatch::try_from_iter([("c", column)]).unwrap();

            let mut packed = PackedRows::default();
            packed.push(vec![rows.slice(5, 3)]).unwrap();
            assert!(packed.unpacked_bytes() < 300, "a slice of {ty} took all of its buffers along");
            packed.push(vec![rows.slice(8, 1), rows.slice(9, 700)]).unwrap();
            assert_eq!(packed.unpack().unwrap(), [rows.slice(5, 3), rows.slice(8, 701)], "{ty}");
        }
    }
}
