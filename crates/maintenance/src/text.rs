//! Figures as reports word them.

use std::fmt::Display;

/// `1 file`, `1,200 files`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}

/// `12 B`, `1.5 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}

pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// What was `done`, or what a dry run would `do`.
pub(crate) fn verb(is_dry_run: bool, present: &str, past: &str) -> String {
    if is_dry_run { format!("would {present}") } else { past.to_owned() }
}
