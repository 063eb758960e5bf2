//! Matching a file's Avro schema to the spec's records, once for all the files that share it.

use std::sync::{Arc, Mutex, PoisonError};

use sastrugi_avro::{Decoder, Error, Header, Kind, Presence, Result, Schema, Step};

use crate::manifest::avro::limits;
use crate::manifest::fields::{FieldDef, Shape};

/// A field that the file has and the spec knows, with where its value goes.
#[derive(Debug)]
pub(super) struct Matched<S> {
    def: FieldDef,
    presence: Presence,
    slot: S,
}

/// The steps through one record.
#[derive(Debug)]
pub(super) struct Record<S>(Vec<Step<Matched<S>>>);

/// One of the spec's fields, and how to make its slot from the type that it has in the file.
pub(super) type Known<S> = (FieldDef, fn(&Schema) -> Result<S>);

impl<S> Record<S> {
    /// Matches each field by its id or, if it has none, by its name.
    pub(super) fn new(schema: &Schema, known: &[Known<S>]) -> Result<Self> {
        let mut seen = Vec::new();
        let steps = schema.steps(|_, field| {
            let is_it = |def: &FieldDef| field.id().map_or(def.name == field.name(), |id| def.id == id);
            let Some((def, slot)) = known.iter().find(|(def, _)| is_it(def)) else { return Ok(None) };
            if seen.contains(&def.id) {
                return Err(Error::corrupt(format_args!("{def} is in the schema twice")));
            }
            seen.push(def.id);
            let (presence, value) = field.schema().optional()?;
            if *value.kind() == Kind::Null {
                return Ok(None);
            }
            if let Shape::Primitive(name) = def.shape {
                expect(value, name)?;
            }
            Ok(Some(Matched { def: *def, presence, slot: slot(value)? }))
        });
        steps.map(Self)
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &S> {
        self.0.iter().filter_map(|step| match step {
            Step::Read(matched) => Some(&matched.slot),
            Step::Skip(_) => None,
        })
    }

    /// Goes through one record, and calls `read` at the start of each known field that is not null.
    #[inline]
    pub(super) fn decode<'a>(
        &self,
        decoder: &mut Decoder<'a>,
        mut read: impl FnMut(&S, &mut Decoder<'a>) -> Result<()>,
    ) -> Result<()> {
        for step in &self.0 {
            match step {
                Step::Skip(skip) => decoder.skip(skip)?,
                Step::Read(Matched { def, presence, slot }) => {
                    if decoder.is_present(*presence).map_err(|error| error.within(def))? {
                        read(slot, decoder).map_err(|error| error.within(def))?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Checks that values of `schema` are encoded as those of the primitive `name` are. PyIceberg has written `long`
/// where the spec says `int`.
pub(super) fn expect(schema: &Schema, name: &str) -> Result<()> {
    match (name, schema.kind()) {
        ("int" | "long", Kind::Int | Kind::Long) | ("string" | "bytes", Kind::String | Kind::Bytes) => Ok(()),
        (_, kind) if kind.name() == name => Ok(()),
        (_, kind) => Err(Error::corrupt(format_args!("expected {name}, found {}", kind.name()))),
    }
}

/// The items of an array: how they mark a null, and their type.
pub(super) fn items(schema: &Schema) -> Result<(Presence, &Schema)> {
    match schema.kind() {
        Kind::Array(array) => array.items().optional(),
        other => Err(Error::corrupt(format_args!("expected array, found {}", other.name()))),
    }
}

#[inline]
pub(super) fn require<T>(value: Option<T>, def: FieldDef) -> Result<T> {
    value.ok_or_else(|| Error::corrupt(format_args!("{def} is missing")))
}

/// Reads a count or a size. Writers have used negative ones for "unknown".
#[inline]
pub(super) fn count(decoder: &mut Decoder<'_>) -> Result<Option<u64>> {
    Ok(u64::try_from(decoder.long()?).ok())
}

/// What was compiled from the last few schemas, by their text. A table's manifests have very few among them.
pub(super) struct SchemaCache<T>(Mutex<Vec<(Box<str>, Arc<T>)>>);

impl<T> SchemaCache<T> {
    const CAPACITY: usize = 16;
    const MAX_SCHEMA_BYTES: usize = 64 << 10;

    pub(super) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(super) fn get(&self, header: &Header, compile: fn(&Schema) -> Result<T>) -> Result<Arc<T>> {
        let json = header.schema_json()?;
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, compiled)) = lock().iter().find(|(text, _)| **text == *json) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new(compile(&Schema::parse(json, limits())?)?);
        if json.len() <= Self::MAX_SCHEMA_BYTES {
            let mut recent = lock();
            recent.truncate(Self::CAPACITY - 1);
            recent.insert(0, (json.into(), Arc::clone(&compiled)));
        }
        Ok(compiled)
    }
}
