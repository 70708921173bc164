//! The score that parts particles from the rest.

/// Noise alone scores this much about once in an area that holds a thousand particles side by side.
pub const NOISE_CEILING: f32 = 5.0;
/// The threshold lies between these shares of the usual score: below half, no particle fits better than a usual one.
const SHARES: [f32; 2] = [0.5, 0.6];
/// But it may always be this low, so that clear views do not set a bar that those nearer to focus cannot reach.
const FAR_ABOVE_NOISE: f32 = 1.4 * NOISE_CEILING;
/// Scores are counted with a Gaussian window this wide, in their logarithm.
const WINDOW: f32 = 0.08;
/// Counts that differ by less than this share of the particles are as good as each other.
const NEGLIGIBLE: f32 = 0.005;
const STEPS: usize = 40;

/// The lowest score at which candidates are about fewest, between those of noise and those of the particles.
pub fn choose(scores: &[f32]) -> f32 {
    let mut clear: Vec<_> = scores.iter().copied().filter(|&score| score >= NOISE_CEILING).collect();
    clear.sort_by(f32::total_cmp);
    let usual = usual_score(&clear);
    let [lowest, highest] = SHARES.map(|share| (share * usual).max(NOISE_CEILING));
    let lowest = lowest.min(FAR_ABOVE_NOISE);
    let count = |at: f32| scores.iter().map(|score| (-0.5 * ((score / at).ln() / WINDOW).powi(2)).exp()).sum::<f32>();
    let trials = (0..=STEPS).map(|step| lowest + (highest - lowest) * step as f32 / STEPS as f32);
    let trials: Vec<_> = trials.map(|at| (at, count(at))).collect();
    let few = trials.iter().map(|trial| trial.1).fold(f32::INFINITY, f32::min) + NEGLIGIBLE * clear.len() as f32;
    trials.iter().find(|trial| trial.1 <= few).map_or(lowest, |trial| trial.0)
}

/// The median, with each score weighted by its square so that much faint junk does not lower it.
fn usual_score(ascending: &[f32]) -> f32 {
    let mut left = ascending.iter().map(|score| score * score).sum::<f32>() / 2.0;
    let is_middle = |score: &f32| {
        left -= score * score;
        left <= 0.0
    };
    ascending.iter().copied().find(is_middle).unwrap_or(0.0)
}
