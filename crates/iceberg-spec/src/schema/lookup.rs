//! Finding one of many fields without going through them all.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::OnceLock;

/// The positions in a list by some key, worked out when the first is asked for. No part of the list's equality.
#[derive(Default)]
pub(super) struct Lookup<K>(OnceLock<HashMap<K, usize>>);

impl<K: Eq + Hash> Lookup<K> {
    /// The first position that `entries`, which must be the same in every call, gives for `key`.
    pub(super) fn position<Q>(&self, key: &Q, entries: impl DoubleEndedIterator<Item = (K, usize)>) -> Option<usize>
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.0.get_or_init(|| entries.rev().collect()).get(key).copied()
    }
}

impl<K> PartialEq for Lookup<K> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<K> Eq for Lookup<K> {}

impl<K> fmt::Debug for Lookup<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
