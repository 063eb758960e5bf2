//! Names that every Avro library accepts.

use std::borrow::Cow;

/// Makes any text a valid Avro name, with the escapes that Iceberg's Java library uses.
///
/// Letters outside ASCII are escaped too: Java accepts them, but the Avro specification and other libraries do not.
/// Two names can have the same escaped form, which the caller must watch for.
///
/// ```
/// assert_eq!(sastrugi_avro::escape_name("1st-größe"), "_1st_x2Dgr_xF6_xDFe");
/// ```
pub fn escape_name(name: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let needs_prefix = name.chars().next().is_none_or(|first| first.is_ascii_digit());
    if !needs_prefix && name.chars().all(is_plain) {
        return Cow::Borrowed(name);
    }
    let mut escaped = String::from(if needs_prefix { "_" } else { "" });
    for c in name.chars() {
        if is_plain(c) {
            escaped.push(c);
        } else {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("_x{unit:X}")));
        }
    }
    Cow::Owned(escaped)
}
