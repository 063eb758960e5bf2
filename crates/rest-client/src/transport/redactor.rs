//! Quoting a server without the secrets that it was sent.

use reqwest::header::HeaderMap;
use secrecy::ExposeSecret;

use crate::auth::Secrets;
use crate::routes::encode;
use crate::settings::DELEGATION_HEADER;

const QUOTED_CHARS: usize = 1000;
/// A shorter header value, such as a realm's name, is likelier to be a word of the message than a secret.
const SHORTEST_SECRET_HEADER: usize = 8;

/// Removes the secrets of a request from its reply, where servers like to repeat them.
pub(crate) struct Redactor(Secrets);

impl Redactor {
    pub(super) fn new(headers: &HeaderMap, in_body: &Secrets) -> Self {
        let mut secrets = in_body.clone();
        for (name, value) in headers.iter().filter(|(name, value)| value.is_sensitive() && *name != DELEGATION_HEADER) {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == "authorization" {
                secrets.extend(value.rsplit(' ').next().map(Into::into));
            } else if value.len() >= SHORTEST_SECRET_HEADER {
                secrets.push(value.as_ref().into());
            }
        }
        secrets.retain(|secret| !secret.expose_secret().is_empty());
        // The longest first, or one that holds another would be left in pieces.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self(secrets)
    }

    /// The text on one short line, without secrets.
    pub(crate) fn clean(&self, text: &str) -> String {
        let text = self.redact(text.to_owned());
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(QUOTED_CHARS) {
            line.truncate(end);
            line.push('…');
        }
        line
    }

    /// Like [`clean`](Self::clean), for a body of any kind. A page loses its tags.
    pub(super) fn quote(&self, body: &[u8]) -> String {
        let text = self.redact(String::from_utf8_lossy(body).into_owned());
        if !text.trim_start().starts_with('<') {
            return self.clean(&text);
        }
        let is_code = |tag: &str| ["script", "style"].iter().any(|name| tag.starts_with(name));
        let pieces = text.split('<').filter_map(|piece| piece.split_once('>')).filter(|(tag, _)| !is_code(tag));
        self.clean(&pieces.map(|(_, words)| words).collect::<Vec<_>>().join(" "))
    }

    fn redact(&self, text: String) -> String {
        self.0
            .iter()
            .map(ExposeSecret::expose_secret)
            .fold(text, |text, secret| text.replace(secret, "[redacted]").replace(&encode(secret), "[redacted]"))
    }
}
