//! Decoding a variant, around what `parquet-variant` refuses or panics on.

use parquet_variant::Variant;
use sastrugi_spec::limits::MAX_VARIANT_DEPTH;

const DATE: u8 = 11 << 2;
const UUID: u8 = 20 << 2;
/// The days from 1970 that `chrono` can hold.
const DAYS: std::ops::RangeInclusive<i32> = -96_465_292..=95_026_236;

/// The variant, with all of it validated, or what is wrong with it.
pub fn decode_variant<'m, 'v>(metadata: &'m [u8], value: &'v [u8]) -> Result<Variant<'m, 'v>, String> {
    screen(value)?;
    Variant::try_new(metadata, value).or_else(|error| {
        // The crate takes the key "" in an unsorted dictionary for damage, so it judges a copy without one.
        let padded = with_longer_keys(metadata).ok_or_else(|| error.to_string())?;
        Variant::try_new(&padded, value).map_err(|error| error.to_string())?;
        Ok(Variant::new(metadata, value))
    })
}

/// Refuses what would make the crate's own validation panic, overflow the stack or never end.
pub(crate) fn screen(value: &[u8]) -> Result<(), String> {
    // A valid value has fewer members than bytes, unless members overlap so that a walk would take for ever.
    screen_at(value, 0, &mut value.len())
}

fn screen_at(value: &[u8], depth: usize, visits_left: &mut usize) -> Result<(), String> {
    match *value {
        [DATE, a, b, c, d, ..] if !DAYS.contains(&i32::from_le_bytes([a, b, c, d])) => {
            Err("a date is more than 260,000 years away".into())
        }
        [UUID, ..] if value.len() <= 16 => Err("a UUID is cut short".into()),
        _ => members(value).into_iter().flatten().try_for_each(|member| {
            if depth == MAX_VARIANT_DEPTH {
                return Err(format!("it nests deeper than the limit of {MAX_VARIANT_DEPTH}"));
            }
            *visits_left = visits_left.checked_sub(1).ok_or("its members overlap")?;
            screen_at(member, depth + 1, visits_left)
        }),
    }
}

/// The bytes of each member of an object or an array. `None` for any other value, or a broken one.
fn members(value: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let (&header, rest) = value.split_first()?;
    let width_at = |shift: u8| usize::from(header >> shift & 3) + 1;
    let (is_large, id_width) = match header & 3 {
        2 => (header & 0x40 != 0, width_at(4)),
        3 => (header & 0x10 != 0, 0),
        _ => return None,
    };
    let (count, rest) = rest.split_at_checked(if is_large { 4 } else { 1 })?;
    let (count, offset_width) = (number(count), width_at(2));
    let rest = rest.get(count.checked_mul(id_width)?..)?;
    let (offsets, values) = rest.split_at_checked(count.checked_add(1)?.checked_mul(offset_width)?)?;
    let offset = move |place: usize| number(&offsets[place * offset_width..][..offset_width]);
    // An object's values may be in any order, so only the last offset bounds them.
    let end = move |place: usize| offset(if id_width == 0 { place + 1 } else { count });
    Some((0..count).filter_map(move |place| values.get(offset(place)..end(place))))
}

/// The dictionary with a letter before each key, which keeps their order. `None` if it is broken.
fn with_longer_keys(metadata: &[u8]) -> Option<Vec<u8>> {
    let (&header, rest) = metadata.split_first()?;
    let width = usize::from(header >> 6) + 1;
    let (count, rest) = rest.split_at_checked(width)?;
    let (offsets, text) = rest.split_at_checked(number(count).checked_add(1)?.checked_mul(width)?)?;
    if number(&offsets[..width]) != 0 {
        return None;
    }
    let wide = |number: usize| u32::try_from(number).ok().map(u32::to_le_bytes);
    let (mut padded, mut keys, mut start) =
        ([&[header | 0xc0][..], &wide(number(count))?, &[0; 4]].concat(), vec![], 0);
    for end in offsets.chunks(width).skip(1).map(number) {
        keys.push(b'k');
        keys.extend(text.get(start..end)?);
        padded.extend(wide(keys.len())?);
        start = end;
    }
    Some([padded, keys].concat())
}

fn number(little_endian: &[u8]) -> usize {
    little_endian.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}
