//! Folders of stages, as SQL names them.

use std::fmt;

use sastrugi_spec::{Error, Result};

use crate::dialect::{ObjectName, string_literal};

/// A folder in a named stage. `Display` gives it as `PUT`, `COPY INTO`, `LIST` and `REMOVE` take it.
///
/// ```
/// use sastrugi_snowflake::dialect::ObjectName;
/// use sastrugi_snowflake::sql::StagePath;
///
/// let stage = StagePath::new(ObjectName::parse("raw.inbox")?);
/// assert_eq!(stage.join("2026")?.to_string(), r#"@"RAW"."INBOX"/2026/"#);
/// assert_eq!(stage.join("new files")?.to_string(), r#"'@"RAW"."INBOX"/new files/'"#);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagePath {
    stage: ObjectName,
    /// Empty, or ending in a slash.
    folder: String,
}

impl StagePath {
    /// The root of a stage.
    pub fn new(stage: ObjectName) -> Self {
        Self { stage, folder: String::new() }
    }

    /// A folder below this one, such as `a` or `a/b`.
    ///
    /// # Errors
    /// If a part is empty, `.` or `..`, or holds a control character.
    pub fn join(&self, folder: &str) -> Result<Self> {
        let folder = folder.strip_suffix('/').unwrap_or(folder);
        folder.split('/').try_for_each(check_segment)?;
        Ok(Self { stage: self.stage.clone(), folder: format!("{}{folder}/", self.folder) })
    }
}

pub(super) fn check_segment(name: &str) -> Result<()> {
    match matches!(name, "" | "." | "..") || name.contains(|c: char| c.is_control() || c == '/') {
        true => Err(Error::invalid(format_args!("{name:?} cannot name a file or folder in a stage"))),
        false => Ok(()),
    }
}

impl fmt::Display for StagePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stage, folder) = (self.stage.to_string(), &self.folder);
        let holds_only =
            |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let reference = format!("@{stage}/{folder}");
        match holds_only(&stage, "_.\"") && !stage.contains("\"\"") && holds_only(folder, "_/") {
            true => f.write_str(&reference),
            false => f.write_str(&string_literal(&reference)),
        }
    }
}
