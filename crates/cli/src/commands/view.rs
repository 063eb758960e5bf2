//! `sastrugi view`.

use std::io::{self, Write};

use clap::{Args, Subcommand};
use sastrugi::spec::IdentifierCase;
use sastrugi::spec::view::ViewMetadata;

use super::columns::{self, Column, column};
use crate::arguments::key_and_value;
use crate::failure::Outcome;
use crate::output::Destination;
use crate::target::CatalogArguments;
use crate::terminal::{escape, tell};

/// Create, describe, list, rename or drop views: queries that the catalog stores for engines to run
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi view create shop.large --column id=long --column total=double \\
      --sql 'spark=SELECT id, total FROM orders WHERE total > 100'
  sastrugi view describe shop.large
  sastrugi view list shop")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Create a view, and its namespace if that is missing
    Create {
        view: String,
        /// A column that the query gives, such as 'total=decimal(9,2)'; may be repeated
        #[arg(long, value_name = "COLUMN=TYPE", value_parser = column, required = true)]
        column: Vec<Column>,
        /// The query in one dialect, such as spark or trino; may be repeated
        #[arg(long, value_name = "DIALECT=QUERY", value_parser = query, required = true)]
        sql: Vec<(String, String)>,
        /// Give the view a new version if it exists
        #[arg(long)]
        replace: bool,
        /// Where the query's unqualified names are looked up [default: the view's namespace]
        #[arg(long, value_name = "NAMESPACE")]
        default_namespace: Option<String>,
        /// Set a view property; may be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
        property: Vec<(String, String)>,
    },
    /// Show a view's columns, queries and properties
    Describe {
        view: String,
        /// Print all of its metadata as JSON, earlier versions included
        #[arg(long)]
        json: bool,
    },
    /// List the views of the catalog, or those directly inside a namespace
    List { namespace: Option<String> },
    /// Rename a view, within its namespace or into another that exists
    Rename { view: String, new_name: String },
    /// Remove a view from the catalog
    Drop { view: String },
}

fn query(text: &str) -> Result<(String, String), &'static str> {
    // A query without a dialect may have an `=` of its own.
    let parts = key_and_value(text).ok().filter(|(dialect, _)| !dialect.contains(char::is_whitespace));
    parts.ok_or("write it as DIALECT=QUERY, such as 'spark=SELECT 1'")
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let mut out = Destination::stdout();
    match arguments.action {
        Action::Create { view, column, sql, replace, default_namespace, property } => {
            let columns = columns::schema(&column, IdentifierCase::Exact)?;
            let mut define = catalog.connect().await?.create_view(&view, columns);
            define = sql.into_iter().fold(define, |define, (dialect, query)| define.sql(dialect, query));
            define = property.into_iter().fold(define, |define, (key, value)| define.property(key, value));
            define = default_namespace.into_iter().fold(define, |define, name| define.default_namespace(name));
            let defined = if replace { define.or_replace() } else { define }.await?;
            tell(format_args!("{view} is at version {}", defined.metadata().current_version().id()));
        }
        Action::Describe { view, json } => {
            let view = catalog.connect().existing().await?.load_view(view).await?;
            match json {
                true => out.write_json_line(&serde_json::to_string(view.metadata()).map_err(io::Error::from)?)?,
                false => show(view.metadata(), &mut out)?,
            }
        }
        Action::List { namespace } => {
            let lake = catalog.connect().existing().await?;
            let mut views = Vec::new();
            match namespace {
                Some(namespace) => views = lake.list_views(namespace).await?,
                None => {
                    for namespace in lake.list_namespaces().await? {
                        views.extend(lake.list_views(namespace).await?);
                    }
                }
            }
            views.iter().try_for_each(|name| writeln!(out, "{}", escape(&name.to_string())))?;
        }
        Action::Rename { view, new_name } => {
            catalog.connect().existing().await?.rename_view(&view, &new_name).await?;
            tell(format_args!("renamed {view} to {new_name}"));
        }
        Action::Drop { view } => {
            catalog.connect().existing().await?.drop_view(&view).await?;
            tell(format_args!("dropped {view}"));
        }
    }
    out.finish()
}

fn show(view: &ViewMetadata, out: &mut Destination) -> io::Result<()> {
    let version = view.current_version();
    let mut facts = vec![("Version", version.id().to_string()), ("Namespace", version.default_namespace().join("."))];
    facts.extend(version.default_catalog().map(|catalog| ("Catalog", catalog.to_owned())));
    facts.extend(view.current_schema().fields().iter().map(|it| ("Column", format!("{}: {}", it.name(), it.ty()))));
    facts.extend(view.properties().iter().map(|(key, value)| ("Property", format!("{key} = {value}"))));
    facts.iter().try_for_each(|(label, text)| writeln!(out, "{label:<16}{}", escape(text)))?;
    for (dialect, query) in version.representations().iter().filter_map(|it| it.dialect().zip(it.sql())) {
        writeln!(out, "\n-- {}", escape(dialect))?;
        query.lines().try_for_each(|line| writeln!(out, "{}", escape(&line.replace('\t', "    "))))?;
    }
    Ok(())
}
