//! The serialised form of a bound filter: a flat list, since deserialisers allow less nesting than filters do.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BoundExpr, Predicate};
use crate::limits::MAX_FILTER_DEPTH;

/// Projecting a filter onto partitions can add two levels to it.
const MAX_DEPTH: usize = MAX_FILTER_DEPTH + 2;

/// `And` and `Or` say how many parts they have, and those follow them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Term {
    True,
    False,
    And(usize),
    Or(usize),
    Predicate(Predicate),
}

impl Serialize for BoundExpr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut terms, mut pending) = (Vec::new(), vec![self]);
        while let Some(expr) = pending.pop() {
            if let Self::And(parts) | Self::Or(parts) = expr {
                pending.extend(parts.iter().rev());
            }
            terms.push(match expr {
                Self::True => Term::True,
                Self::False => Term::False,
                Self::And(parts) => Term::And(parts.len()),
                Self::Or(parts) => Term::Or(parts.len()),
                Self::Predicate(predicate) => Term::Predicate(predicate.clone()),
            });
        }
        terms.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for BoundExpr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut terms = Vec::deserialize(deserializer)?.into_iter();
        let expr = assemble(&mut terms, 0).map_err(D::Error::custom)?;
        if terms.next().is_none() { Ok(expr) } else { Err(D::Error::custom("terms follow the end of the filter")) }
    }
}

fn assemble(terms: &mut impl Iterator<Item = Term>, depth: usize) -> Result<BoundExpr, String> {
    if depth > MAX_DEPTH {
        return Err(super::build::too_deep().to_string());
    }
    let term = terms.next().ok_or("the filter ends too soon")?;
    let mut parts = |count| (0..count).map(|_| assemble(terms, depth + 1)).collect::<Result<_, _>>();
    Ok(match term {
        Term::True => BoundExpr::True,
        Term::False => BoundExpr::False,
        Term::And(count) => BoundExpr::And(parts(count)?),
        Term::Or(count) => BoundExpr::Or(parts(count)?),
        Term::Predicate(predicate) => predicate.into(),
    })
}
