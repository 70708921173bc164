//! The range of values that noise and the specimen can give a pixel of the unaligned sum, block by block.

use nilas_kernels::image::BlockStatistics;

use crate::quantile::{SD_PER_MAD, median};

/// A pixel is an outlier beyond this many standard deviations, which one in a billion reaches by chance.
pub const THRESHOLD: f32 = 6.0;
/// Frost and gold are dark, so a pixel counts as dead only below this fraction of its surroundings.
const DEAD_FRACTION: f32 = 0.2;
/// Where this many electrons are expected, counting none is as unlikely as exceeding [`THRESHOLD`].
const MIN_ELECTRONS_FOR_DEAD: f32 = 25.0;

/// Returns the lowest and highest normal value in each block, of which a row has `across`. Each block has its own
/// limits, so that dark and bright areas are treated separately.
pub fn normal_ranges(blocks: &[BlockStatistics], across: usize) -> Vec<[f32; 2]> {
    let typical = |statistic: fn(&BlockStatistics) -> f32| median(&mut Vec::from_iter(blocks.iter().map(statistic)));
    let (mean, noise) = (typical(|block| block.median), typical(|block| block.noise));
    if noise == 0.0 {
        return vec![[f32::MIN, f32::MAX]; blocks.len()];
    }
    // Poisson counts have a variance of their mean times the value of one electron.
    let electron = if mean > 0.0 { (noise / mean).min(5.0 * noise.sqrt()) } else { 0.0 };
    let is_bright = |level: f32| level > 0.0 && level > MIN_ELECTRONS_FOR_DEAD * electron;
    let of_block =
        |block: &BlockStatistics| (range(block, electron), block.lit == 0.0 || is_bright(block.sum / block.lit));
    let own = Vec::from_iter(blocks.iter().map(of_block));
    // The neighbouring blocks widen the range, so that the rim of a bright or dark area is not taken for defects.
    let widened = |at: usize| {
        let near = |at: usize, length: usize| at.saturating_sub(1)..length.min(at + 2);
        let neighbours =
            near(at / across, own.len() / across).flat_map(|row| &own[row * across..][near(at % across, across)]);
        let zeros_are_dead = is_bright(mean) && neighbours.clone().all(|&(_, is_bright)| is_bright);
        let [low, high] = neighbours.fold([f32::MAX, f32::MIN], |a, (b, _)| [a[0].min(b[0]), a[1].max(b[1])]);
        [if zeros_are_dead { low.max(f32::MIN_POSITIVE) } else { low }, high]
    };
    (0..blocks.len()).map(widened).collect()
}

/// Returns the standard deviation of normal values that have these absolute deviations from their median.
pub fn robust_deviation(deviations: &mut [f32]) -> f32 {
    SD_PER_MAD * median(deviations)
}

fn range(block: &BlockStatistics, electron: f32) -> [f32; 2] {
    let half_width = THRESHOLD * (block.noise + (SD_PER_MAD * block.spread).powi(2)).sqrt();
    // Counts are skewed: Poisson quantiles lie (z² - 1) / 6 electrons above those of a normal distribution.
    let skew = (THRESHOLD * THRESHOLD - 1.0) / 6.0 * electron;
    [(block.median - half_width).min(DEAD_FRACTION * block.median), block.median + half_width + skew]
}
