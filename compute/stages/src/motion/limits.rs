//! The range of values that noise and the specimen can give a pixel of the unaligned sum, block by block.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::{Image, Size};
use nilas_kernels::DefectMask;
use nilas_kernels::lanes::each;
use rayon::prelude::*;

use crate::quantile::{SD_PER_MAD, median};

/// A pixel is an outlier beyond this many standard deviations, which one in a billion reaches by chance.
pub const THRESHOLD: f32 = 6.0;
/// A block has this size in pixels. Each block has its own limits, so that dark and bright areas are treated
/// separately.
pub const BLOCK: usize = 32;
/// Frost and gold are dark, so a pixel counts as dead only below this fraction of its surroundings.
const DEAD_FRACTION: f32 = 0.2;
/// Where this many electrons are expected, counting none is as unlikely as exceeding [`THRESHOLD`].
const MIN_ELECTRONS_FOR_DEAD: f32 = 25.0;

/// This holds the statistics of a sum's blocks, indexed `[strip][block]`. Known defects are left out of them.
pub struct Blocks(Vec<Vec<BlockStatistics>>);

impl Blocks {
    pub fn measure(sum: &Image, known: &DefectMask) -> Self {
        let strip =
            |at| Vec::from_iter((0..sum.size.width.div_ceil(BLOCK)).map(|block| measure(sum, known, [block, at])));
        Self((0..sum.size.height.div_ceil(BLOCK)).into_par_iter().map(strip).collect())
    }

    /// Measures those blocks again that hold one of these columns or rows.
    pub fn update(&mut self, sum: &Image, known: &DefectMask, [columns, rows]: [&[usize]; 2]) {
        let holds = |lines: &[usize], block, length| lines.iter().any(|line| span(block, length).contains(line));
        self.0.par_iter_mut().enumerate().for_each(|(at, strip)| {
            for (block, statistics) in strip.iter_mut().enumerate() {
                if holds(rows, at, sum.size.height) || holds(columns, block, sum.size.width) {
                    *statistics = measure(sum, known, [block, at]);
                }
            }
        });
    }
}

