//! The commands, the SQL and the links of the repository's Markdown.
//!
//! In the pages that are run, every `sh` and `sql` block runs, in order, unless `<!-- not run: WHY -->` is above it. A
//! `text` block right below one is what it must print. The examples' package runs the Rust blocks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::help::assert_commands_parse;
use crate::shell::Shell;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<PathBuf> {
    let files = ["", "docs", "examples", "interop"].map(|folder| fs::read_dir(root().join(folder)).unwrap());
    let paths = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

struct Block {
    /// The text between it and the block before.
    above: String,
    language: String,
    code: String,
}

/// The last has no code, and all that follows the page's last fence above it.
fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(page).unwrap();
    let parts: Vec<&str> = text.split("\n```").collect();
    let block = |pair: &[&str]| {
        let (language, code) = pair.get(1).and_then(|fenced| fenced.split_once('\n')).unwrap_or_default();
        Block { above: pair[0].to_owned(), language: language.to_owned(), code: code.to_owned() }
    };
    parts.chunks(2).map(block).collect()
}

/// Runs the pages in one folder, and counts the blocks of the last.
#[cfg(unix)]
fn run(names: &[&str]) -> usize {
    let (shell, mut count) = (Shell::new(), 0);
    let binaries = Path::new(env!("CARGO_BIN_EXE_sastrugi")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    for name in names {
        let blocks = blocks(&root().join("docs").join(name));
        count = 0;
        for (block, next) in blocks.iter().zip(&blocks[1..]) {
            let is_left_out = block.above.lines().last().is_some_and(|line| line.starts_with("<!-- not run: "))
                || (!cfg!(feature = "sql") && block.code.contains("sastrugi sql"));
            let mut command = shell.program("sh");
            match block.language.as_str() {
                "sh" if !is_left_out => command.args(["-ec", &block.code]),
                "sql" if !is_left_out => command.args(["-c", r#"sastrugi sql "$0""#, &block.code]),
                _ => continue,
            };
            assert!(!block.code.contains("://"), "{name}: a block with a URL must be marked as not run");
            let output = command.env("PATH", &path).output().unwrap();
            assert!(output.status.success(), "{name}:\n{}\n{}", block.code, String::from_utf8_lossy(&output.stderr));
            if next.language == "text" && next.above.trim().is_empty() {
                assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), next.code, "{name}:\n{}", block.code);
            }
            count += 1;
        }
    }
    count
}

#[cfg(unix)]
#[test]
fn getting_started_runs_as_written() {
    assert!(run(&["getting-started.md"]) >= 4);
}

#[cfg(unix)]
#[test]
fn guides_run_on_the_table_of_getting_started() {
    for page in ["cli.md", "input.md", "changes.md", "maintenance.md"] {
        assert!(run(&["getting-started.md", page]) >= 2, "{page}");
    }
}

#[cfg(all(unix, feature = "sql"))]
#[test]
fn sql_guide_runs_as_written() {
    assert!(run(&["sql.md"]) >= 4);
}

#[test]
fn every_command_that_a_page_shows_parses() {
    let scripts = pages().into_iter().flat_map(|page| blocks(&page)).filter(|block| block.language == "sh");
    assert!(scripts.map(|block| assert_commands_parse(&block.code)).sum::<usize>() > 30);
}

fn prose(page: &Path) -> String {
    blocks(page).into_iter().map(|block| block.above).collect()
}

fn links(page: &Path) -> Vec<String> {
    let prose = prose(page);
    let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

/// As GitHub names them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "{count} links: {broken:#?}");
}

#[test]
fn every_guide_and_every_example_is_in_its_index() {
    for (index, folder, extension) in [("README.md", "docs", ".md"), ("examples/README.md", "examples", ".rs")] {
        let links = links(&root().join(index));
        for entry in fs::read_dir(root().join(folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_listed = links.iter().any(|link| link.trim_start_matches("docs/") == name);
            assert!(is_listed || !name.ends_with(extension), "{index} does not list {name}");
        }
    }
}
