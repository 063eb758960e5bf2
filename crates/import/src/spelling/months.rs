//! The names of the months.

/// In English, German, French, Spanish, Portuguese, Italian, Dutch, Danish, Norwegian and Swedish. No name stands for
/// one month in one of these languages and for another in the next.
const NAMES: [&[&str]; 12] = [
    &["january", "januari", "jänner", "janvier", "enero", "janeiro", "gennaio"],
    &["february", "februari", "février", "febrero", "fevereiro", "febbraio"],
    &["march", "märz", "mrz", "mars", "marzo", "março", "maart", "mrt", "marts"],
    &["april", "avril", "abril", "aprile"],
    &["mayo", "maio", "maggio", "mei", "maj"],
    &["june", "junio", "juin", "junho", "giugno"],
    &["july", "julio", "juillet", "julho", "luglio"],
    &["augustus", "augusti", "août", "agosto"],
    &["september", "septembre", "septiembre", "setembro", "settembre"],
    &["october", "oktober", "octobre", "octubre", "outubro", "ottobre"],
    &["november", "novembre", "noviembre", "novembro"],
    &["december", "dezember", "décembre", "diciembre", "dezembro", "dicembre", "desember"],
];

/// The month, from 1, whose name is or starts with these three letters or more.
pub(super) fn month_by_name(word: &str) -> Option<u32> {
    if !word.starts_with(char::is_alphabetic) || word.chars().count() < 3 {
        return None;
    }
    let word = word.to_lowercase();
    let mut months = (1..).zip(NAMES).filter(|(_, names)| names.iter().any(|name| name.starts_with(&word)));
    months.next().filter(|_| months.next().is_none()).map(|(month, _)| month)
}
