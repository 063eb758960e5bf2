//! Single values.

use apache_avro::types::Value;
use proptest::collection::vec;
use proptest::prelude::*;
use sastrugi_avro::{Decoder, Skip};

use crate::fixtures::{decode, encoded, parse, seeded};

#[test]
fn integers_keep_their_extremes() {
    for value in [0, -1, 63, 64, -64, -65, 8191, 8192, i64::MIN, i64::MAX] {
        assert_eq!(Decoder::new(&encoded(|encoder| encoder.long(value))).long().unwrap(), value);
    }
}

#[test]
fn values_outside_their_type_are_errors() {
    assert!(Decoder::new(&encoded(|encoder| encoder.long(1 << 31))).int().is_err());
    assert!(Decoder::new(&[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x02]).long().is_err());
    assert!(Decoder::new(&[0x80; 20]).long().is_err());
    assert!(Decoder::new(&[2]).boolean().is_err());
    assert!(Decoder::new(&[2, 0xff]).string().is_err());
    assert!(Decoder::new(&[1, 0]).bytes().is_err());
    assert!(Decoder::new(&[2, 1, 0, 0]).skip_keyed_bytes(1).is_err());
    assert!(Decoder::new(&encoded(|encoder| encoder.long(i64::MAX))).bytes().is_err());
}

#[test]
fn null_may_be_either_branch_of_a_union() {
    let is_present = |json, bytes: &[u8]| Decoder::new(bytes).is_present(parse(json).optional().unwrap().0).ok();
    let by_branch = |json| [0, 2, 4].map(|branch| is_present(json, &[branch]));
    assert_eq!(by_branch(r#"["null", "int"]"#), [Some(false), Some(true), None]);
    assert_eq!(by_branch(r#"["int", "null"]"#), [Some(true), Some(false), None]);
    assert_eq!(by_branch(r#"["int"]"#), [Some(true), None, None]);
    assert_eq!(by_branch(r#"["null"]"#), [Some(false), None, None]);
    assert_eq!((is_present(r#""int""#, &[]), is_present(r#""null""#, &[])), (Some(true), Some(false)));
    assert!(parse(r#"["int", "string"]"#).optional().is_err());
}

#[test]
fn a_negative_count_is_followed_by_a_size() {
    let schema = parse(r#"{"type": "array", "items": "long"}"#);
    // Two items in three bytes, then an ordinary block of one, the end, and a byte that is not the array's.
    let bytes = encoded(|encoder| [-2, 3, 1, 100, 1, 7, 0, 9].into_iter().for_each(|value| encoder.long(value)));

    let (mut reading, mut skipping) = (Decoder::new(&bytes), Decoder::new(&bytes));
    assert_eq!(decode(&mut reading, &schema).unwrap(), Value::Array([1, 100, 7].map(Value::Long).into()));
    skipping.skip(&Skip::new(&schema)).unwrap();
    assert_eq!((reading.long().unwrap(), skipping.long().unwrap()), (9, 9));
}

#[test]
fn a_huge_count_of_empty_items_is_refused_at_once() {
    let schema = parse(r#"{"type": "array", "items": "null"}"#);
    for count in [i64::MAX, i64::MIN, 1 << 40] {
        let bytes = encoded(|encoder| [count, 0, 0].into_iter().for_each(|value| encoder.long(value)));
        assert!(decode(&mut Decoder::new(&bytes), &schema).is_err());
        assert!(Decoder::new(&bytes).skip(&Skip::new(&schema)).is_err());
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn skipping_longs_ends_where_reading_them_does(values in vec((any::<i64>(), 0..64), 0..40)) {
        let bytes = encoded(|encoder| values.iter().for_each(|(value, shift)| encoder.long(value >> shift)));
        let mut reading = Decoder::new(&bytes);
        for count in 1..=values.len() {
            reading.long().unwrap();
            let mut skipping = Decoder::new(&bytes);
            skipping.skip_longs(count).unwrap();
            prop_assert_eq!(skipping.remaining(), reading.remaining());
        }
        prop_assert!(Decoder::new(&bytes).skip_longs(values.len() + 1).is_err());
    }

    #[test]
    fn skipping_keyed_bytes_ends_where_reading_them_does(pairs in vec((-100..200, 0..130usize), 0..20)) {
        let bytes = encoded(|encoder| pairs.iter().for_each(|(key, len)| {
            encoder.int(*key);
            encoder.bytes(&vec![0x85; *len]);
        }));
        let mut reading = Decoder::new(&bytes);
        for count in 1..=pairs.len() {
            reading.int().and_then(|_| reading.bytes()).unwrap();
            let mut skipping = Decoder::new(&bytes);
            skipping.skip_keyed_bytes(count).unwrap();
            prop_assert_eq!(skipping.remaining(), reading.remaining());
        }
        prop_assert!(Decoder::new(&bytes).skip_keyed_bytes(pairs.len() + 1).is_err());
    }
}
