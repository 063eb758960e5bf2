//! The end of a file: its postscript, its footer, and where its stripes lie.

use std::ops::Range;

use bytes::Bytes;
use orc_rust::proto::{Footer, PostScript};
use prost::Message;
use sastrugi_spec::{Error, Result};

use super::compression::Compression;
use crate::read::StoredFile;

const MAGIC: &[u8] = b"ORC";

pub(super) struct Tail {
    pub(super) compression: Compression,
    /// Which of the faults of its kind of writer had been mended.
    pub(super) writer_version: u32,
    /// Where the statistics of the stripes lie.
    pub(super) statistics: Range<u64>,
    footer: Bytes,
}

impl Tail {
    pub(super) async fn fetch(file: &mut StoredFile) -> Result<Self> {
        let is_end = |tail: &[u8]| tail.split_last().is_some_and(|(_, postscript)| postscript.ends_with(MAGIC));
        let ends_well = file.fetch_tail(is_end).await?;
        let Some(&length) = file.tail().last().filter(|_| ends_well) else {
            return Err(Error::corrupt(
                "it does not end in an ORC postscript, so it is truncated or of another format",
            ));
        };
        let before = |end: u64, length: u64| match end.checked_sub(length) {
            Some(start) => Ok(start..end),
            None => Err(Error::corrupt("its footer is longer than the file")),
        };
        let range = before(file.size() - 1, length.into())?;
        let postscript = PostScript::decode(file.read(range.clone()).await?)
            .map_err(|error| Error::corrupt("its postscript cannot be decoded").with_source(error))?;
        if let [major @ (1..), minor, ..] = postscript.version[..] {
            return Err(Error::unsupported(format_args!("reading ORC files of version {major}.{minor}")));
        }
        let footer = before(range.start, postscript.footer_length())?;
        Ok(Self {
            compression: Compression::of(&postscript)?,
            writer_version: postscript.writer_version(),
            statistics: before(footer.start, postscript.metadata_length())?,
            footer: file.read(footer).await?,
        })
    }

    pub(super) fn footer(&self) -> Result<Footer> {
        let footer: Footer = self.compression.message(self.footer.clone(), "its footer")?;
        // Without the keys, such a file reads as if the masks that stand in for its values were the values.
        if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(Error::unsupported("reading an encrypted ORC file"));
        }
        Ok(footer)
    }
}

pub(super) fn is_from_java(footer: &Footer) -> bool {
    footer.writer() == 0
}

/// Where a stripe lies, in bytes and in rows.
pub(super) struct Stripe {
    pub(super) streams: Range<u64>,
    pub(super) footer: Range<u64>,
    pub(super) positions: Range<u64>,
}

impl Stripe {
    pub(super) fn rows(&self) -> u64 {
        self.positions.end - self.positions.start
    }
}

/// The stripes, checked to follow one another and to end by `limit`.
pub(super) fn stripes(footer: &Footer, limit: u64) -> Result<Vec<Stripe>> {
    let (mut free, mut position) = (0, 0u64);
    let stripes = footer.stripes.iter().map(|stripe| {
        let streams_end = stripe.offset().checked_add(stripe.index_length())?.checked_add(stripe.data_length())?;
        let end = streams_end.checked_add(stripe.footer_length())?;
        let positions = position..position.checked_add(stripe.number_of_rows())?;
        let is_in_place = stripe.offset() >= free && end <= limit;
        (free, position) = (end, positions.end);
        is_in_place.then_some(Stripe { streams: stripe.offset()..streams_end, footer: streams_end..end, positions })
    });
    stripes.collect::<Option<_>>().ok_or_else(|| Error::corrupt("its stripes overlap, or do not fit in the file"))
}
