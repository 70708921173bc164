//! The range of values that noise and the specimen can give a pixel of the unaligned sum, block by block.

use nilas_formats::{Image, Size};
use nilas_kernels::DefectMask;
use rayon::prelude::*;

use crate::quantile::median;

/// A pixel is an outlier beyond this many standard deviations, which one in a billion reaches by chance.
pub const THRESHOLD: f32 = 6.0;
/// A block has this size in pixels. Each block has its own limits, so that dark and bright areas are treated
/// separately.
pub const BLOCK: usize = 32;
/// Frost and gold are dark, so a pixel counts as dead only below this fraction of its surroundings.
const DEAD_FRACTION: f32 = 0.2;
/// Where this many electrons are expected, counting none is as unlikely as exceeding [`THRESHOLD`].
const MIN_ELECTRONS_FOR_DEAD: f32 = 25.0;

/// Returns the lowest and highest normal value in each block, indexed `[strip][block]`. Known defects are ignored.
pub fn normal_ranges(sum: &Image, known: &DefectMask) -> Vec<Vec<[f32; 2]>> {
    let strip = |at: usize| blocks_of_strip(sum, known, at * BLOCK);
    let strips: Vec<_> = (0..sum.size.height.div_ceil(BLOCK)).into_par_iter().map(strip).collect();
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
    1.4826 * median(deviations)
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

fn blocks_of_strip(sum: &Image, known: &DefectMask, top: usize) -> Vec<BlockStatistics> {
    let Size { width, height } = sum.size;
    // The last strip and block overlap the previous ones, so that every block has its full number of pixels.
    let first = top.min(height - BLOCK) * width;
    let mut pixels = sum.pixels[first..][..BLOCK * width].to_vec();
    known.for_each_in(first..first + pixels.len(), |index| pixels[index - first] = f32::NAN);
    (0..width).step_by(BLOCK).map(|left| BlockStatistics::new(&pixels[left.min(width - BLOCK)..], width)).collect()
}

impl BlockStatistics {
    /// Computes the statistics of the finite values in the block that starts at `pixels[0]`.
    fn new(pixels: &[f32], stride: usize) -> Self {
        let counts = column_sums(pixels, stride, |_, _| 1.0);
        let sums = column_sums(pixels, stride, |_, value| value);
        let means: [f32; BLOCK] = std::array::from_fn(|lane| sums[lane] / counts[lane]);
        let squares = column_sums(pixels, stride, |lane, value| (value - means[lane]).powi(2));
        let lit: f32 = column_sums(pixels, stride, |_, value| if value == 0.0 { 0.0 } else { 1.0 }).iter().sum();
        let over_columns = |statistic: &dyn Fn(usize) -> f32| {
            (0..BLOCK).filter(|&lane| counts[lane] > 1.0).map(statistic).collect::<Vec<_>>()
        };
        let mean = median(&mut over_columns(&|lane| means[lane]));
        Self {
            mean,
            noise: median(&mut over_columns(&|lane| squares[lane] / (counts[lane] - 1.0))),
            stripes: robust_deviation(&mut over_columns(&|lane| (means[lane] - mean).abs())).powi(2),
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
fn column_sums(pixels: &[f32], stride: usize, term: impl Fn(usize, f32) -> f32) -> [f32; BLOCK] {
    let mut sums = [0.0; BLOCK];
    for row in pixels.chunks(stride) {
        for (lane, (sum, &value)) in sums.iter_mut().zip(&row[..BLOCK]).enumerate() {
            // A mask in place of a branch lets the compiler add all columns at once.
            let mask = if value.abs() < f32::INFINITY { u32::MAX } else { 0 };
            *sum += f32::from_bits(term(lane, value).to_bits() & mask);
        }
    }
    sums
}
