//! The nearest name to one that was mistyped.

/// The candidate that `name` most likely means, if any is near enough.
pub fn nearest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Comparing takes the product of two lengths.
    const COMPARED_CHARS: usize = 256;
    let start = |name: &str| name.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let wanted = start(name);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&wanted, &start(candidate)), candidate))
        .filter(|(similarity, _)| *similarity >= 0.65)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown name: the nearest candidate, or else the first few.
pub fn name_hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    if let Some(nearest) = nearest_name(name, candidates.iter().copied()) {
        return format!("; did you mean {nearest:?}?");
    }
    let shown: Vec<String> = candidates.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
    match candidates.len() {
        0 => String::new(),
        1..=SHOWN => format!("; the choices are {}", shown.join(", ")),
        count => format!("; the choices are {} and {} more", shown.join(", "), count - SHOWN),
    }
}
