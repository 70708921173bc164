//! Quantiles of a list of values, which is reordered to find them. Those of an empty list are 0.

/// A normal distribution's standard deviation is this many times its median absolute deviation.
pub const SD_PER_MAD: f32 = 1.4826;

/// Returns the value below which this fraction, under 1, of the values lies.
pub fn quantile(values: &mut [f32], fraction: f32) -> f32 {
    at_rank(values, (fraction * values.len() as f32) as usize)
}

pub fn median(values: &mut [f32]) -> f32 {
    at_rank(values, values.len() / 2)
}

fn at_rank(values: &mut [f32], rank: usize) -> f32 {
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(rank, f32::total_cmp).1 }
}
