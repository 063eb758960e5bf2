//! Statements as a person types them, with editing and history.

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs, io, slice};

use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;
use rustyline::{DefaultEditor, Result as Typed};
use sastrugi_datafusion::{is_complete, split_statements};

use super::engine::Engine;
use super::printer::Printer;
use super::script::Script;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::output::OutputArguments;
use crate::terminal::tell;

const HELP: &str = "End a statement with ; to run it. Try SHOW SCHEMAS; Ctrl-C cancels, and Ctrl-D or quit leaves.";
const HISTORY_ENTRIES: usize = 1000;

pub(super) async fn run(engine: &mut Engine, output: &OutputArguments) -> Outcome {
    let mut prompt = Prompt::open().map_err(unusable)?;
    tell(HELP);
    while let Some(text) = tokio::task::block_in_place(|| prompt.read()).map_err(unusable)? {
        match run_typed(text, engine, output).await {
            Err(Failure::ClosedPipe) => break,
            Err(failure) => drop(failure.report()),
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn run_typed(text: String, engine: &mut Engine, output: &OutputArguments) -> Outcome {
    let (interrupt, _watch) = Interrupt::watch_for_a_while()?;
    for statement in &Script::typed(text).statements()? {
        let started = Instant::now();
        Printer::new(output)?.run(slice::from_ref(statement), engine, &interrupt).await?;
        tell(format_args!("{:.3} s", started.elapsed().as_secs_f64()));
    }
    Ok(())
}

fn unusable(error: ReadlineError) -> Failure {
    Failure::Failed(format!("cannot read from the terminal: {error}"))
}

struct Prompt {
    editor: DefaultEditor,
    history: Option<PathBuf>,
}

impl Prompt {
    fn open() -> Typed<Self> {
        // The prompt goes to the terminal even if the results go elsewhere.
        let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.behavior(Behavior::PreferTerm);
        let mut prompt = Self { editor: DefaultEditor::with_config(config.build())?, history: history_path() };
        prompt.with_history(|editor, path| match editor.load_history(path) {
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        });
        Ok(prompt)
    }

    /// Lines up to the end of a statement, or `None` when it is time to leave.
    fn read(&mut self) -> Typed<Option<String>> {
        let mut text = String::new();
        loop {
            match self.editor.readline(if text.is_empty() { "sql> " } else { "...> " }) {
                Ok(line) => text.extend([line.as_str(), "\n"]),
                Err(ReadlineError::Interrupted) => text.clear(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error),
            }
            match text.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
                "quit" | "exit" | "\\q" | ".quit" | ".exit" => return Ok(None),
                "help" | "?" | "\\?" | ".help" => tell(HELP),
                _ if split_statements(&text).is_ok_and(|statements| statements.is_empty()) => {}
                _ if is_complete(&text) => {
                    self.remember(text.trim_end())?;
                    return Ok(Some(text));
                }
                _ => continue,
            }
            text.clear();
        }
    }

    /// The options of an `ATTACH` may hold secrets, even if it is misplaced and does not run.
    fn remember(&mut self, text: &str) -> Typed<()> {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        if !words.any(|word| word.eq_ignore_ascii_case("attach")) && self.editor.add_history_entry(text)? {
            self.with_history(|editor, path| {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                editor.append_history(path)
            });
        }
        Ok(())
    }

    /// A history file that fails is given up, as the shell works without it.
    fn with_history(&mut self, action: impl FnOnce(&mut DefaultEditor, &PathBuf) -> Typed<()>) {
        let Some(path) = &self.history else { return };
        if let Err(error) = action(&mut self.editor, path) {
            tell(format_args!("warning: cannot keep the history in {}: {error}", path.display()));
            self.history = None;
        }
    }
}

fn history_path() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(env::home_dir()?.join(".local").join("state")))?;
    Some(folder.join("sastrugi").join("history"))
}
