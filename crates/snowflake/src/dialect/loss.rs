//! What a change of type loses.

use std::fmt;

/// Something that a type cannot keep of the values of the type that it was mapped from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// Times keep six digits of their fraction, not nine.
    Nanoseconds,
    /// Nanosecond timestamps hold only the years 1677 to 2262.
    Years,
    /// An instant stays, and the offset or zone that it came with does not.
    TimeZone,
    /// The value becomes text, without its type or the types inside it.
    AsText,
    /// The coordinate reference system, or the shape of edges, is no longer part of the type.
    Coordinates,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nanoseconds => "nanoseconds are lost",
            Self::Years => "only the years 1677 to 2262 fit",
            Self::TimeZone => "the offset or time zone is lost",
            Self::AsText => "values become text",
            Self::Coordinates => "the coordinate reference system is lost",
        })
    }
}

/// A type that another was mapped to, with what is lost on the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapped<T> {
    ty: T,
    losses: Vec<Loss>,
}

impl<T> Mapped<T> {
    /// Runs a mapping that notes its losses as it goes.
    pub(super) fn collect<E>(map: impl FnOnce(&mut Vec<Loss>) -> Result<T, E>) -> Result<Self, E> {
        let mut losses = Vec::new();
        let ty = map(&mut losses)?;
        losses.sort_by_key(|loss| *loss as u8);
        losses.dedup();
        Ok(Self { ty, losses })
    }

    /// The type.
    pub fn ty(&self) -> &T {
        &self.ty
    }

    /// The type, whatever is lost.
    pub fn into_ty(self) -> T {
        self.ty
    }

    /// What is lost, at any depth of the type. Empty if every value survives.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }
}
