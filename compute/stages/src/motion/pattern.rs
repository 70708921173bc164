//! The camera's fixed pattern that is left after the gain.

use nilas_formats::Size;
use nilas_kernels::image::LoadedImage;
use nilas_kernels::{LoadedMovie, Result};

use crate::gain::MIN_Z_SCORE;

/// This many pixels are enough to measure a pattern of 0.3% under counting noise.
const PATTERN_PIXELS: usize = 6_000_000;
/// The pattern is measured as a checkerboard of squares this wide, finer than any detail that survives the exposure.
const PATTERN_CELL_A: f64 = 2.0;

#[derive(Clone, Copy, Default)]
pub struct Pattern {
    /// The power of the pattern is relative to that of one frame's noise. It is negative under a gain that was
    /// estimated from this movie among others, as that removes a little of the frames' mean from each frame.
    pub relative_power: f64,
    /// This is the pattern's standard deviation in a pixel of the sum, or 0 if chance could explain it.
    pub deviation: f64,
}

/// Measures the fixed pattern as the finest detail common to the early and the late frames. Their noise is independent,
/// and radiation damage has destroyed the specimen's finest detail by the late frames, so what they have in common
/// belongs to the camera. The sum has NaN at its bad pixels.
pub fn measure(
    loaded: &mut dyn LoadedMovie,
    sum: &dyn LoadedImage,
    frames: &[usize],
    pixel_size_a: f64,
) -> Result<Pattern> {
    let Size { width, height } = sum.size();
    let row_count = (PATTERN_PIXELS / width).min(height);
    let top = (height - row_count) / 2;
    let early_frames = &frames[..frames.len() / 2];
    if early_frames.is_empty() {
        return Ok(Pattern::default());
    }
    let (rows, cell) = (top..top + row_count, (PATTERN_CELL_A / pixel_size_a).round().max(1.0) as usize);
    let of_early = loaded.sum_frames(early_frames, rows.clone())?.checkerboard(0..row_count, cell)?;
    let pairs = of_early.iter().zip(sum.checkerboard(rows, cell)?).filter(|(_, all)| all.is_finite());
    let [shared, total] = pairs.fold([0.0; 2], |[shared, total], (early, all)| {
        [shared + f64::from(early * (all - early)), total + f64::from(all * all)]
    });
    let count = frames.len() as f64;
    let pattern = shared / (early_frames.len() * (frames.len() - early_frames.len())) as f64;
    let noise = total / count - count * pattern;
    let chance = total / 2.0 / (of_early.len() as f64).sqrt();
    let is_significant = shared.abs() > MIN_Z_SCORE * chance;
    if noise <= 0.0 || !(pattern > 0.0 || is_significant) {
        return Ok(Pattern::default());
    }
    let pixels = (of_early.len() * 4 * cell * cell) as f64;
    let deviation = if is_significant { count * (pattern.max(0.0) / pixels).sqrt() } else { 0.0 };
    Ok(Pattern { relative_power: (pattern / noise).max(-0.5 / count), deviation })
}
