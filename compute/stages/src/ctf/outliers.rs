//! Pixels that would swamp a power spectrum or make it infinite.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use nilas_formats::Image;
use rayon::prelude::*;

use crate::Micrograph;

/// About this many pixels are looked at to learn the usual range, which leaves out this share at each end.
const SAMPLE_SIZE: usize = 4001;
const TAIL_SHARE: f64 = 0.005;
/// A pixel is hot or dead when it is this many usual ranges from the median: 13 standard deviations of plain noise.
const OUTLIER_RANGES: f64 = 2.5;
/// Usual ranges whose power, summed over a tile, is far from the ends of `f32`.
const SAFE_RANGES: RangeInclusive<f64> = 1e-6..=1e6;

/// The micrograph itself or, if it needs one, a rescaled copy with outliers clipped and the median for NaN and ∞.
pub fn tamed(micrograph: &Micrograph) -> Cow<'_, Micrograph> {
    let pixels = &micrograph.image.pixels;
    let sample = pixels.iter().step_by((pixels.len() / SAMPLE_SIZE) | 1).filter(|value| value.is_finite());
    let mut sample: Vec<_> = sample.map(|&value| f64::from(value)).collect();
    sample.sort_by(f64::total_cmp);
    let quantile = |share: f64| sample.get((share * sample.len() as f64) as usize).copied().unwrap_or(0.0);
    let (median, range) = (quantile(0.5), quantile(1.0 - TAIL_SHARE) - quantile(TAIL_SHARE));

    let [low, high] = [-OUTLIER_RANGES, OUTLIER_RANGES].map(|ranges| (median + ranges * range) as f32);
    let are_usual = |run: &[f32]| run.iter().fold(true, |all, &value| all & (low <= value) & (value <= high));
    if SAFE_RANGES.contains(&range) && pixels.par_chunks(1 << 18).all(are_usual) {
        return Cow::Borrowed(micrograph);
    }
    let scale = if range > 0.0 { 1.0 / range } else { 0.0 };
    let clipped = |value: f32| ((f64::from(value) - median) * scale).clamp(-OUTLIER_RANGES, OUTLIER_RANGES) as f32;
    let pixels = pixels.par_iter().map(|&value| if value.is_finite() { clipped(value) } else { 0.0 }).collect();
    Cow::Owned(Micrograph { image: Image::new(micrograph.image.size, pixels), pixel_size_a: micrograph.pixel_size_a })
}
