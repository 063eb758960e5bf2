//! Decompressing within a limit.

use std::io::{self, BufReader, Read};

use crate::{Error, Result};

/// Output past this is measured before it is kept, so that refusing too much of it takes little memory.
const UNMEASURED_BYTES: u64 = 32 << 20;

/// All that a decoder gives, if that is at most `limit` bytes. `open` starts the decoder, and is called a second time
/// for a large output.
pub fn decompress_within<R: Read>(limit: usize, open: impl Fn() -> io::Result<R>) -> Result<Vec<u8>> {
    let read = || -> io::Result<Option<Vec<u8>>> {
        let (mut decoder, mut bytes) = (open()?.take((limit as u64).saturating_add(1)), Vec::new());
        let kept = decoder.by_ref().take(UNMEASURED_BYTES).read_to_end(&mut bytes)? as u64;
        if kept < UNMEASURED_BYTES {
            return Ok((bytes.len() <= limit).then_some(bytes));
        }
        let size = kept + io::copy(&mut BufReader::with_capacity(1 << 20, decoder), &mut io::sink())?;
        if size > limit as u64 {
            return Ok(None);
        }
        bytes.clear();
        bytes.try_reserve_exact(size as usize)?;
        open()?.read_to_end(&mut bytes).map(|_| Some(bytes))
    };
    let bytes = read().map_err(|cause| Error::corrupt("it does not decompress").with_source(cause))?;
    bytes.ok_or_else(|| Error::corrupt(format_args!("it decompresses to more than the limit of {limit} bytes")))
}
