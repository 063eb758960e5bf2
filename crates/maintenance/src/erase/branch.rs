//! Taking the subject out of one branch's head.

use std::collections::HashSet;

use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::expr::Filter;
use sastrugi_writer::{ChangeFiles, FileRef};

use super::Erase;
use super::survey::Survey;
use crate::compact::copy::Copier;
use crate::compact::plan::by_partition;
use crate::rewrite_manifests::regroup;
use crate::whole_files::{data_files, delete_files};

impl Erase {
    /// Makes the next commit that the branch needs, if it needs any: first without the files that hold the subject, and
    /// then without the entries that record their removal, which have their bounds.
    pub(super) async fn step(&self, table: &Table, branch: &str, survey: &Survey) -> Result<Option<Table>> {
        let Some(head) = table.metadata().snapshot_by_ref(branch) else { return Ok(None) };
        let manifests = table.manifests(head).await?;
        let paths = || manifests.iter().map(|manifest| manifest.path());
        if paths().any(|path| survey.lists_a_holder(path)) {
            return self.rewrite_files(table, branch, survey).await.map(Some);
        }
        let tainted: HashSet<_> = paths().filter(|path| survey.is_tainted(path)).map(str::to_owned).collect();
        if tainted.is_empty() { Ok(None) } else { regroup(table, branch, tainted).await.map(Some) }
    }

    /// A delete file can go only when it has been applied to all of its data files.
    async fn rewrite_files(&self, table: &Table, branch: &str, survey: &Survey) -> Result<Table> {
        let metadata = table.metadata();
        let mut tasks = data_files(table, branch, &Filter::default()).await?;
        tasks.retain(|task| survey.holds(task.path()) || task.deletes().any(|file| survey.holds(file.path())));
        let mut deletes = delete_files(table, metadata.snapshot_by_ref(branch)).await?;
        deletes.retain(|file| survey.holds(file.path()));
        let removed: Vec<_> = tasks.iter().map(FileRef::from).chain(deletes.iter().map(FileRef::from)).collect();

        self.progress.begin("rewriting files", tasks.len());
        let copier = Copier {
            table: table.clone(),
            order: None,
            dropped: self.filter.bind(metadata.current_schema())?,
            budget: self.budget,
            spill_folder: None,
            progress: self.progress.clone(),
        };
        let files = copier.copy_all(by_partition(tasks)).await?;
        ChangeFiles::new(table)
            .branch(branch)
            .add(files)
            .with_fresh_files()
            .remove(removed)
            .read_filter(self.filter.clone())
            .await
    }
}
