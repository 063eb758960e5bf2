//! Dictionaries of short strings, spelled out.
//!
//! Arrow and Parquet call `memcpy` for each row, which for flags and codes takes a sixth of a whole scan. A copy of a
//! fixed width is two instructions.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, StringArray};
use arrow_buffer::OffsetBuffer;

const WIDTH: usize = 32;

/// The strings of a dictionary array. `None` unless they are few and short, and none is null.
pub(super) fn short_strings(array: &dyn Array) -> Option<StringArray> {
    let dictionary = array.as_dictionary_opt::<Int32Type>()?;
    let (keys, values) = (dictionary.keys(), dictionary.values().as_string_opt::<i32>()?);
    if keys.null_count() > 0 || values.len() > keys.len() / 2 || keys.len() > i32::MAX as usize / WIDTH {
        return None;
    }
    let pad = |value: Option<&str>| {
        let (value, mut padded) = (value?.as_bytes(), [0; WIDTH]);
        padded.get_mut(..value.len())?.copy_from_slice(value);
        Some((padded, value.len()))
    };
    let padded: Vec<([u8; WIDTH], usize)> = values.iter().map(pad).collect::<Option<_>>()?;
    let longest = padded.iter().map(|(_, length)| *length).max()?;

    let mut bytes = vec![0; keys.len() * longest + WIDTH];
    let mut offsets = vec![0; keys.len() + 1];
    let mut end = 0;
    for (key, offset) in keys.values().iter().zip(offsets.iter_mut().skip(1)) {
        let (value, length) = padded.get(*key as usize)?;
        // The next value overwrites the padding.
        bytes.get_mut(end..end + WIDTH)?.copy_from_slice(value);
        end += length;
        *offset = end as i32;
    }
    bytes.truncate(end);
    StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), None).ok()
}
