//! A transform of a column, as people type it: `month(placed_at)`, `bucket(16, id)`, `region`.

use crate::lexer::{Lexer, Token};
use crate::{ColumnPath, Error, FieldId, Result, Schema, Transform};

/// A transform and the column that it applies to.
pub(crate) struct Term {
    pub(crate) transform: Transform,
    pub(crate) source: FieldId,
}

impl Term {
    /// Reads one term. The number of `bucket` and `truncate` may stand before or after the column.
    pub(crate) fn parse(lexer: &mut Lexer<'_>, schema: &Schema) -> Result<Self> {
        let (Token::Word(function), Token::Symbol("(")) = (lexer.peek(0).clone(), lexer.peek(1)) else {
            return Self::new(Transform::Identity, &lexer.path()?, schema);
        };
        lexer.advance();
        lexer.advance();
        let (transform, column) = match function.to_ascii_lowercase().as_str() {
            "bucket" => number_and_column(lexer).and_then(|(n, column)| Ok((Transform::bucket(n)?, column)))?,
            "truncate" => number_and_column(lexer).and_then(|(n, column)| Ok((Transform::truncate(n)?, column)))?,
            "identity" => (Transform::Identity, lexer.path()?),
            "year" | "years" => (Transform::Year, lexer.path()?),
            "month" | "months" => (Transform::Month, lexer.path()?),
            "day" | "days" | "date" => (Transform::Day, lexer.path()?),
            "hour" | "hours" => (Transform::Hour, lexer.path()?),
            "void" => (Transform::Void, lexer.path()?),
            _ => {
                let known = "identity, bucket, truncate, year, month, day, hour or void";
                return Err(Error::invalid(format_args!("there is no transform {function:?}: use {known}")));
            }
        };
        lexer.require(")")?;
        Self::new(transform, &column, schema)
    }

    fn new(transform: Transform, column: &ColumnPath, schema: &Schema) -> Result<Self> {
        let source = schema.resolve(column)?.id();
        check_source(&transform, source, schema)?;
        Ok(Self { transform, source })
    }
}

fn number_and_column(lexer: &mut Lexer<'_>) -> Result<(u32, ColumnPath)> {
    let number = |lexer: &mut Lexer<'_>| {
        let parsed = if let Token::Number(digits) = lexer.peek(0) { digits.parse().ok() } else { None };
        parsed.ok_or_else(|| lexer.expected("a positive whole number")).inspect(|_| drop(lexer.advance()))
    };
    if matches!(lexer.peek(0), Token::Number(_) | Token::Symbol(_)) {
        let number = number(lexer)?;
        lexer.require(",")?;
        Ok((number, lexer.path()?))
    } else {
        let column = lexer.path()?;
        lexer.require(",")?;
        Ok((number(lexer)?, column))
    }
}

/// Reads a list of items with commas between them, up to the end of `text`.
pub(crate) fn parse_list<T>(text: &str, mut item: impl FnMut(&mut Lexer<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut lexer = Lexer::new(text)?;
    let mut items = Vec::new();
    while !lexer.at_end() {
        if !items.is_empty() {
            lexer.require(",")?;
        }
        items.push(item(&mut lexer)?);
    }
    Ok(items)
}

/// Checks that the column exists, has one value in each row, and is of a type that `transform` takes.
pub(crate) fn check_source(transform: &Transform, source: FieldId, schema: &Schema) -> Result<()> {
    if matches!(transform, Transform::Void) {
        return Ok(());
    }
    let (Some(field), Some(path)) = (schema.field(source), schema.path(source)) else {
        return Err(Error::invalid(format_args!("the schema has no column with id {source} for {transform}")));
    };
    if schema.positions(source).is_none() {
        return Err(Error::invalid("a field inside a list or a map cannot be transformed").with_field(path));
    }
    if !matches!(transform, Transform::Unknown(_)) && !transform.accepts(field.ty()) {
        return Err(Error::invalid(format_args!("{transform} does not apply to {}", field.ty())).with_field(path));
    }
    Ok(())
}

/// The text that [`Term::parse`] reads.
pub(crate) fn describe(transform: &Transform, sources: &[FieldId], schema: &Schema) -> String {
    let name =
        |id: &FieldId| schema.path(*id).map_or_else(|| format!("<dropped column {id}>"), |path| path.to_string());
    let columns = sources.iter().map(name).collect::<Vec<_>>().join(", ");
    match transform {
        Transform::Identity => columns,
        Transform::Bucket(count) => format!("bucket({count}, {columns})"),
        Transform::Truncate(width) => format!("truncate({width}, {columns})"),
        other => format!("{other}({columns})"),
    }
}

/// The columns of a partition field or a sort field: `source-id` for one, and `source-ids` for several.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "SourcesJson", into = "SourcesJson")]
pub(crate) struct Sources(Vec<FieldId>);

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SourcesJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<FieldId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_ids: Option<Vec<FieldId>>,
}

impl Sources {
    pub(crate) fn one(id: FieldId) -> Self {
        Self(vec![id])
    }

    pub(crate) fn all(&self) -> &[FieldId] {
        &self.0
    }

    pub(crate) fn single(&self) -> Option<FieldId> {
        match self.0[..] {
            [id] => Some(id),
            _ => None,
        }
    }

    /// The same columns, found by name in a schema that numbers them differently.
    pub(crate) fn renumbered(&self, old: &Schema, new: &Schema) -> Result<Self> {
        let find = |id: &FieldId| {
            let path =
                old.path(*id).ok_or_else(|| Error::invalid(format_args!("the schema has no column with id {id}")))?;
            Ok(new.resolve(&path)?.id())
        };
        self.0.iter().map(find).collect::<Result<_>>().map(Self)
    }
}

impl TryFrom<SourcesJson> for Sources {
    type Error = &'static str;

    fn try_from(json: SourcesJson) -> Result<Self, Self::Error> {
        let several = json.source_ids.filter(|ids| !ids.is_empty());
        several.or(json.source_id.map(|id| vec![id])).map(Self).ok_or("missing field `source-id`")
    }
}

impl From<Sources> for SourcesJson {
    fn from(sources: Sources) -> Self {
        let source_id = sources.single();
        Self { source_id, source_ids: source_id.is_none().then_some(sources.0) }
    }
}
