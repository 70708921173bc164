//! Finds an image's outliers, and sums its rows and columns. This is the CPU twin of `outliers.wgsl`.

use nilas_formats::Image;
use rayon::prelude::*;

use crate::DefectMask;
use crate::image::{LineSum, Outliers, STATISTICS_BLOCK as BLOCK, block_counts};

pub fn find_outliers(image: &Image, ranges: &[[f32; 2]]) -> Outliers {
    let strips = ranges.par_chunks(block_counts(image.size).width).enumerate();
    let strips: Vec<_> = strips.map(|(at, ranges)| Strip::new(image, at * BLOCK, ranges)).collect();
    let mut pixels = DefectMask::new(image.size);
    strips.iter().flat_map(|strip| &strip.outliers).for_each(|&index| pixels.insert(index));
    Outliers {
        pixels,
        rows: strips.iter().flat_map(|strip| &strip.rows).copied().collect(),
        columns: LineSum::of_columns(strips.iter().map(|strip| &strip.columns[..]), image.size.width),
    }
}

/// This holds the outliers' indices, and the sums of the rows and columns, in one horizontal strip of blocks.
struct Strip {
    outliers: Vec<usize>,
    rows: Vec<LineSum>,
    columns: Vec<LineSum>,
}

impl Strip {
    fn new(image: &Image, top: usize, ranges: &[[f32; 2]]) -> Self {
        let columns = vec![LineSum::default(); image.size.width];
        let mut strip = Self { outliers: Vec::new(), rows: Vec::new(), columns };
        for y in top..image.size.height.min(top + BLOCK) {
            let mut row = LineSum::default();
            for ((run, &range), left) in image.row(y).chunks(BLOCK).zip(ranges).zip((0..).step_by(BLOCK)) {
                strip.add_run(run, [left, y], range, &mut row);
            }
            strip.rows.push(row);
        }
        strip
    }

    fn add_run(&mut self, run: &[f32], [left, y]: [usize; 2], [low, high]: [f32; 2], row: &mut LineSum) {
        let (first, columns) = (y * self.columns.len() + left, &mut self.columns[left..]);
        let is_normal = |value: f32| (low <= value) & (value <= high) & value.is_finite();
        if run.iter().map(|&value| u32::from(is_normal(value))).sum::<u32>() as usize == run.len() {
            columns.iter_mut().zip(run).for_each(|(column, &value)| column.add(value, 1.0));
            return row.add(unordered_sum(run), run.len() as f32);
        }
        for ((column, &value), index) in columns.iter_mut().zip(run).zip(first..) {
            if !is_normal(value) {
                self.outliers.push(index);
            }
            if value.is_finite() {
                column.add(value.min(high), 1.0);
                row.add(value.min(high), 1.0);
            }
        }
    }
}

/// Sums in eight lanes. The compiler may not reorder floating-point additions like this by itself.
fn unordered_sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|lane| sums[lane] + chunk[lane]));
    lanes.iter().chain(rest).sum()
}
