//! `sastrugi namespace`.

use std::io::Write;

use clap::{Args, Subcommand};
use sastrugi::catalog::{Namespace, UpdateNamespaceRequest};
use sastrugi::{ErrorKind, Lake};

use super::properties::{self, Changes};
use crate::arguments::key_and_value;
use crate::failure::Outcome;
use crate::output::Destination;
use crate::target::CatalogArguments;
use crate::terminal::{escape, tell};

/// Create, list or drop namespaces, or show or change their properties
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi namespace create shop --property owner=sales
  sastrugi namespace properties shop location=s3://lake/shop --unset owner
  sastrugi namespace list
  sastrugi namespace drop shop")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Create a namespace, and those around it that are missing
    Create {
        namespace: String,
        /// Set a property; may be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
        property: Vec<(String, String)>,
        /// Succeed, and change nothing, if it exists
        #[arg(long)]
        if_not_exists: bool,
    },
    /// List the namespaces at every depth, one on each line
    List,
    /// Drop a namespace, which must be empty
    Drop {
        namespace: String,
        /// Succeed if there is none
        #[arg(long)]
        if_exists: bool,
    },
    /// Show the properties of a namespace, after any changes
    Properties {
        namespace: String,
        #[command(flatten)]
        changes: Changes,
    },
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    match arguments.action {
        Action::Create { namespace, property, if_not_exists } => {
            // A name that cannot be read should leave no new catalog behind.
            namespace.parse::<Namespace>()?;
            let lake = catalog.connect().await?;
            let namespace = parse(&lake, &namespace)?;
            if let Some(parent) = namespace.parent() {
                lake.create_namespace(parent).await?;
            }
            match lake.catalog().create_namespace(&namespace, property.into_iter().collect()).await {
                Err(error) if if_not_exists && error.kind() == ErrorKind::AlreadyExists => {}
                created => created.map(|()| tell(format_args!("created the namespace {namespace}")))?,
            }
            Ok(())
        }
        Action::List => {
            let namespaces = catalog.connect().existing().await?.list_namespaces().await?;
            let mut out = Destination::stdout();
            namespaces.iter().try_for_each(|name| writeln!(out, "{}", escape(&name.to_string())))?;
            out.finish()
        }
        Action::Drop { namespace, if_exists } => {
            match catalog.connect().existing().await?.drop_namespace(&namespace).await {
                Err(error) if if_exists && error.kind() == ErrorKind::NotFound => Ok(()),
                dropped => Ok(dropped.map(|()| tell(format_args!("dropped the namespace {namespace}")))?),
            }
        }
        Action::Properties { namespace, changes } => {
            let has_changes = changes.check()?;
            let lake = catalog.connect().existing().await?;
            let namespace = parse(&lake, &namespace)?;
            if has_changes {
                let request = UpdateNamespaceRequest::new(namespace.clone());
                let request =
                    changes.updates.into_iter().fold(request, |request, (key, value)| request.set(key, value));
                lake.catalog()
                    .update_namespace(changes.unset.into_iter().fold(request, |request, key| request.remove(key)))
                    .await?;
            }
            properties::print(&lake.catalog().namespace_properties(&namespace).await?)
        }
    }
}

fn parse(lake: &Lake, text: &str) -> sastrugi::Result<Namespace> {
    Namespace::parse(text, lake.catalog().identifier_case())
}
