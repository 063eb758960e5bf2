//! `sastrugi snowflake`.

mod check;
mod load;
mod sql;
mod upgrade;

use std::fmt::Display;
use std::time::Duration;

use clap::{Args, Subcommand};
use sastrugi::snowflake::Config;
use sastrugi::snowflake::sql::Client;

use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
use crate::terminal::print_lines;

/// Run SQL, load and upgrade tables in Snowflake, or check that it can read a table
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The account comes from --catalog snowflake://ACCOUNT/DATABASE, --set snowflake.KEY=VALUE, SNOWFLAKE_ACCOUNT and its
kin, or connections.toml. --warehouse is the virtual warehouse. To read and write Iceberg tables, use the other
commands with that --catalog: they need no warehouse.

Examples:
  sastrugi snowflake sql 'SELECT CURRENT_ROLE()'
  sastrugi snowflake upgrade analytics.shop.orders --dry-run
  sastrugi snowflake check ./warehouse/shop/orders")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Sql(sql::Sql),
    List(sql::List),
    Load(load::Arguments),
    Check(check::Arguments),
    Upgrade(upgrade::UpgradeArguments),
    Restore(upgrade::RestoreArguments),
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    match arguments.action {
        Action::Sql(arguments) => arguments.run(catalog).await,
        Action::List(arguments) => arguments.run(catalog).await,
        Action::Load(arguments) => arguments.run(catalog).await,
        Action::Check(arguments) => arguments.run(catalog).await,
        Action::Upgrade(arguments) => arguments.run(catalog).await,
        Action::Restore(arguments) => arguments.run(catalog).await,
    }
}

/// Runs `work`, and closes the session however that ends.
async fn with_client<T>(config: &Config, work: impl AsyncFnOnce(&Client) -> Outcome<T>) -> Outcome<T> {
    let client = Client::connect(config).await?;
    let outcome = work(&client).await;
    client.close().await;
    outcome
}

/// Like [`with_client`], where Ctrl-C stops `work` and cancels its statement. `aftermath` says what may be left.
async fn until_interrupted(config: &Config, aftermath: &str, work: impl AsyncFnOnce(&Client) -> Outcome) -> Outcome {
    let stoppable = async |client: &Client| Interrupt::watch()?.unless_signalled(work(client)).await;
    match with_client(config, stoppable).await {
        Err(Failure::Interrupted) => {
            // The request to cancel is sent in the background.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let message = format!("interrupted; a statement that had not finished was asked to stop{aftermath}");
            Err(Failure::CutShort(message))
        }
        outcome => outcome,
    }
}

fn print_report(report: impl Display) -> Outcome {
    Ok(print_lines(report)?)
}
