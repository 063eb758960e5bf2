//! How a command ends when it does not succeed.

use std::io;
use std::process::ExitCode;

use crate::terminal;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    Usage(String),
    Failed(String),
    /// The reader of the output has seen enough, as `head` does.
    ClosedPipe,
    Interrupted,
    /// Ctrl-C stopped work that may have had an effect, which the message describes.
    CutShort(String),
}

impl Failure {
    pub(crate) fn io(action: impl std::fmt::Display, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Failed(format!("cannot {action}: {error}")),
        }
    }

    pub(crate) fn report(self) -> ExitCode {
        let (message, code) = match &self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Failed(message) => (message.as_str(), 1),
            Self::Usage(message) => (message.as_str(), 2),
            Self::Interrupted => ("interrupted; nothing was written", 130),
            Self::CutShort(message) => (message.as_str(), 130),
        };
        terminal::tell(format_args!("error: {message}"));
        ExitCode::from(code)
    }
}

impl From<sastrugi::Error> for Failure {
    fn from(error: sastrugi::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::io("write the output", error)
    }
}
