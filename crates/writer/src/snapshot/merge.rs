//! Merging the small manifests that earlier commits left behind.

use std::collections::{BTreeMap, HashMap, HashSet};

use sastrugi_catalog::Table;
use sastrugi_spec::manifest::ManifestFile;
use sastrugi_spec::{FormatVersion, Result};

use super::manifests::{Family, ManifestOutput, can_rewrite};
use crate::properties::Properties;

/// Manifests are regrouped this many stored bytes at a time, since all of their entries are in memory then.
pub const REGROUPED_BYTES: u64 = 32 << 20;

/// Merges only inherited manifests. The new ones stay as they were written, and wait for a later commit.
pub(super) struct Merger {
    /// How many small manifests a family may gather. `None` turns merging off.
    min_count: Option<usize>,
    /// The paths of manifests that are written again whatever their size, and then no others are.
    regrouped: HashSet<String>,
    /// Kept for later attempts, which reuse each merge whose inputs are all still in the table, unchanged.
    merges: Vec<Merge>,
}

struct Merge {
    version: FormatVersion,
    inputs: Vec<ManifestFile>,
    outputs: Vec<ManifestFile>,
}

impl Merger {
    pub(super) fn new(table: Properties<'_>) -> Result<Self> {
        let enabled = table.flag("commit.manifest-merge.enabled")?.unwrap_or(true);
        let min_count = table.number("commit.manifest.min-count-to-merge")?.unwrap_or(100);
        Ok(Self { min_count: enabled.then_some(min_count), regrouped: HashSet::new(), merges: Vec::new() })
    }

    pub(super) fn regrouping(self, regrouped: HashSet<String>) -> Self {
        Self { regrouped, ..self }
    }

    /// The manifests that stand for `inherited`, which come newest first, in a snapshot that also has `added`.
    pub(super) async fn merge(
        &mut self,
        table: &Table,
        output: &ManifestOutput,
        inherited: Vec<ManifestFile>,
        added: &[ManifestFile],
    ) -> Result<Vec<ManifestFile>> {
        let regroups = !self.regrouped.is_empty();
        let Some(min_count) = self.min_count.or(regroups.then_some(0)) else { return Ok(inherited) };
        let version = table.metadata().format_version();
        if !self.merges.is_empty() {
            let present: HashMap<_, _> = inherited.iter().map(|it| (it.path(), it)).collect();
            let is_unchanged = |input: &ManifestFile| present.get(input.path()) == Some(&input);
            self.merges.retain(|merge| merge.version == version && merge.inputs.iter().all(is_unchanged));
        }

        let mut families = BTreeMap::<Family, Vec<&ManifestFile>>::new();
        let merged = self.merge_of_each_input();
        for manifest in inherited.iter().rev().filter(|manifest| !merged.contains_key(manifest.path())) {
            // Rewriting a large manifest would cost much and save little.
            let is_small = manifest.file_size() <= output.target_bytes() / 2;
            let is_new = manifest.added_snapshot_id() == Some(output.snapshot_id());
            let is_chosen = if regroups { self.regrouped.contains(manifest.path()) } else { is_small };
            if is_chosen && !is_new && manifest.key_metadata().is_none() {
                families.entry(Family::of(manifest)).or_default().push(manifest);
            }
        }
        for (family, small) in families {
            let arriving = added.iter().filter(|manifest| Family::of(manifest) == family).count();
            let mut bins = bins(&small, if regroups { REGROUPED_BYTES } else { output.target_bytes() });
            if !regroups {
                // The last is still filling, and waits until it has enough. Otherwise every commit would rewrite it.
                bins.pop_if(|last| last.len() < min_count.saturating_sub(arriving));
                bins.retain(|bin| bin.len() > 1);
            }
            for bin in bins.into_iter().filter(|_| can_rewrite(table.metadata(), family)).collect::<Vec<_>>() {
                let outputs = output.write_merged(table, family, bin.clone(), regroups).await?;
                self.merges.push(Merge { version, inputs: bin, outputs });
            }
        }
        Ok(self.substitute(inherited))
    }

    fn merge_of_each_input(&self) -> HashMap<&str, usize> {
        let merges = self.merges.iter().enumerate();
        merges.flat_map(|(number, merge)| merge.inputs.iter().map(move |it| (it.path(), number))).collect()
    }

    /// Puts each merge's outputs where its newest input stood.
    fn substitute(&self, inherited: Vec<ManifestFile>) -> Vec<ManifestFile> {
        let merged = self.merge_of_each_input();
        let mut unplaced: Vec<&[ManifestFile]> = self.merges.iter().map(|merge| merge.outputs.as_slice()).collect();
        let mut manifests = Vec::with_capacity(inherited.len());
        for manifest in inherited {
            match merged.get(manifest.path()).and_then(|number| unplaced.get_mut(*number)) {
                Some(outputs) => manifests.extend_from_slice(std::mem::take(outputs)),
                None => manifests.push(manifest),
            }
        }
        manifests
    }
}

/// Packs manifests, oldest first, into groups of up to `target_bytes`.
fn bins(manifests: &[&ManifestFile], target_bytes: u64) -> Vec<Vec<ManifestFile>> {
    let mut bins: Vec<Vec<&ManifestFile>> = Vec::new();
    let mut bytes = 0_u64;
    for manifest in manifests {
        bytes = bytes.saturating_add(manifest.file_size());
        match bins.last_mut() {
            Some(bin) if bytes <= target_bytes => bin.push(manifest),
            _ => {
                bins.push(vec![manifest]);
                bytes = manifest.file_size();
            }
        }
    }
    // Inside a merged manifest too, the newest files come first.
    bins.into_iter().map(|bin| bin.into_iter().rev().cloned().collect()).collect()
}
