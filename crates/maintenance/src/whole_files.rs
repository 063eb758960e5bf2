//! A branch's data files with all their deletes, and the delete files that none of them needs.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{StoredRows, decode_manifests, plan_with_all_deletes, position_delete_columns};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::manifest::{FileContent, ManifestContent};
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::{DeleteFile, Error, ErrorKind, FieldId, NameMapping, Result, ScanTask};
use sastrugi_storage::internal::Workers;
use sastrugi_writer::ChangeFiles;
use sastrugi_writer::internal::schema_with_lineage;

const READS_IN_FLIGHT: usize = 16;

/// A task for every row, column and row id of each data file that may have a row within `filter`.
pub(crate) async fn data_files(table: &Table, branch: &str, filter: &Filter) -> Result<Vec<ScanTask>> {
    let columns = schema_with_lineage(table.metadata())?;
    let tasks = plan_with_all_deletes(Scan::new(table).reference(branch).filter(filter.clone())).await?;
    tasks.map_ok(|task| task.reshaped(&columns, BoundExpr::True)).try_collect().await
}

/// The live delete files and vectors of a snapshot, even those that no scan would name.
pub(crate) async fn delete_files(table: &Table, snapshot: Option<&Snapshot>) -> Result<Vec<DeleteFile>> {
    let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
    let mut manifests = table.manifests(snapshot).await?.to_vec();
    manifests.retain(|manifest| manifest.content() == ManifestContent::Deletes && manifest.may_have_live_files());
    let decoded = decode_manifests(table, manifests, |_, reader| {
        let mut files = Vec::new();
        reader.for_each_live(&[], |entry| {
            files.push(DeleteFile::from_entry(entry));
            Ok(())
        })?;
        Ok(files)
    });
    decoded.map(|(_, files)| files).try_concat().await
}

pub(crate) fn is_position_file(file: &DeleteFile) -> bool {
    file.content() == FileContent::PositionDeletes && file.vector_range().is_none()
}

/// The delete files that apply to any of `tasks`, each once, and whether data files may share it.
pub(crate) fn deletes_of<'a>(tasks: impl IntoIterator<Item = &'a ScanTask>) -> Vec<(&'a DeleteFile, bool)> {
    let (mut files, mut oldest) = (Vec::new(), std::collections::HashMap::new());
    for task in tasks {
        for group in &task.parts().deletes {
            let applying = group.applying_to(task.sequence_number());
            // Each data file has the newest so many of a shared group.
            let taken = group.shared_as.map_or(0, |id| {
                let most = oldest.entry(id).or_insert(0);
                std::mem::replace(most, applying.len().max(*most))
            });
            let new = applying.iter().take(applying.len().saturating_sub(taken));
            files.extend(new.map(|file| (file, group.shared_as.is_some())));
        }
    }
    files
}

/// The delete files of `snapshot` that can delete nothing from `tasks`, which are all of its data files that count.
pub(crate) async fn dangling(table: &Table, snapshot: &Snapshot, tasks: &[ScanTask]) -> Result<Vec<DeleteFile>> {
    let (applying, mut all) = (deletes_of(tasks), delete_files(table, Some(snapshot)).await?);
    let mut needed: HashSet<_> = applying.iter().map(|(file, _)| file.key()).collect();

    // A file of positions applies to its whole partition, though all the data files that it names may be gone.
    let paths: HashSet<&str> = tasks.iter().map(ScanTask::path).collect();
    let shared =
        applying.iter().filter(|(file, is_shared)| *is_shared && is_position_file(file)).map(|(file, _)| *file);
    let (reader, workers) = (TaskReader::new(table.storage().clone()), Workers::default());
    let reads: Vec<_> = shared.map(|file| names_any(&reader, &workers, file, &paths)).collect();
    let mut reads = stream::iter(reads).buffer_unordered(READS_IN_FLIGHT).boxed();
    while let Some((file, is_needed)) = reads.try_next().await? {
        if !is_needed {
            needed.remove(&file.key());
        }
    }
    all.retain(|file| !needed.contains(&file.key()));
    Ok(all)
}

async fn names_any<'a>(
    reader: &TaskReader,
    workers: &Workers,
    file: &'a DeleteFile,
    paths: &HashSet<&str>,
) -> Result<(&'a DeleteFile, bool)> {
    let columns = position_delete_columns(&[])?;
    let stored = StoredRows { path: file.path().to_owned(), format: file.format(), size: file.file_size() };
    let mapping = Some(NameMapping::from_schema(&columns));
    let mut batches = stored.read(reader, workers, &columns.select([FieldId::DELETE_FILE_PATH]), mapping);
    while let Some(batch) = batches.try_next().await? {
        // A file without the column is damaged, which is for a scan to report.
        if batch.column(0).as_string::<i32>().iter().any(|path| path.is_none_or(|path| paths.contains(path))) {
            return Ok((file, true));
        }
    }
    Ok((file, false))
}

/// A change that leaves the rows as they are, and that is right only on top of the branch's head in `table`: a rollback
/// could bring back the data files that the delete files which it removes were for.
pub(crate) fn replacement(table: &Table, branch: &str) -> ChangeFiles {
    let (name, read) = (branch.to_owned(), table.metadata().snapshot_by_ref(branch).map(Snapshot::id));
    ChangeFiles::new(table).branch(branch).operation(Operation::Replace).before_attempt(move |newest| {
        let (metadata, head) = (newest.metadata(), newest.metadata().snapshot_by_ref(&name));
        let mut line = head.into_iter().flat_map(|head| metadata.ancestors(head.id()));
        std::future::ready(match line.any(|it| Some(it.id()) == read || (read.is_some() && it.parent_id() == read)) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Conflict, format_args!("the branch {name:?} has been rolled back"))),
        })
    })
}
