//! Strings and binary values, stored one after another or as indexes into a dictionary.

use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use super::column::{VALUE_BYTES, total};
use super::compression::ByteStream;
use super::encodings::{Integers, Runs, Sign};
use super::schema::Node;
use super::stripe::Streams;

const ENTRIES_AT_ONCE: usize = 4096;

pub(super) struct Strings {
    layout: Layout,
    /// A `char` is padded with spaces, which are no part of its value.
    is_padded: bool,
}

enum Layout {
    Direct { lengths: Runs<Integers>, bytes: ByteStream },
    Indexed { indexes: Runs<Integers>, dictionary: Dictionary },
}

struct Dictionary {
    /// Where each value starts, and where the last one ends.
    offsets: Vec<usize>,
    bytes: Vec<u8>,
}

impl Strings {
    pub(super) fn new(node: &Node, streams: &Streams) -> Result<Self> {
        let lengths = streams.integers(node, Stream::Length, Sign::Unsigned)?;
        let layout = match streams.dictionary_size(node)? {
            None => Layout::Direct { lengths, bytes: streams.bytes(node, Stream::Data) },
            Some(size) => Layout::Indexed {
                indexes: streams.integers(node, Stream::Data, Sign::Unsigned)?,
                dictionary: Dictionary::read(size, lengths, streams.bytes(node, Stream::DictionaryData))?,
            },
        };
        Ok(Self { layout, is_padded: node.kind == Kind::Char })
    }

    /// How many bytes the next `count` values have.
    pub(super) fn size_of_next(&mut self, count: usize) -> Result<usize> {
        match &mut self.layout {
            Layout::Direct { lengths, .. } => lengths.peek(count).map(total),
            Layout::Indexed { indexes, dictionary } => indexes
                .peek(count)?
                .iter()
                .try_fold(0, |sum, index| Ok(dictionary.get(*index)?.len().saturating_add(sum))),
        }
    }

    /// The lengths of the next `count` values, and their bytes.
    pub(super) fn read(&mut self, count: usize) -> Result<(Vec<i64>, Vec<u8>)> {
        let mut values = Vec::new();
        let mut lengths = match &mut self.layout {
            Layout::Direct { lengths, bytes } => {
                let lengths = lengths.take(count)?;
                bytes.read_into(&mut values, total(lengths))?;
                lengths.to_vec()
            }
            Layout::Indexed { indexes, dictionary } => {
                let lengths = indexes.take(count)?.iter().map(|index| {
                    let value = dictionary.get(*index)?;
                    values.extend_from_slice(value);
                    Ok(value.len() as i64)
                });
                lengths.collect::<Result<_>>()?
            }
        };
        if self.is_padded {
            values = without_padding(&values, &mut lengths);
        }
        Ok((lengths, values))
    }
}

impl Dictionary {
    fn read(size: usize, mut lengths: Runs<Integers>, mut stream: ByteStream) -> Result<Self> {
        let too_large = || Error::corrupt(format_args!("its dictionary passes the limit of {MAX_BLOCK_BYTES} bytes"));
        if size > MAX_BLOCK_BYTES / VALUE_BYTES {
            return Err(too_large());
        }
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        for first in (0..size).step_by(ENTRIES_AT_ONCE) {
            // Entries are distinct, so only one is empty. Others would take memory that the file spends nothing on.
            if first > bytes.len() + 1 {
                return Err(Error::corrupt("its dictionary repeats the empty value"));
            }
            let (start, lengths) = (bytes.len(), lengths.take(ENTRIES_AT_ONCE.min(size - first))?);
            let length = Some(total(lengths)).filter(|it| *it <= MAX_BLOCK_BYTES - start).ok_or_else(too_large)?;
            stream.read_into(&mut bytes, length)?;
            offsets.extend(lengths.iter().scan(start, |end, length| {
                *end += *length as usize;
                Some(*end)
            }));
        }
        Ok(Self { offsets, bytes })
    }

    #[inline]
    fn get(&self, index: i64) -> Result<&[u8]> {
        let bounds = usize::try_from(index).ok().and_then(|index| self.offsets.get(index..)?.first_chunk());
        let value = bounds.and_then(|[start, end]| self.bytes.get(*start..*end));
        value.ok_or_else(|| Error::corrupt(format_args!("its dictionary has no value {index}")))
    }
}

fn without_padding(mut padded: &[u8], lengths: &mut [i64]) -> Vec<u8> {
    let mut values = Vec::with_capacity(padded.len());
    for length in lengths {
        let mut value = padded.split_off(..*length as usize).unwrap_or_default();
        while let [shorter @ .., b' '] = value {
            value = shorter;
        }
        values.extend_from_slice(value);
        *length = value.len() as i64;
    }
    values
}
