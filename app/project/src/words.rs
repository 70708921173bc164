//! Numbers as people read them.

use std::time::SystemTime;

/// Formats a count with commas, as in "12,345".
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Puts a count before its noun, as in "1 movie" or "2 movies".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Gives a clause a capital and a full stop, unless it has them.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Formats a time in UTC, as in "2026-03-01 17:45".
pub fn utc_minute(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()[..16].replace('T', " ")
}

/// Gives a size such as "12.3 GB".
pub fn in_bytes(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes as f64 >= *scale).unwrap_or((1e6, "MB"));
    format!("{:.1} {unit}", bytes as f64 / scale)
}

pub fn duration(seconds: f64) -> String {
    match (seconds / 60.0).round() as u64 {
        0..=1 => format!("{seconds:.0} s"),
        minutes @ 2..60 => format!("{minutes} min"),
        minutes => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_and_counts_read_naturally() {
        assert_eq!([45.0, 150.0, 3590.0, 7500.0].map(duration), ["45 s", "3 min", "1 h 0 min", "2 h 5 min"]);
        assert_eq!([999, 20_004, 1_000_000].map(grouped), ["999", "20,004", "1,000,000"]);
    }
}
