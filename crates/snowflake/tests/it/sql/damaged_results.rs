//! Arrow chunks that are damaged, on which Arrow's own reader panics or allocates without bound.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Decimal128Array, ListArray, NullArray, RecordBatch, StringArray, StructArray};
use arrow_ipc::writer::StreamWriter;
use sastrugi_snowflake::sql::internal::decode_arrow_chunk;
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_testkit::assert_error;

fn stream(column: ArrayRef) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn decode(chunk: &[u8]) -> Result<Vec<RecordBatch>> {
    decode_arrow_chunk(r#"[{"type": "object"}]"#, chunk, false)
}

#[test]
fn any_byte_of_a_chunk_may_be_wrong_without_a_panic() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    maps.keys().append_value("k");
    maps.values().append_value(1);
    [true, false].into_iter().for_each(|is_valid| maps.append(is_valid).unwrap());
    let parts: Vec<(&str, ArrayRef)> = vec![
        ("text", Arc::new(StringArray::from(vec![Some("a"), None]))),
        ("number", Arc::new(Decimal128Array::from(vec![Some(1), None]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1)]), None]))),
        ("map", Arc::new(maps.finish())),
    ];
    let chunk = stream(Arc::new(StructArray::try_from(parts).unwrap()));
    assert_eq!(decode(&chunk).unwrap()[0].num_rows(), 2);

    for (at, change) in (0..chunk.len()).flat_map(|at| [(at, 0x01), (at, 0xc0)]) {
        let mut damaged = chunk.clone();
        damaged[at] ^= change;
        assert!(decode(&damaged).err().is_none_or(|error| error.kind() == ErrorKind::CorruptFile));
    }
}

#[test]
fn a_chunk_may_not_claim_more_rows_than_it_has_bits() {
    assert_eq!(decode(&stream(Arc::new(NullArray::new(3)))).unwrap()[0].num_rows(), 3);
    let rows = 0x0123_i64;
    let mut chunk = stream(Arc::new(NullArray::new(rows as usize)));
    while let Some(at) = chunk.windows(8).position(|bytes| bytes == rows.to_le_bytes()) {
        chunk[at + 5] = 1;
    }
    assert_error(decode(&chunk), ErrorKind::CorruptFile, "do not fit its bytes");
}
