//! Files and pipes as bytes that can be read more than once.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use sastrugi_spec::{Error, ErrorKind, Result};

use crate::decode::Text;
use crate::options::Options;
use crate::{ImportReport, InputFormat};

type SharedFile = Arc<Mutex<File>>;

/// One input, not yet opened.
pub(crate) struct Source {
    name: String,
    origin: Origin,
    /// What can be read only once is copied to a nameless temporary file.
    copy: OnceLock<Result<SharedFile>>,
}

enum Origin {
    Path(PathBuf),
    Reader(Mutex<Box<dyn Read + Send>>),
}

/// What all the files of one pass share.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(crate) options: Arc<Options>,
    pub(crate) report: ImportReport,
    /// Dead once the caller has dropped the future or the stream.
    pub(crate) caller: Weak<()>,
}

impl Source {
    pub(crate) fn path(path: &Path) -> Self {
        Self { name: path.display().to_string(), origin: Origin::Path(path.to_owned()), copy: OnceLock::new() }
    }

    pub(crate) fn reader(name: String, reader: Box<dyn Read + Send>) -> Self {
        Self { name, origin: Origin::Reader(Mutex::new(reader)), copy: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn open(&self, pass: &Pass) -> Result<InputFile> {
        let file = match &self.origin {
            Origin::Reader(reader) => {
                self.copy.get_or_init(|| copy(&mut *reader.lock().unwrap_or_else(PoisonError::into_inner))).clone()?
            }
            Origin::Path(path) => match path.metadata().map_err(io_error)?.file_type() {
                kind if kind.is_dir() => return Err(Error::invalid("this is a folder; name the files in it")),
                kind if kind.is_file() => Arc::new(Mutex::new(File::open(path).map_err(io_error)?)),
                _ => self.copy.get_or_init(|| copy(&mut File::open(path).map_err(io_error)?)).clone()?,
            },
        };
        let size = file.lock().unwrap_or_else(PoisonError::into_inner).metadata().map_err(io_error)?.len();
        Ok(InputFile { name: self.name.as_str().into(), file, size, position: 0, pass: pass.clone() })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.name, f)
    }
}

fn copy(reader: &mut dyn Read) -> Result<SharedFile> {
    let copied = tempfile::tempfile().and_then(|mut file| io::copy(reader, &mut file).map(|_| file));
    let file = copied.map_err(|error| io_error(error).context("cannot copy it to a temporary file"))?;
    Ok(Arc::new(Mutex::new(file)))
}

pub(crate) fn io_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::not_found("there is no such file"),
        io::ErrorKind::PermissionDenied => Error::new(ErrorKind::Unauthorized, "cannot read it").with_source(error),
        _ if error.raw_os_error().is_some() => Error::new(ErrorKind::Unavailable, "cannot read it").with_source(error),
        _ => Error::invalid("it is damaged or cut short").with_source(error),
    }
}

/// An open input. Each clone reads from a position of its own.
#[derive(Clone)]
pub(crate) struct InputFile {
    name: Arc<str>,
    file: SharedFile,
    size: u64,
    position: u64,
    pass: Pass,
}

impl InputFile {
    pub(crate) fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn options(&self) -> &Options {
        &self.pass.options
    }

    pub(crate) fn note(&self, note: impl Display) {
        self.pass.report.note(&self.name, note);
    }

    pub(crate) fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    /// The same file for a look ahead, which counts for no progress and leaves no notes.
    pub(crate) fn unreported(&self) -> Self {
        let mut file = self.at(0);
        file.pass.report = ImportReport::default();
        file
    }

    /// The format that was asked for, or else that of the first bytes. The name only settles what they leave open.
    pub(crate) fn format(&self) -> Result<InputFormat> {
        if let Some(format) = self.options().format {
            return Ok(format);
        }
        let mut head = Vec::new();
        self.unreported().take(8).read_to_end(&mut head).map_err(io_error)?;
        let name = self.name.to_lowercase();
        let extension = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.').map(|(_, last)| last);
        match (head.as_slice(), extension) {
            ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
                Err(Error::invalid("this is a spreadsheet workbook or an archive; save the sheet as CSV, or unpack it"))
            }
            ([b'O', b'b', b'j', 1, ..], _) | (_, Some("avro" | "orc" | "arrow" | "arrows" | "feather")) => {
                Err(Error::invalid("this is not CSV, JSON Lines or Parquet"))
            }
            ([b'P', b'A', b'R', b'1', 0x15, ..], _) | (_, Some("parquet")) => Ok(InputFormat::Parquet),
            (_, Some("jsonl" | "ndjson" | "json")) => Ok(InputFormat::JsonLines),
            ([b'{', b'"', ..], _) => Ok(InputFormat::JsonLines),
            (_, Some("csv" | "tsv")) => Ok(InputFormat::Csv),
            _ => {
                let mut text = Text::open(self.unreported())?;
                let start = text.fill()?.trim_start();
                let is_json = start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{');
                Ok(if is_json { InputFormat::JsonLines } else { InputFormat::Csv })
            }
        }
    }
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pass.caller.strong_count() == 0 {
            return Err(io::Error::other("the import was dropped"));
        }
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position = self.position.saturating_add(count as u64);
        self.pass.report.add_bytes(count);
        Ok(count)
    }
}
