//! Which classes look like junk.
//!
//! The particles of a true view share fine detail, and their average reaches a high resolution. Empty boxes, frost
//! and broken molecules share an outline at most. Each class is measured against the sharpest of the same run.

use super::averages::Average;
use super::frame::Space;

/// A class is proposed for rejection above this score.
pub const JUNK_SCORE_LIMIT: f64 = 0.6;
/// The standard is set by the sharpest classes that hold this share of the particles.
const BEST_SHARE: f64 = 0.2;

/// One less the product of two ratios to the standard: of the resolution, and of the amplitude that one particle has
/// in the last octave before the standard's resolution. A class that is stronger overall is first scaled down to
/// the standard, or the mere edge of a dense lump would pass for detail.
pub fn junk_scores(space: &Space, averages: &[Average]) -> Vec<f64> {
    let best = sharpest(averages);
    let particles = best.iter().map(|average| average.count).sum::<usize>() as f64;
    let standard = |value: &dyn Fn(&Average) -> f64| {
        (best.iter().map(|average| value(average) * average.count as f64).sum::<f64>() / particles).max(1e-30)
    };
    let resolution_a = standard(&|average| average.resolution_a);
    let [first, end] = [2.0, 1.0].map(|times| space.frame.field_a() / (times * resolution_a));
    let [first, end] = [first, end].map(|radius| space.lattice.rings_within(radius as f32));
    let power = |average: &Average, first: usize| f64::from(average.particle_signal[first..end].iter().sum::<f32>());
    let [best_detail, best_total] = [first, 0].map(|first| standard(&|average| power(average, first)));
    let score = |average: &Average| {
        let detail = power(average, first) / best_detail / (power(average, 0) / best_total).max(1.0);
        1.0 - (resolution_a / average.resolution_a).min(1.0) * detail.sqrt().min(1.0)
    };
    averages.iter().map(score).collect()
}

fn sharpest(averages: &[Average]) -> Vec<&Average> {
    let mut sorted: Vec<_> = averages.iter().collect();
    sorted.sort_by(|a, b| a.resolution_a.total_cmp(&b.resolution_a));
    let mut wanted = BEST_SHARE * averages.iter().map(|average| average.count).sum::<usize>() as f64;
    let is_needed = |average: &&Average| {
        let is_needed = wanted > 0.0;
        wanted -= average.count as f64;
        is_needed
    };
    sorted.into_iter().take_while(is_needed).collect()
}
