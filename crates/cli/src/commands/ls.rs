//! `sastrugi ls`.

use std::io::Write;

use clap::Args;
use sastrugi::catalog::Namespace;

use crate::failure::Outcome;
use crate::output::Destination;
use crate::target::CatalogArguments;
use crate::terminal::escape;

/// List the tables of the catalog, one on each line
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi ls
  sastrugi ls shop --catalog /data/lake")]
pub(crate) struct Arguments {
    /// Only the tables directly inside this namespace
    namespace: Option<String>,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let lake = catalog.connect().existing().await?;
    let namespaces = match &arguments.namespace {
        Some(text) => vec![Namespace::parse(text, lake.catalog().identifier_case())?],
        None => lake.list_namespaces().await?,
    };
    let mut out = Destination::stdout();
    for namespace in namespaces {
        let names = lake.list_tables(&namespace).await?;
        names.iter().try_for_each(|name| writeln!(out, "{}", escape(&name.to_string())))?;
    }
    out.finish()
}
