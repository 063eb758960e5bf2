//! Standard output, or a file that appears only when it is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::failure::{Failure, Outcome};
use crate::terminal::is_unsafe;

const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct Destination {
    writer: BufWriter<Box<dyn Write + Send>>,
    is_terminal: bool,
    draft: Option<Draft>,
}

/// A temporary file beside its target, which is removed if it is dropped.
struct Draft {
    file: File,
    path: TempPath,
    target: PathBuf,
}

impl Destination {
    fn new(writer: impl Write + Send + 'static, is_terminal: bool, draft: Option<Draft>) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(writer)), is_terminal, draft }
    }

    pub(crate) fn stdout() -> Self {
        Self::new(io::stdout(), io::stdout().is_terminal(), None)
    }

    pub(crate) fn file(path: &Path) -> Outcome<Self> {
        Self::try_file(path).map_err(|error| Failure::io(format_args!("write {}", path.display()), error))
    }

    fn try_file(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        // A device or a pipe is written to, not replaced.
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            let file = File::options().write(true).open(path)?;
            let is_terminal = file.is_terminal();
            return Ok(Self::new(file, is_terminal, None));
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        // Made as any other file, since temporary files are otherwise private to their owner.
        let create = |path: &Path| File::create_new(path);
        let draft =
            tempfile::Builder::new().prefix(".sastrugi-").make_in(target.parent().unwrap_or(&target), create)?;
        let (file, path) = draft.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self::new(file.try_clone()?, false, Some(Draft { file, path, target })))
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// JSON allows some characters that a terminal acts on, so there they are escaped as well.
    pub(crate) fn write_json_line(&mut self, json: &str) -> io::Result<()> {
        if self.is_terminal {
            for c in json.chars() {
                if is_unsafe(c) { write!(self, "\\u{:04x}", u32::from(c)) } else { write!(self, "{c}") }?;
            }
        } else {
            self.write_all(json.as_bytes())?;
        }
        self.write_all(b"\n")
    }

    pub(crate) fn finish(mut self) -> Outcome {
        self.flush()?;
        let Some(Draft { file, path, target }) = self.draft else { return Ok(()) };
        let kept = file.sync_all().and_then(|()| Ok(path.persist(&target)?));
        kept.map_err(|error| Failure::io(format_args!("write {}", target.display()), error))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
