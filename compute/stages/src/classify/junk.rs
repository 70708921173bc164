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
/// All views of a molecule hold the same mass, so none has less than this share of the standard's amplitude.
const FAINTEST_VIEW: f64 = 0.5;

/// One less the product of two ratios to the standard: of the resolution, and of the amplitude that one particle has
/// in the last octave before the standard's resolution. A class that is stronger overall is first scaled down to
/// the standard, or the mere edge of a dense lump would pass for detail. One that is too faint for any view loses
/// more: thousands of empty boxes, aligned to their own average, share some detail too.
pub fn junk_scores(space: &Space, averages: &[Average]) -> Vec<f64> {
    let best = sharpest(averages);
    let standard = |value: &dyn Fn(&Average) -> f64| median(&best, value).max(1e-30);
    let resolution_a = standard(&|average| average.resolution_a);
    let [first, end] = [2.0, 1.0].map(|times| space.frame.field_a() / (times * resolution_a));
    let [first, end] = [first, end].map(|radius| space.lattice.rings_within(radius as f32));
    let detail = |average: &Average| f64::from(average.particle_signal[first..end].iter().sum::<f32>()).sqrt();
    let [best_detail, best_amplitude] = [standard(&detail), standard(&amplitude)];
    let score = |average: &Average| {
        let strength = amplitude(average) / best_amplitude;
        let detail = detail(average) / best_detail / strength.max(1.0);
        let ratios = [resolution_a / average.resolution_a, detail, strength / FAINTEST_VIEW];
        1.0 - ratios.into_iter().map(|ratio| ratio.min(1.0)).product::<f64>()
    };
    averages.iter().map(score).collect()
}

/// Of the average itself. What its halves share would understate a strong class, whose members differ more.
fn amplitude(average: &Average) -> f64 {
    average.image.pixels.iter().map(|&pixel| f64::from(pixel).powi(2)).sum::<f64>().sqrt()
}

/// Faint classes are left out: a large one of empty boxes can seem the sharpest of all.
fn sharpest(averages: &[Average]) -> Vec<&Average> {
    let mut classes = Vec::from_iter(averages);
    let least = FAINTEST_VIEW * median(&classes, &amplitude);
    classes.retain(|average| amplitude(average) >= least);
    lowest(classes, &|average| average.resolution_a, BEST_SHARE)
}

/// Over the particles. Frost may be among the sharpest classes, and would sway a mean.
fn median(averages: &[&Average], value: &dyn Fn(&Average) -> f64) -> f64 {
    lowest(averages.to_vec(), value, 0.5).last().map_or(0.0, |average| value(average))
}

/// From the lowest value up, until they hold this share of the particles.
fn lowest<'a>(mut averages: Vec<&'a Average>, value: &dyn Fn(&Average) -> f64, share: f64) -> Vec<&'a Average> {
    averages.sort_by(|a, b| value(a).total_cmp(&value(b)));
    let mut wanted = share * averages.iter().map(|average| average.count).sum::<usize>() as f64;
    let is_needed = |average: &&Average| {
        let is_needed = wanted > 0.0;
        wanted -= average.count as f64;
        is_needed
    };
    averages.into_iter().take_while(is_needed).collect()
}

#[cfg(test)]
mod tests {
    use nilas_formats::{Image, Size};

    use super::super::frame::Frame;
    use super::*;

    #[test]
    fn only_a_class_with_the_mass_and_the_detail_of_a_view_is_kept() {
        let space = Space::new(Frame { box_px: 32, pixel_size_a: 4.0, side: 32, diameter_a: 90.0 });
        let class = |resolution_a: f64, coarse: f32, fine: f32| {
            let particle_signal = space.lattice.rings.iter().map(|it| if it.radius < 5.0 { coarse } else { fine });
            let image = Image::new(Size::square(32), vec![coarse.sqrt(); 32 * 32]);
            Average { image, count: 20_000, resolution_a, particle_signal: particle_signal.collect() }
        };
        let [view, thin_view, empty, frost] =
            [class(10.0, 20.0, 1.0), class(10.2, 9.0, 0.6), class(10.2, 0.6, 0.25), class(10.2, 900.0, 2.0)];
        let aligned_noise = class(8.0, 0.6, 0.25);
        let scores = junk_scores(&space, &[view, thin_view, empty, frost, aligned_noise]);
        let is_junk = scores.iter().map(|&score| score > JUNK_SCORE_LIMIT);
        assert!(is_junk.eq([false, false, true, true, true]), "{scores:?}");
    }
}
