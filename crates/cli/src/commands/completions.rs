//! `sastrugi completions`.

use std::io::{self, Write};

use clap::Args;
use clap_complete::Shell;

use crate::failure::Outcome;

/// Print a script that completes commands and options in a shell
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi completions bash > ~/.local/share/bash-completion/completions/sastrugi
  sastrugi completions fish > ~/.config/fish/completions/sastrugi.fish")]
pub(crate) struct Arguments {
    /// The shell that the script is for
    shell: Shell,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    // The generator panics if its output fails.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut crate::arguments::Arguments::grammar(), "sastrugi", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
