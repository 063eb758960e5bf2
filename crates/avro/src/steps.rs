//! A schema compiled into what to read and what to pass over.

use crate::decoder::out_of_range;
use crate::{Decoder, Error, Field, Kind, Result, Schema};

/// One step through a record. See [`Schema::steps`].
#[derive(Clone, Debug)]
pub enum Step<T> {
    /// Decode a field, in the way that the caller chose for it.
    Read(T),
    /// Pass over one or more fields, with [`Decoder::skip`].
    Skip(Skip),
}

/// The quickest way past values that nobody wants. It finds where they end, and checks no more than that takes.
#[derive(Clone, Debug, Default)]
pub struct Skip(Vec<Op>);

#[derive(Clone, Debug)]
enum Op {
    Fixed(usize),
    Longs(usize),
    Bytes,
    Union(Vec<Skip>),
    /// An array or a map, with the way past one item.
    Items(Skip),
}

impl Schema {
    /// Compiles a record into steps. `choose` gets each field with its position, and returns how to read it, or
    /// `None` to skip it. Neighbouring fields that are skipped become one step.
    ///
    /// # Errors
    /// If this is not a record, or `choose` fails. The error then names the field.
    pub fn steps<T>(&self, mut choose: impl FnMut(usize, &Field) -> Result<Option<T>>) -> Result<Vec<Step<T>>> {
        let not_a_record = || Error::corrupt(format_args!("expected a record, found {}", self.kind.name()));
        let mut steps = Vec::new();
        for (position, field) in self.fields().ok_or_else(not_a_record)?.iter().enumerate() {
            let chosen = choose(position, field).map_err(|error| error.within(format_args!("field {}", field.name)))?;
            match (chosen, steps.last_mut()) {
                (Some(read), _) => steps.push(Step::Read(read)),
                (None, Some(Step::Skip(skip))) => skip.push(&field.schema),
                (None, _) => steps.push(Step::Skip(Skip::new(&field.schema))),
            }
        }
        Ok(steps)
    }
}

impl Skip {
    /// The way past one value of `schema`.
    pub fn new(schema: &Schema) -> Self {
        let mut skip = Self::default();
        skip.push(schema);
        skip
    }

    fn push(&mut self, schema: &Schema) {
        let op = match &schema.kind {
            Kind::Null => return,
            Kind::Record(fields) => return fields.iter().for_each(|field| self.push(&field.schema)),
            Kind::Boolean => Op::Fixed(1),
            Kind::Float => Op::Fixed(4),
            Kind::Double => Op::Fixed(8),
            Kind::Fixed(len) => Op::Fixed(*len),
            Kind::Int | Kind::Long | Kind::Enum(_) => Op::Longs(1),
            Kind::Bytes | Kind::String => Op::Bytes,
            Kind::Union(branches) => Op::Union(branches.iter().map(Self::new).collect()),
            Kind::Array(array) => Op::Items(Self::new(&array.items)),
            Kind::Map(map) => {
                let mut entry = Self(vec![Op::Bytes]);
                entry.push(&map.values);
                Op::Items(entry)
            }
        };
        match (self.0.last_mut(), op) {
            (Some(Op::Fixed(total)), Op::Fixed(more)) | (Some(Op::Longs(total)), Op::Longs(more)) => {
                *total = total.saturating_add(more);
            }
            (_, op) => self.0.push(op),
        }
    }
}

impl Decoder<'_> {
    /// Passes over the values that `skip` was made for.
    pub fn skip(&mut self, skip: &Skip) -> Result<()> {
        for op in &skip.0 {
            match op {
                Op::Fixed(len) => _ = self.fixed(*len)?,
                Op::Longs(count) => self.skip_longs(*count)?,
                Op::Bytes => _ = self.bytes()?,
                Op::Union(branches) => {
                    let index = self.long()?;
                    let branch = usize::try_from(index).ok().and_then(|index| branches.get(index));
                    match branch.ok_or_else(|| out_of_range(index, "a branch of its union"))? {
                        Skip(ops) if ops.is_empty() => {}
                        branch => self.skip(branch)?,
                    }
                }
                Op::Items(item) => self.skip_items(item)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn skip_items(&mut self, item: &Skip) -> Result<()> {
        while let Some((count, size)) = self.sized_item_block()? {
            match (size, item.0.as_slice()) {
                (Some(size), _) => _ = self.fixed(size)?,
                (None, []) => {}
                (None, [Op::Fixed(len)]) => _ = self.fixed(count.saturating_mul(*len))?,
                (None, [Op::Longs(each)]) => self.skip_longs(count.saturating_mul(*each))?,
                (None, [Op::Longs(1), Op::Bytes]) => self.skip_keyed_bytes(count)?,
                (None, _) => (0..count).try_for_each(|_| self.skip(item))?,
            }
        }
        Ok(())
    }
}
