//! The score that parts particles from the rest.

/// Noise alone scores this much about once in an area that holds a thousand particles side by side.
pub const NOISE_CEILING: f32 = 5.0;
/// The threshold lies between these shares of the usual score. Below half, no particle explains the image better than
/// a usual one does. Much above half, micrographs that are nearer to focus would lose theirs.
const SHARES: [f32; 2] = [0.5, 0.6];
/// Scores are counted with a Gaussian window this wide, in their logarithm.
const WINDOW: f32 = 0.08;
const STEPS: usize = 20;

/// The score at which candidates are fewest, between those of noise and those of the particles.
pub fn choose(scores: &[f32]) -> f32 {
    let usual = usual_score(scores);
    let [lowest, highest] = SHARES.map(|share| (share * usual).max(NOISE_CEILING));
    let density = |at: f32| scores.iter().map(|score| (-0.5 * ((score / at).ln() / WINDOW).powi(2)).exp()).sum::<f32>();
    let trials = (0..=STEPS).map(|step| lowest + (highest - lowest) * step as f32 / STEPS as f32);
    trials.map(|at| (at, density(at))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(lowest, |(at, _)| at)
}

/// The median of the scores above the noise, each weighted by its square, so that much faint junk does not lower it.
fn usual_score(scores: &[f32]) -> f32 {
    let mut clear: Vec<_> = scores.iter().copied().filter(|&score| score >= NOISE_CEILING).collect();
    clear.sort_by(f32::total_cmp);
    let mut left = clear.iter().map(|score| score * score).sum::<f32>() / 2.0;
    let is_middle = |score: &f32| {
        left -= score * score;
        left <= 0.0
    };
    clear.into_iter().find(is_middle).unwrap_or(0.0)
}