/// Returns the lowest and highest normal value in each block.
pub fn normal_ranges(Blocks(strips): &Blocks) -> Vec<Vec<[f32; 2]>> {
    let typical = |statistic: fn(&BlockStatistics) -> f32| {
        median(&mut strips.iter().flatten().map(statistic).collect::<Vec<_>>())
    };
    let (mean, noise) = (typical(|block| block.mean), typical(|block| block.noise));
    // Poisson counts have a variance of their mean times the value of one electron.
    let electron = if mean > 0.0 { (noise / mean).min(5.0 * noise.sqrt()) } else { 0.0 };
    let is_bright = |level: f32| level > 0.0 && level > MIN_ELECTRONS_FOR_DEAD * electron;
    let range = |row: usize, column: usize| {
        if noise == 0.0 {
            return [f32::MIN, f32::MAX];
        }
        // The neighbouring blocks widen the range, so that the rim of a bright or dark area is not taken for defects.
        let near = |at: usize| at.saturating_sub(1)..=at + 1;
        let neighbours =
            near(row).filter_map(|row| strips.get(row)).flat_map(|strip| near(column).filter_map(|at| strip.get(at)));
        let zeros_are_dead = is_bright(mean) && neighbours.clone().all(|it| it.lit_mean.is_none_or(is_bright));
        let [low, high] = neighbours
            .map(|block| block.range(electron))
            .fold([f32::MAX, f32::MIN], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        [if zeros_are_dead { low.max(f32::MIN_POSITIVE) } else { low }, high]
    };
    (0..strips.len()).map(|row| (0..strips[row].len()).map(|column| range(row, column)).collect()).collect()
}

/// Returns the standard deviation of normal values that have these absolute deviations from their median.
pub fn robust_deviation(deviations: &mut [f32]) -> f32 {
    SD_PER_MAD * median(deviations)
}

/// The statistics of one block are medians over its columns, so a cluster of bad pixels cannot move them.
struct BlockStatistics {
    mean: f32,
    /// `noise` is the variance within a column, and `stripes` is that between the columns' means.
    noise: f32,
    stripes: f32,
    /// The mean covers only the pixels that are not zero, and is `None` if there are none.
    lit_mean: Option<f32>,
}

/// The last block along an axis overlaps the one before it, so that it has its full number of pixels.
fn span(block: usize, length: usize) -> Range<usize> {
    let first = (block * BLOCK).min(length - BLOCK);
    first..first + BLOCK
}

fn measure(sum: &Image, known: &DefectMask, [block, strip]: [usize; 2]) -> BlockStatistics {
    let (Size { width, height }, mut pixels) = (sum.size, [[0.0; BLOCK]; BLOCK]);
    for (row, y) in pixels.iter_mut().zip(span(strip, height)) {
        let first = y * width + span(block, width).start;
        row.copy_from_slice(&sum.pixels[first..first + BLOCK]);
        known.for_each_in(first..first + BLOCK, |index| row[index - first] = f32::NAN);
    }
    dispatch!(Level::new(), simd => BlockStatistics::new(simd, &pixels))
}

impl BlockStatistics {
    /// Computes the statistics of the finite values.
    #[simd]
    fn new<S: Simd>(_: S, pixels: &[[f32; BLOCK]; BLOCK]) -> Self {
        let (counts, sums) = (column_sums(pixels, |_, _| 1.0), column_sums(pixels, |_, value| value));
        let means: [f32; BLOCK] = each(|lane| sums[lane] / counts[lane]);
        let squares = column_sums(pixels, |lane, value| (value - means[lane]) * (value - means[lane]));
        let lit: f32 = column_sums(pixels, |_, value| if value == 0.0 { 0.0 } else { 1.0 }).iter().sum();
        let mean = median_over_columns(means, &counts);
        Self {
            mean,
            noise: median_over_columns(each(|lane| squares[lane] / (counts[lane] - 1.0)), &counts),
            stripes: (SD_PER_MAD * median_over_columns(each(|lane| (means[lane] - mean).abs()), &counts)).powi(2),
            lit_mean: (lit > 0.0).then(|| sums.iter().sum::<f32>() / lit),
        }
    }

    fn range(&self, electron: f32) -> [f32; 2] {
        let half_width = THRESHOLD * (self.noise + self.stripes).sqrt();
        // Counts are skewed: Poisson quantiles lie (z² - 1) / 6 electrons above those of a normal distribution.
        let skew = (THRESHOLD * THRESHOLD - 1.0) / 6.0 * electron;
        [(self.mean - half_width).min(DEAD_FRACTION * self.mean), self.mean + half_width + skew]
    }
}

/// Returns the sum of `term(column, value)` over the finite values in each column of a block.
#[inline(always)]
fn column_sums(pixels: &[[f32; BLOCK]; BLOCK], term: impl Fn(usize, f32) -> f32) -> [f32; BLOCK] {
    let mut sums = [0.0; BLOCK];
    for row in pixels {
        // A mask in place of a branch lets the compiler add all columns at once.
        let mask = |lane: usize| if row[lane].abs() < f32::INFINITY { u32::MAX } else { 0 };
        sums = each(|lane| sums[lane] + f32::from_bits(term(lane, row[lane]).to_bits() & mask(lane)));
    }
    sums
}

/// Returns the median over the columns that have more than one value, or 0 if there are none. Counting the smaller values
/// of all columns at once is far quicker than sorting.
#[inline(always)]
fn median_over_columns(values: [f32; BLOCK], counts: &[f32; BLOCK]) -> f32 {
    let values: [f32; BLOCK] = each(|lane| if counts[lane] > 1.0 { values[lane] } else { f32::INFINITY });
    let (middle, mut ranks) = (counts.iter().filter(|&&count| count > 1.0).count() / 2, [0.0; BLOCK]);
    for other in values {
        ranks = each(|lane| ranks[lane] + f32::from(other < values[lane]));
    }
    let lower: [f32; BLOCK] = each(|lane| if ranks[lane] <= middle as f32 { values[lane] } else { f32::MIN });
    let median = lower.into_iter().fold(f32::MIN, |a, b| if b > a { b } else { a });
    if median.is_finite() { median } else { 0.0 }
}
