//! Versions of the table format, and the formats of the files in a table.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A version of the Iceberg table format. New tables default to [`V2`](Self::V2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
#[non_exhaustive]
pub enum FormatVersion {
    /// Data files only.
    V1 = 1,
    /// Adds sequence numbers, and position and equality deletes.
    #[default]
    V2 = 2,
    /// Adds row lineage, deletion vectors, default values and new types.
    V3 = 3,
}

impl TryFrom<i64> for FormatVersion {
    type Error = Error;

    fn try_from(number: i64) -> Result<Self> {
        match number {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            3 => Ok(Self::V3),
            _ => Err(Error::unsupported(format_args!("Iceberg format version {number}"))),
        }
    }
}

impl From<FormatVersion> for i64 {
    fn from(version: FormatVersion) -> Self {
        version as i64
    }
}

impl FromStr for FormatVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse::<i64>() {
            Ok(number) => number.try_into(),
            Err(_) => Err(Error::invalid(format_args!("{text:?} is not a format version: use 1, 2 or 3"))),
        }
    }
}

impl fmt::Display for FormatVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        i64::from(*self).fmt(f)
    }
}

/// The format of a data file or a delete file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileFormat {
    /// Apache Parquet.
    Parquet,
    /// Apache Avro.
    Avro,
    /// Apache ORC.
    Orc,
    /// Puffin, which holds deletion vectors.
    Puffin,
}

impl FileFormat {
    /// The name in lower case, which is also the usual file extension.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Avro => "avro",
            Self::Orc => "orc",
            Self::Puffin => "puffin",
        }
    }
}

impl FromStr for FileFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Parquet, Self::Avro, Self::Orc, Self::Puffin]
            .into_iter()
            .find(|format| format.as_str().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unsupported(format_args!("file format {name:?}")))
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
