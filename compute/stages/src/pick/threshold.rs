//! The score that parts particles from the rest.

use super::raster::quantile;

/// Noise alone scores this much less than once in an area that holds a thousand particles side by side.
pub const NOISE_CEILING: f32 = 4.8;
/// The threshold stays below this share of the usual score, as later micrographs may be nearer to focus.
const HIGHEST_SHARE: f32 = 0.65;
/// Scores are counted with a Gaussian window this wide, in their logarithm.
const WINDOW: f32 = 0.08;
const STEPS: usize = 40;

/// The score at which candidates are fewest, between those of noise and those of the particles.
pub fn choose(scores: &[f32]) -> f32 {
    let usual = quantile(scores.iter().copied().filter(|&score| score >= NOISE_CEILING), 0.5);
    let highest = (HIGHEST_SHARE * usual).max(NOISE_CEILING);
    let density = |at: f32| scores.iter().map(|score| (-0.5 * ((score / at).ln() / WINDOW).powi(2)).exp()).sum::<f32>();
    let trials = (0..=STEPS).map(|step| NOISE_CEILING + (highest - NOISE_CEILING) * step as f32 / STEPS as f32);
    trials.map(|at| (at, density(at))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(NOISE_CEILING, |(at, _)| at)
}
