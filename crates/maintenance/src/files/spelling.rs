//! Comparing locations that may be spelled differently, and what their names tell.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use sastrugi_catalog::internal::is_metadata_file;
use sastrugi_spec::FileFormat;
use sastrugi_storage::internal::identity;

/// The files that a table needs.
pub(crate) struct InUse {
    exact: HashSet<String>,
    /// Those with case, escapes and doubled slashes ironed out, where that changes them.
    ironed: HashMap<String, String>,
    /// By name alone, those that may be anywhere: under another authority, say, or behind a link.
    astray: HashMap<String, String>,
}

impl InUse {
    /// `is_placed` says of an [`identity`] whether it is known which file that is.
    pub(crate) fn new<'a>(locations: impl Iterator<Item = &'a str>, is_placed: impl Fn(&str) -> bool) -> Self {
        let mut files = Self { exact: HashSet::new(), ironed: HashMap::new(), astray: HashMap::new() };
        for location in locations {
            let exact = identity(location);
            let plain = ironed(&exact);
            if !is_placed(&exact) {
                files.astray.insert(file_name(&plain).to_owned(), location.to_owned());
            } else if plain != exact {
                files.ironed.insert(plain, location.to_owned());
            }
            files.exact.insert(exact);
        }
        files
    }

    /// Takes any file of this name to be in use, through `link`.
    pub(crate) fn add_link(&mut self, link: &str, name: &str) {
        self.astray.insert(ironed(name), link.to_owned());
    }

    pub(crate) fn has(&self, location: &str) -> bool {
        self.exact.contains(&identity(location))
    }

    /// A file in use that this one may be.
    pub(crate) fn lookalike(&self, location: &str) -> Option<&str> {
        let plain = ironed(&identity(location));
        let found = self.astray.get(file_name(&plain)).or(self.ironed.get(&plain)).or(self.exact.get(&plain));
        found.map(String::as_str)
    }
}

fn ironed(location: &str) -> String {
    let decoded = percent_decode_str(location).decode_utf8_lossy().to_lowercase().replace('+', " ");
    let (scheme, path) =
        decoded.split_at(decoded.find(":///").map(|at| at + 4).or(decoded.find("://").map(|at| at + 3)).unwrap_or(0));
    let segments: Vec<_> = path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    format!("{scheme}{}", segments.join("/"))
}

pub(crate) fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// Whether one [`identity`] is of something inside the folder that another is of.
pub(crate) fn lies_under(file: &str, folder: &str) -> bool {
    file.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.len() > 1 && rest.starts_with('/'))
}

/// What a file is, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Avro files include manifests and their lists, and Puffin files include statistics.
    Of(FileFormat),
    Metadata,
    /// A local upload that has not ended.
    Unfinished,
    Other,
}

impl Kind {
    pub(crate) fn of(location: &str) -> Self {
        let name = file_name(location);
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        match (name.rsplit_once('#'), name.rsplit_once('.').map(|(_, ending)| ending)) {
            (Some((target, number)), _) if is_number(number) && Self::of(target) != Self::Other => Self::Unfinished,
            _ if is_metadata_file(name) => Self::Metadata,
            (_, Some("stats")) => Self::Of(FileFormat::Puffin),
            (_, ending) => ending.and_then(|ending| ending.parse().ok()).map_or(Self::Other, Self::Of),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_of_a_location_are_the_same_file() {
        let files = InUse::new(["s3a://b/t/a.parquet", "file:/w/t/b.parquet"].into_iter(), |_| true);
        for same in ["s3://b/t/a.parquet", "S3N://b/t/a.parquet", "/w/t/b.parquet", "file:///w//t/./b.parquet"] {
            assert!(files.has(same), "{same}");
        }
        assert!(!files.has("s3://b/u/a.parquet") && files.lookalike("s3://b/u/a.parquet").is_none());
    }

    #[test]
    fn escapes_case_and_other_authorities_raise_a_doubt() {
        let recorded = ["s3://b/t/x=a%20b/A.parquet", "s3://b/t/y=c d/c.parquet", "hdfs://host:8020/t/d.parquet"];
        let files = InUse::new(recorded.into_iter(), |location| location.starts_with("s3"));
        for (listed, same) in
            ["s3://b/t/x=a b/a.parquet", "s3://b/t/y=c+d//c.parquet", "s3://b/t/d.parquet"].iter().zip(recorded)
        {
            assert_eq!((files.has(listed), files.lookalike(listed)), (false, Some(same)));
        }
    }

    #[test]
    fn a_folder_holds_neither_itself_nor_one_whose_name_starts_alike() {
        assert!(lies_under("s3://b/t/a", "s3://b/t/"));
        assert!(!lies_under("s3://b/t2/a", "s3://b/t") && !lies_under("s3://b/t/", "s3://b/t"));
    }
}
