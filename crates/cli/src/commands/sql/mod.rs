//! `sastrugi sql`.

pub(crate) mod catalogs;
mod engine;
mod printer;
mod script;
mod shell;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;

use self::engine::Engine;
use self::printer::Printer;
use self::script::Script;
use super::cluster::ClientOptions;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::output::OutputArguments;
use crate::target::CatalogArguments;

/// Run SQL on the tables, from a string, a file, standard input or a shell
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi sql "SELECT status, sum(total) FROM shop.orders GROUP BY status"
  sastrugi sql "DELETE FROM shop.orders WHERE status = 'void'; SELECT * FROM shop.orders" --output orders.parquet
  sastrugi sql --file nightly.sql --coordinator http://127.0.0.1:7411
  sastrugi sql

Each statement commits on its own, and the first that fails ends a script. Queries print their rows; csv, arrow and
parquet hold only the last query's. What a write or a CALL reports goes to standard error, unless it ends the script."#)]
pub(crate) struct Arguments {
    /// Statements, with ; between them [default: standard input, or a shell on a terminal]
    #[arg(allow_hyphen_values = true)]
    statements: Option<String>,
    /// Run the statements of this file; - is standard input
    #[arg(long, short, value_name = "FILE", conflicts_with = "statements")]
    file: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    cluster: ClientOptions,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let Arguments { statements, file, output, cluster } = arguments;
    let format = output.format()?;
    let script = match (statements, file) {
        (None, None) if io::stdin().is_terminal() => {
            if output.is_file() || !format.is_text() {
                return Err(Failure::Usage("the shell prints table, csv or jsonl, and takes no --output".to_owned()));
            }
            let mut engine = Engine::start(catalog, &cluster).await?;
            let outcome = shell::run(&mut engine, &output).await;
            engine.close().await;
            return outcome;
        }
        (Some(text), _) if text != "-" => given(text)?,
        (_, Some(path)) if path.as_os_str() != "-" => Script::from_file(&path)?,
        _ => Script::from_stdin()?,
    };
    let statements = script.statements()?;
    let mut engine = Engine::start(catalog, &cluster).await?;
    // With nothing to clean up or to finish, Ctrl-C is left to end the process, even while that waits on a pipe.
    let is_careful = output.is_file() || statements.iter().any(|statement| !statement.is_query());
    let interrupt = if is_careful { Interrupt::watch()? } else { Interrupt::never() };
    let outcome = Printer::new(&output)?.run(&statements, &mut engine, &interrupt).await;
    engine.close().await;
    outcome
}

fn given(text: String) -> Outcome<Script> {
    if text.to_ascii_lowercase().ends_with(".sql") && Path::new(&text).is_file() {
        return Err(Failure::Usage(format!("to run the statements in {text}, write --file before it")));
    }
    let script = Script::typed(text);
    // A mistyped option would pass for a comment.
    if script.statements()?.is_empty() {
        return Err(Failure::Usage("the argument is neither an option nor a statement; see --help".to_owned()));
    }
    Ok(script)
}
