//! Measures each block of an image. This is the CPU twin of `measure_blocks.wgsl`.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::Image;
use rayon::prelude::*;

use crate::image::{BlockStatistics, STATISTICS_BLOCK as BLOCK, block_counts};
use crate::lanes::each;

pub fn measure_blocks(image: &Image) -> Vec<BlockStatistics> {
    let counts = block_counts(image.size);
    let measure = |at: usize| {
        let left = (at % counts.width * BLOCK).min(image.size.width - BLOCK);
        let top = (at / counts.width * BLOCK).min(image.size.height - BLOCK);
        let mut pixels = [[0.0; BLOCK]; BLOCK];
        pixels.iter_mut().zip(top..).for_each(|(row, y)| row.copy_from_slice(&image.row(y)[left..left + BLOCK]));
        dispatch!(Level::new(), simd => statistics(simd, &pixels))
    };
    (0..counts.area()).into_par_iter().with_min_len(counts.width).map(measure).collect()
}

#[simd]
fn statistics<S: Simd>(_: S, pixels: &[[f32; BLOCK]; BLOCK]) -> BlockStatistics {
    let (counts, sums) = (column_sums(pixels, |_, _| 1.0), column_sums(pixels, |_, value| value));
    let means: [f32; BLOCK] = each(|lane| sums[lane] / counts[lane]);
    let squares = column_sums(pixels, |lane, value| (value - means[lane]) * (value - means[lane]));
    let median = median_over_columns(means, &counts);
    BlockStatistics {
        median,
        noise: median_over_columns(each(|lane| squares[lane] / (counts[lane] - 1.0)), &counts),
        spread: median_over_columns(each(|lane| (means[lane] - median).abs()), &counts),
        sum: sums.iter().sum(),
        count: counts.iter().sum(),
        lit: column_sums(pixels, |_, value| if value == 0.0 { 0.0 } else { 1.0 }).iter().sum(),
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

/// Returns the median over the columns that have more than one value, or 0 if there are none. Counting the smaller
/// values of all columns at once is far quicker than sorting.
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
