//! Counts of distinct values, as theta sketches in a Puffin file.

use std::collections::BTreeMap;

use arrow_array::{Array, ArrayRef};
use datasketches::hash::value::raw_bytes;
use datasketches::theta::{ThetaSketch, ThetaSketchBuilder};
use futures::TryStreamExt;
use futures::future::try_join_all;
use sastrugi_arrow::internal::scalar_at;
use sastrugi_arrow::nested_column;
use sastrugi_catalog::Table;
use sastrugi_reader::Scan;
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::limits::MAX_METADATA_BYTES;
use sastrugi_spec::puffin::{BlobCodec, BlobMetadata, PuffinReader, PuffinWriter};
use sastrugi_spec::table::{Snapshot, StatisticsBlob, StatisticsFile};
use sastrugi_spec::{Error, ErrorKind, FieldId, Result, Schema, Type};
use sastrugi_storage::internal::Workers;

use crate::Progress;

/// A sketch of each of these fields over the live rows of the branch.
pub(super) async fn compute(
    table: &Table,
    branch: &str,
    ids: &[FieldId],
    progress: &Progress,
) -> Result<BTreeMap<FieldId, ThetaSketch>> {
    let columns: Schema = table.metadata().current_schema().select(ids.iter().copied());
    let new = |id: &FieldId| Ok((*id, ThetaSketchBuilder::default().build().map_err(Error::invalid)?));
    let mut sketches = ids.iter().map(new).collect::<Result<BTreeMap<_, _>>>()?;
    let names =
        columns.all_fields().filter(|field| !field.ty().is_nested()).filter_map(|field| columns.path(field.id()));
    let mut batches = Scan::new(table).reference(branch).select(names.collect::<Vec<_>>()).stream().await?;
    let (workers, metrics) = (Workers::default(), batches.metrics());
    while let Some(rows) = batches.try_next().await? {
        let mut updates = Vec::new();
        for (id, sketch) in sketches {
            let values = nested_column(&rows, &columns.positions(id).unwrap_or_default())?;
            let ty = columns.field(id).map_or(Type::Unknown, |field| field.ty().clone());
            updates.push(workers.run(move || Ok((id, updated(sketch, &values, &ty)?))));
        }
        sketches = try_join_all(updates).await?.into_iter().collect();
        progress.expect(metrics.rows_planned() as usize);
        progress.advance_by(rows.num_rows());
    }
    Ok(sketches)
}

fn updated(mut sketch: ThetaSketch, values: &ArrayRef, ty: &Type) -> Result<ThetaSketch> {
    for value in (0..values.len()).filter(|row| values.is_valid(*row)).filter_map(|row| scalar_at(values, row, ty)) {
        match value {
            // The Java library passes over empty values, and sketches must agree to be merged.
            Scalar::Bytes([]) => {}
            Scalar::Bytes(bytes) => sketch.update(raw_bytes::from_slice(bytes)),
            number => number
                .to_value(ty)
                .map(|it| it.to_bytes())
                .transpose()?
                .into_iter()
                .for_each(|it| sketch.update(raw_bytes::from_vec(it))),
        }
    }
    Ok(sketch)
}

/// A snapshot has one such file, so the blobs of an earlier one are carried over, but for sketches of the same fields.
pub(super) async fn write(
    table: &Table,
    snapshot: &Snapshot,
    sketches: &BTreeMap<FieldId, ThetaSketch>,
    location: &str,
) -> Result<StatisticsFile> {
    let mut writer = PuffinWriter::new();
    if let Some(old) = table.metadata().statistics().iter().find(|file| file.snapshot_id() == snapshot.id()) {
        match table.storage().read_limited(old.path(), MAX_METADATA_BYTES as u64).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            bytes => {
                let bytes = bytes?;
                let reader = PuffinReader::new(old.path(), &bytes)?;
                writer = PuffinWriter::replacing(&reader);
                let is_replaced = |blob: &&BlobMetadata| {
                    blob.blob_type() == BlobMetadata::THETA_SKETCH
                        && matches!(blob.fields(), [id] if sketches.contains_key(id))
                };
                for blob in reader.blobs().iter().filter(|blob| !is_replaced(blob)) {
                    writer.add_blob(blob.clone(), &reader.blob(blob, &bytes)?)?;
                }
            }
        }
    }
    for (id, sketch) in sketches {
        let blob = BlobMetadata::new(BlobMetadata::THETA_SKETCH, [*id], snapshot.id(), snapshot.sequence_number());
        let blob = blob.with_codec(BlobCodec::Zstd).with_property("ndv", estimate(sketch).to_string());
        writer.add_blob(blob, &sketch.compact(true).serialize())?;
    }
    let file = writer.finish()?;
    let blobs = file.blobs().iter().map(|blob| {
        let described =
            StatisticsBlob::new(blob.blob_type(), blob.snapshot_id(), blob.sequence_number(), blob.fields().to_vec());
        described.with_properties(blob.properties().clone())
    });
    let described = StatisticsFile::new(snapshot.id(), location, file.bytes().len() as u64, file.footer_size(), blobs);
    table.storage().write(location, file.into_bytes().into()).await?;
    Ok(described)
}

pub(super) fn estimate(sketch: &ThetaSketch) -> u64 {
    sketch.estimate() as u64
}
