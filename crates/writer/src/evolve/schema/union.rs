//! Merging another schema into the table's, by name.

use std::collections::HashMap;
use std::mem::discriminant;

use sastrugi_spec::{ColumnPath, Error, Field, Result, Type};

use super::checks;
use super::editor::{Editor, with_children};

impl Editor<'_> {
    /// `ours`, changed as far as `theirs` needs. `path` is the name of what holds them.
    pub(super) fn united(&mut self, ours: &[Field], theirs: &[Field], path: &mut Vec<String>) -> Result<Vec<Field>> {
        let places: HashMap<&str, usize> = ours.iter().map(Field::name).zip(0..).collect();
        let mut fields = ours.to_vec();
        for other in theirs {
            path.push(other.name().to_owned());
            let outcome = match places.get(other.name()).and_then(|place| fields.get_mut(*place)) {
                Some(field) => self.united_field(field, other, path).map(|united| *field = united),
                None => self.numbered(&other.clone().with_required(false)).map(|added| fields.push(added)),
            };
            outcome.map_err(|error| error.with_field(ColumnPath::new(path.iter())))?;
            path.pop();
        }
        Ok(fields)
    }

    fn united_field(&mut self, ours: &Field, theirs: &Field, path: &mut Vec<String>) -> Result<Field> {
        let field = ours.clone().with_required(ours.is_required() && theirs.is_required());
        let field = theirs.doc().into_iter().fold(field, Field::with_doc);
        let (own, other) = (ours.ty(), theirs.ty());
        if own.is_nested() && discriminant(own) == discriminant(other) {
            let children = self.united(own.children(), other.children(), path)?;
            if matches!(own, Type::Map(map) if children.first() != Some(map.key())) {
                return Err(checks::map_key_changed());
            }
            Ok(field.with_type(with_children(own, children)))
        } else if own == other || other.promotes_to(own) {
            Ok(field)
        } else if own.promotes_to(other) {
            self.widened(field, other)
        } else {
            Err(Error::invalid(format_args!("it is {own} in the table and {other} in the other schema")))
        }
    }
}
