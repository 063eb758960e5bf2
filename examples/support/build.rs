//! Makes a doc test of every Rust block in the README and in `docs/`.
//!
//! Each runs in an empty folder. One without a `main` of its own has the prelude, a `lake`, its `table` of orders, and
//! a `batch` of more. A block that needs an outside service is marked `rust,no_run`, and is only compiled.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const BEFORE: &str = "\
#![allow(unused)]
use sastrugi::prelude::*;
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
let folder = tempfile::tempdir()?;
std::env::set_current_dir(&folder)?;
let (lake, table) = sastrugi_examples::shop(folder.path().join(\"shop\")).await?;
let batch = sastrugi_examples::more_orders()?;
{
";
const AFTER: &str = "\n}\nOk(())\n}";

const BEFORE_MAIN: &str = "\
fn main() -> Result<(), Box<dyn std::error::Error>> {
let folder = tempfile::tempdir()?;
std::env::set_current_dir(&folder)?;
{
";
const AFTER_MAIN: &str = "\nmain()\n}\n}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut tests = String::new();
    // Only a packaged copy has this file, and no pages are beside that.
    if !Path::new("Cargo.toml.orig").exists() {
        println!("cargo::rerun-if-changed=../README.md");
        println!("cargo::rerun-if-changed=../docs");
        add_tests(Path::new("../README.md"), &mut tests)?;
        for entry in fs::read_dir("../docs")? {
            let page = entry?.path();
            if page.extension().is_some_and(|extension| extension == "md") {
                add_tests(&page, &mut tests)?;
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("guides.rs"), tests)?)
}

fn add_tests(page: &Path, tests: &mut String) -> Result<(), Box<dyn std::error::Error>> {
    let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
    let text = fs::read_to_string(page)?;
    let mut lines = text.lines().zip(1..);
    while let Some((fence, number)) = lines.find(|(line, _)| line.trim_start().starts_with("```rust")) {
        let code: Vec<_> = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```").collect();
        let (fence, code) = (fence.trim(), code.join("\n"));
        let is_local = !code.replace("memory://", "").contains("://");
        if fence != "```rust,no_run" && !(fence == "```rust" && is_local) {
            let place = page.display();
            return Err(format!("{place}:{number}: mark a block `rust`, or `rust,no_run` if it has a URL").into());
        }
        let (before, after) = if code.contains("fn main(") { (BEFORE_MAIN, AFTER_MAIN) } else { (BEFORE, AFTER) };
        if code.contains("sastrugi_datafusion") || code.contains("sastrugi_cluster") {
            writeln!(tests, "#[cfg(feature = \"sql\")]")?;
        }
        writeln!(
            tests,
            "#[doc = {:?}]\nmod {name}_md_line_{number} {{}}",
            format!("{fence}\n{before}{code}{after}\n```")
        )?;
    }
    Ok(())
}
