//! Numbers as people read them.

/// Such as "12,345".
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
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
