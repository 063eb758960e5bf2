//! How the unquoted words of a statement fold.

use std::collections::HashSet;

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use sastrugi_spec::IdentifierCase;

use super::{Relation, Source};
use crate::provider::METADATA_COLUMNS;

/// If the catalogs of all tables fold names one way, every word folds so. Otherwise a word stays as typed if that is
/// the name of a column, and folds to lower case if not, as DataFusion has it.
pub(crate) struct Spelling {
    shared: IdentifierCase,
    columns: HashSet<String>,
    /// The names of metadata, which are in lower case in every catalog.
    metadata: HashSet<String>,
}

impl Spelling {
    pub(super) fn new<'a>(
        relations: impl Iterator<Item = &'a Relation> + Clone,
        creating: Option<IdentifierCase>,
    ) -> Self {
        let mut cases = relations.clone().map(|relation| relation.case).chain(creating);
        let shared = cases.next().filter(|first| cases.all(|case| case == *first)).unwrap_or_default();
        let (mut columns, mut metadata) = (HashSet::new(), METADATA_COLUMNS.map(str::to_owned).into());
        for relation in relations {
            let names = if matches!(relation.source, Source::Metadata(_)) { &mut metadata } else { &mut columns };
            let schema = match &relation.source {
                Source::Foreign(schema) => schema.clone(),
                _ => relation.provider().map(|provider| provider.schema()),
            };
            schema.into_iter().for_each(|schema| add_names(schema.fields(), names));
        }
        Self { shared, columns, metadata }
    }

    pub(super) fn fold(&self, tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
        let mut tokens = tokens.to_vec();
        for token in &mut tokens {
            if let Token::Word(word) = &mut token.token
                && word.quote_style.is_none()
            {
                let (folded, lower) = (self.shared.fold(&word.value).into_owned(), word.value.to_lowercase());
                let folds = self.shared != IdentifierCase::Exact && !self.metadata.contains(&lower);
                let is_column = self.columns.contains(&folded) || self.metadata.contains(&folded);
                word.value = if folds || is_column { folded } else { lower };
            }
        }
        tokens
    }
}

fn add_names(fields: &Fields, names: &mut HashSet<String>) {
    for field in fields {
        names.insert(field.name().clone());
        let mut inner = field.data_type();
        while let DataType::List(element) | DataType::Map(element, _) = inner {
            inner = element.data_type();
        }
        if let DataType::Struct(fields) = inner {
            add_names(fields, names);
        }
    }
}

pub(super) fn mentions(tokens: &[TokenWithSpan], name: &str) -> bool {
    tokens.iter().any(|token| matches!(&token.token, Token::Word(word) if word.value == name))
}
