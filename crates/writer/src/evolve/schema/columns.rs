//! A table's columns while steps change them, kept so that a step costs as much as the columns that it names.

use std::collections::{BTreeSet, HashMap};

use sastrugi_spec::{ColumnPath, Field, IdentifierCase};

use super::Step;

#[derive(Default)]
pub(super) struct Columns {
    /// `None` where one was dropped.
    places: Vec<Option<Field>>,
    /// The places of the columns that have had a name, by what that name is when it is read as a path.
    by_name: HashMap<Vec<String>, Vec<usize>>,
}

impl Columns {
    pub(super) fn of(fields: &[Field]) -> Self {
        let mut columns = Self::default();
        columns.put_back(&BTreeSet::new(), fields);
        columns
    }

    pub(super) fn into_fields(self) -> Vec<Field> {
        self.places.into_iter().flatten().collect()
    }

    /// The places of all columns that a name in the step could stand for, or clash with.
    pub(super) fn named_by(&self, step: &Step, case: IdentifierCase) -> BTreeSet<usize> {
        let Some(path) = step.only_path() else { return BTreeSet::new() };
        let mut names = Vec::from_iter(path.folded_part(0, case));
        names.extend(path.parts().first().map(Into::into));
        if let Step::Rename(_, name) = step {
            names.extend([name.into(), case.column_name(name)]);
        }
        let paths = names.iter().map(|name| ColumnPath::from(&**name)).chain([path.clone()]).chain(path.parent());
        paths.filter_map(|path| self.by_name.get(path.parts())).flatten().copied().collect()
    }

    pub(super) fn at(&self, places: &BTreeSet<usize>) -> Vec<Field> {
        places.iter().filter_map(|place| self.places[*place].clone()).collect()
    }

    /// Takes what has become of the columns at `places`. New ones go at the end.
    pub(super) fn put_back(&mut self, places: &BTreeSet<usize>, fields: &[Field]) {
        let taken = places.iter().filter_map(|place| Some((self.places[*place].take()?.id(), *place)));
        let old: HashMap<_, _> = taken.collect();
        for field in fields {
            let place = old.get(&field.id()).copied().unwrap_or_else(|| {
                self.places.push(None);
                self.places.len() - 1
            });
            self.places[place] = Some(field.clone());
            let named = self.by_name.entry(ColumnPath::from(field.name()).parts().to_vec()).or_default();
            if !named.contains(&place) {
                named.push(place);
            }
        }
    }
}

impl Step {
    /// The one field that it is about. `None` if it concerns several, or their order.
    pub(super) fn only_path(&self) -> Option<&ColumnPath> {
        match self {
            Self::Add(field) => Some(&field.path),
            Self::Rename(path, _)
            | Self::Drop(path)
            | Self::Widen(path, _)
            | Self::MakeOptional(path)
            | Self::SetDoc(path, _)
            | Self::SetDefault(path, _) => Some(path),
            Self::Move(..) | Self::SetIdentifiers(_) | Self::Union(_) => None,
        }
    }
}
