//! `USE`, `ATTACH` and `DETACH`.

use std::sync::Arc;

use datafusion::catalog::{CatalogProviderList, MemoryCatalogProviderList};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::Token;
use sastrugi_spec::{Error, ErrorKind, IdentifierCase};

use super::cursor::Cursor;
use super::names::{Scope, catalog_named};
use super::{NAMESPACE_WORDS, Run};
use crate::IcebergCatalog;
use crate::error::{Result, invalid};
use crate::settings::Settings;

pub(super) fn change_settings(context: &SessionContext, change: impl FnOnce(&mut Settings)) {
    let shared = context.state_ref();
    let mut state = shared.write();
    let mut settings = Settings::of(state.config_options());
    change(&mut settings);
    state.config_mut().options_mut().extensions.insert(settings);
}

pub(super) fn register(context: &SessionContext, name: String, catalog: IcebergCatalog) {
    if Scope::of(&context.state_ref().read()).is_ok_and(|scope| scope.catalog.is_none()) {
        change_settings(context, |settings| settings.catalog = Some(name.clone()));
    }
    context.register_catalog(name, Arc::new(catalog));
}

struct Attachment {
    if_missing: bool,
    uri: String,
    name: Ident,
    options: Vec<(String, String)>,
}

impl Attachment {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.accept_any(&["DATABASE", "CATALOG"]);
        let if_missing = cursor.accept("IF NOT EXISTS");
        let uri = cursor.string()?;
        cursor.require("AS")?;
        let name = cursor.identifier()?;
        cursor.accept_any(&["WITH", "OPTIONS"]);
        let option = |cursor: &mut Cursor<'_>| {
            // An unquoted word cannot hold the hyphens that properties have.
            let is_bare = matches!(cursor.peek(0), Token::Word(word) if word.quote_style.is_none());
            let key = cursor.text()?;
            cursor.accept_symbol(Token::Eq);
            Ok((if is_bare { key.to_lowercase().replace('_', "-") } else { key }, cursor.text()?))
        };
        let options = if *cursor.peek(0) == Token::LParen { cursor.bracketed(option)? } else { Vec::new() };
        cursor.finish().map(|()| Self { if_missing, uri, name, options })
    }
}

impl Run<'_> {
    pub(super) async fn use_name(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        let has_kind = matches!(cursor.peek(1), Token::Word(_));
        let is_catalog = has_kind && cursor.accept("CATALOG");
        let is_namespace = has_kind && cursor.accept_any(&NAMESPACE_WORDS);
        let name = cursor.name()?;
        cursor.finish()?;
        let place = self.scope.place(&self.state, &name, usize::from(is_namespace))?;
        let namespace = match place.parts.as_slice() {
            [] => None,
            [first, ..] if is_catalog => {
                return Err(Error::not_found(format_args!("there is no catalog {first}")).into());
            }
            _ => Some(place.existing_namespace().await?.to_string()),
        };
        change_settings(self.context, |settings| {
            (settings.catalog, settings.namespace) = (Some(place.catalog), namespace)
        });
        Ok(())
    }

    pub(super) async fn attach(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.ensure_free("ATTACH")?;
        // The parser's own message would quote a token, which may be a secret.
        let Ok(Attachment { if_missing, mut uri, name, mut options }) = Attachment::parse(cursor) else {
            return invalid("malformed SQL: expected ATTACH 'uri' AS name (option 'value', …)");
        };
        match catalog_named(&self.state, &name) {
            Some(_) if if_missing => return Ok(()),
            Some(name) => {
                return Err(Error::new(ErrorKind::AlreadyExists, format!("{name} is attached already")).into());
            }
            None => {}
        }
        // DuckDB puts the warehouse first, and the URI in an option.
        if let Some((key, value)) = options.iter_mut().find(|(key, _)| key == "endpoint") {
            "warehouse".clone_into(key);
            std::mem::swap(value, &mut uri);
        }
        let (mut connect, mut case) = (sastrugi::connect(uri), None);
        for (key, value) in options {
            match (key.as_str(), value.to_lowercase().as_str()) {
                ("type", "iceberg") | ("warehouse", "") => {}
                ("type", _) => return invalid("only TYPE iceberg can be attached"),
                ("identifier-case", "upper") => case = Some(IdentifierCase::Upper),
                ("identifier-case", "lower") => case = Some(IdentifierCase::Lower),
                ("identifier-case", "exact") => case = Some(IdentifierCase::Exact),
                ("identifier-case", _) => return invalid("identifier_case takes upper, lower or exact"),
                ("access-delegation" | "access-delegation-mode", mechanisms) => {
                    let mechanisms = mechanisms.replace('_', "-");
                    if !mechanisms
                        .split(',')
                        .all(|it| ["vended-credentials", "remote-signing", "none"].contains(&it.trim()))
                    {
                        return invalid("access_delegation takes vended-credentials, remote-signing or none");
                    }
                    connect = connect.property("header.X-Iceberg-Access-Delegation", mechanisms);
                }
                _ => connect = connect.property(key, value),
            }
        }
        let catalog = case.into_iter().fold(IcebergCatalog::new(connect.await?), IcebergCatalog::identifier_case);
        register(self.context, name.value, catalog);
        Ok(())
    }

    pub(super) fn detach(&self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.ensure_free("DETACH")?;
        cursor.accept_any(&["DATABASE", "CATALOG"]);
        let (if_there, name) = (cursor.accept("IF EXISTS"), cursor.identifier()?);
        cursor.finish()?;
        let name = match catalog_named(&self.state, &name) {
            Some(name) => name,
            None if if_there => return Ok(()),
            None => return Err(Error::not_found(format_args!("there is no catalog {name}")).into()),
        };
        // DataFusion's list can only grow.
        let (old, new) = (self.state.catalog_list(), MemoryCatalogProviderList::new());
        for kept in old.catalog_names().into_iter().filter(|other| *other != name) {
            old.catalog(&kept).and_then(|catalog| new.register_catalog(kept, catalog));
        }
        self.context.register_catalog_list(Arc::new(new));
        if self.scope.catalog == Some(name) {
            change_settings(self.context, |settings| (settings.catalog, settings.namespace) = (None, None));
        }
        Ok(())
    }
}
