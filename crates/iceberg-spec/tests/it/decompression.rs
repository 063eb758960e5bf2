//! Decompressing within a limit.

use std::io::{Read, repeat};

use sastrugi_spec::ErrorKind::CorruptFile;
use sastrugi_spec::internal::decompress_within;

use crate::table::assert_fails;

/// The size from which output is measured before it is kept.
const LARGE: usize = 32 << 20;

#[test]
fn output_of_exactly_the_limit_is_whole_and_one_byte_more_is_refused() {
    for size in [2, LARGE - 1, LARGE, LARGE + 1] {
        let open = || Ok(b"<".chain(repeat(b'-').take(size as u64 - 2)).chain(&b">"[..]));
        let bytes = decompress_within(size, open).unwrap();
        assert_eq!((bytes.len(), bytes[0], bytes[size - 1]), (size, b'<', b'>'));
        assert_fails(decompress_within(size - 1, open), CorruptFile, &format!("limit of {} bytes", size - 1));
    }
}
