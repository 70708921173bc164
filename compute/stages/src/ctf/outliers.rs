//! Clips the pixels that would swamp a power spectrum or make it infinite.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use nilas_formats::{Image, Size};
use nilas_kernels::Result;
use nilas_kernels::image::{LoadedImage, block_counts};
use rayon::prelude::*;

/// The normal range of the pixel values is estimated from about this many pixels, with `TAIL_FRACTION` of them left out
/// at each end.
const SAMPLE_SIZE: usize = 4001;
const TAIL_FRACTION: f64 = 0.005;
/// A pixel is hot or dead if it is this many normal ranges from the median, or 13 standard deviations of Gaussian
/// noise.
const OUTLIER_RANGES: f64 = 2.5;
/// An image whose normal range is within these limits needs no rescaling: its power, summed over a tile, is far from
/// the limits of `f32`.
const SAFE_RANGES: RangeInclusive<f64> = 1e-6..=1e6;

/// Most pixels of an image lie in a range of this width round their median.
struct NormalRange {
    median: f64,
    width: f64,
}

/// Returns the image itself if it is safe to use, or else a rescaled copy in which outliers are clipped and NaN and ∞
/// are replaced by the median.
pub fn clip_outliers(image: &Image) -> Cow<'_, Image> {
    let normal = NormalRange::of(sampled(image.size).map(|index| image.pixels[index]).collect());
    let holds_all = |[low, high]: [f32; 2]| {
        let holds = |run: &[f32]| run.iter().fold(true, |all, &value| all & (low <= value) & (value <= high));
        image.pixels.par_chunks(1 << 18).all(holds)
    };
    if normal.limits().is_some_and(holds_all) {
        return Cow::Borrowed(image);
    }
    Cow::Owned(Image::new(image.size, image.pixels.par_iter().map(|&value| normal.clipped(value)).collect()))
}

/// Tells whether [`clip_outliers`] would leave an image as it is.
pub fn is_safe(image: &dyn LoadedImage) -> Result<bool> {
    let normal = NormalRange::of(image.pixels_at(&Vec::from_iter(sampled(image.size())))?);
    let Some(limits) = normal.limits() else { return Ok(false) };
    Ok(image.find_outliers(&vec![limits; block_counts(image.size()).area()])?.pixels.indices().is_empty())
}

fn sampled(size: Size) -> impl Iterator<Item = usize> {
    (0..size.area()).step_by((size.area() / SAMPLE_SIZE) | 1)
}

impl NormalRange {
    fn of(mut sample: Vec<f32>) -> Self {
        sample.retain(|value| value.is_finite());
        sample.sort_by(f32::total_cmp);
        let quantile =
            |fraction: f64| sample.get((fraction * sample.len() as f64) as usize).map_or(0.0, |&it| it.into());
        Self { median: quantile(0.5), width: quantile(1.0 - TAIL_FRACTION) - quantile(TAIL_FRACTION) }
    }

    /// Gives the values beyond which a pixel is an outlier, unless the image must be rescaled anyway.
    fn limits(&self) -> Option<[f32; 2]> {
        let limit = |ranges: f64| (self.median + ranges * self.width) as f32;
        SAFE_RANGES.contains(&self.width).then(|| [-OUTLIER_RANGES, OUTLIER_RANGES].map(limit))
    }

    fn clipped(&self, value: f32) -> f32 {
        if !value.is_finite() || self.width <= 0.0 {
            return 0.0;
        }
        ((f64::from(value) - self.median) / self.width).clamp(-OUTLIER_RANGES, OUTLIER_RANGES) as f32
    }
}
