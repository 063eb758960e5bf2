//! Rewriting the manifests that list removed files.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::ManifestFile;
use sastrugi_spec::{FormatVersion, Result};

use super::manifests::{MANIFESTS_IN_FLIGHT, ManifestOutput};
use super::search::Search;
use super::summary::Tally;

/// Keeps each rewrite for later attempts, which reuse it while its input is in the table, unchanged.
#[derive(Default)]
pub(super) struct Remover {
    rewrites: HashMap<String, Rewrite>,
}

struct Rewrite {
    version: FormatVersion,
    input: ManifestFile,
    outputs: Vec<ManifestFile>,
    removed: Tally,
}

impl Remover {
    /// The manifests that stand for `inherited` without the files that `search` found to remove, and the tally of those.
    pub(super) async fn remove(
        &mut self,
        table: &Table,
        output: &ManifestOutput,
        search: &Search,
        inherited: Vec<ManifestFile>,
    ) -> Result<(Vec<ManifestFile>, Tally)> {
        let version = table.metadata().format_version();
        let mut work = Vec::new();
        for input in &inherited {
            let is_done = |rewrite: &Rewrite| rewrite.version == version && rewrite.input == *input;
            let files: HashSet<_> = search.removals_from(input).map(|it| (it.path.clone(), it.vector_offset)).collect();
            if !files.is_empty() && !self.rewrites.get(input.path()).is_some_and(is_done) {
                let (table, output, input) = (table.clone(), output.clone(), input.clone());
                work.push(async move {
                    let written = output.write_without(&table, input.clone(), files).await;
                    written.map(|(outputs, removed)| Rewrite { version, input, outputs, removed })
                });
            }
        }
        // Every write is awaited even after one has failed, so that none outlives the clean-up.
        for rewrite in stream::iter(work).buffer_unordered(MANIFESTS_IN_FLIGHT).collect::<Vec<_>>().await {
            let rewrite = rewrite?;
            self.rewrites.insert(rewrite.input.path().to_owned(), rewrite);
        }

        let (mut manifests, mut removed) = (Vec::with_capacity(inherited.len()), Tally::default());
        for manifest in inherited {
            match self.rewrites.get(manifest.path()) {
                Some(rewrite) => {
                    manifests.extend_from_slice(&rewrite.outputs);
                    removed.include(&rewrite.removed);
                }
                None => manifests.push(manifest),
            }
        }
        Ok((manifests, removed))
    }
}
