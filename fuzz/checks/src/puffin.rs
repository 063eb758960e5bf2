//! Puffin files: whole, or as the footer's JSON on one line with the blobs after it.

use sastrugi_spec::puffin::{BlobCodec, BlobMetadata, DeletionVector, FooterCodec, PuffinReader, PuffinWriter};
use sastrugi_spec::{FieldId, SnapshotId};

use crate::{Target, first_line};

/// The footer is the same from the tail alone, and blobs and properties survive a rewrite.
pub const TARGET: Target = Target { name: "puffin", check, seeds };

const MAGIC: &[u8] = b"PFA1";
/// A few bytes can hold a blob of a hundred megabytes, which would take long to compress again.
const REWRITTEN_BYTES: usize = 1 << 16;

fn check(input: &[u8]) -> Option<()> {
    let file = if input.starts_with(MAGIC) { input.to_vec() } else { assemble(input)? };
    let reader = PuffinReader::new("a.puffin", &file).ok()?;
    let footer_size = PuffinReader::footer_size("a.puffin", &file).unwrap() as usize;
    let from_tail = PuffinReader::from_tail("a.puffin", &file[file.len() - footer_size..], file.len() as u64).unwrap();
    assert_eq!((from_tail.blobs(), from_tail.properties()), (reader.blobs(), reader.properties()));

    let (mut writer, mut kept) = (PuffinWriter::replacing(&reader), Vec::new());
    for blob in reader.blobs() {
        let stored = &file[blob.range().start as usize..blob.range().end as usize];
        if let Ok(vector) = reader.deletion_vector(blob, stored) {
            assert!(blob.cardinality().is_none_or(|stated| stated == vector.len()));
        }
        let contents = reader.blob(blob, &file).ok().filter(|contents| contents.len() <= REWRITTEN_BYTES)?;
        kept.push((writer.add_blob(blob.clone(), &contents).ok()?, contents));
    }

    let rewritten = writer.finish().unwrap().into_bytes();
    let again = PuffinReader::new("b.puffin", &rewritten).unwrap();
    let blobs = again.blobs().iter().map(|blob| (blob.clone(), again.blob(blob, &rewritten).unwrap()));
    assert_eq!(Vec::from_iter(blobs), kept);
    assert!(reader.properties().iter().all(|(key, value)| key == "created-by" || again.properties()[key] == *value));
    Some(())
}

fn assemble(input: &[u8]) -> Option<Vec<u8>> {
    let (json, blobs) = first_line(input)?;
    Some([MAGIC, blobs, MAGIC, json.as_bytes(), &(json.len() as u32).to_le_bytes(), &[0; 4], MAGIC].concat())
}

fn seeds() -> Vec<Vec<u8>> {
    let [plain, compressed] = [FooterCodec::Uncompressed, FooterCodec::Lz4].map(|footer| {
        let mut writer = PuffinWriter::new().with_footer_codec(footer);
        for codec in [BlobCodec::Uncompressed, BlobCodec::Lz4, BlobCodec::Zstd] {
            let blob = BlobMetadata::new("t", [FieldId(1)], SnapshotId(2), 3).with_codec(codec);
            writer.add_blob(blob, &b"a sketch ".repeat(5)).unwrap();
        }
        writer.add_deletion_vector("a.parquet", &DeletionVector::from_iter([1, 5])).unwrap();
        writer.finish().unwrap()
    });
    let (blobs, footer) = plain.bytes().split_at(plain.bytes().len() - plain.footer_size() as usize);
    let json = &footer[MAGIC.len()..footer.len() - PuffinReader::TRAILER_SIZE as usize];
    vec![[json, b"\n", &blobs[MAGIC.len()..]].concat(), plain.into_bytes(), compressed.into_bytes()]
}
