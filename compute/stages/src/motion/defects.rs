//! Finding hot and dead pixels and lines in the unaligned sum.

use nilas_formats::{Image, Size, sum_in_lanes};
use nilas_kernels::DefectMask;
use rayon::prelude::*;

use super::limits::{BLOCK, Blocks, THRESHOLD, normal_ranges, robust_deviation};
use super::{FoundDefects, MotionError};
use crate::quantile::median;

/// A row or column is compared with this many others on each side.
const NEIGHBOUR_LINES: usize = 12;
/// A bad row or column must differ from its neighbours by this fraction, so that a missing gain reference does not get
/// good ones marked.
const MIN_LINE_CONTRAST: f32 = 0.15;
/// If more than this fraction of the pixels is NaN or infinite, the file is at fault and not the camera.
const MAX_INVALID_FRACTION: f64 = 0.01;

/// Finds bad pixels, rows and columns, adds them to `mask`, and returns those that were not in it before.
pub fn find_defects(sum: &Image, mask: &mut DefectMask) -> Result<FoundDefects, MotionError> {
    let Size { width, height } = sum.size;
    let mut blocks = Blocks::measure(sum, mask);
    let mut bands = bands_of(sum, mask, &blocks);
    let invalid = bands.iter().flat_map(|band| &band.outliers).filter(|&&[x, y]| !sum.at(x, y).is_finite()).count();
    if invalid as f64 > MAX_INVALID_FRACTION * sum.size.area() as f64 {
        return Err(MotionError::InvalidInput(format!("{invalid} of its pixels are NaN or infinite")));
    }
    let rows = outlier_lines(&bands.iter().flat_map(|band| &band.rows).map(Line::mean).collect::<Vec<_>>());
    let mut columns = vec![Line::default(); width];
    for band in &bands {
        columns.iter_mut().zip(&band.columns).for_each(|(column, part)| column.add(part.sum, part.count));
    }
    let columns = outlier_lines(&columns.iter().map(Line::mean).collect::<Vec<_>>());
    if !(rows.is_empty() && columns.is_empty()) {
        rows.iter().for_each(|y| (0..width).for_each(|x| mask.insert(y * width + x)));
        columns.iter().for_each(|x| (0..height).for_each(|y| mask.insert(y * width + x)));
        // A bad line widens the spread of its blocks, and so hides the bad pixels in them.
        blocks.update(sum, mask, [&columns, &rows]);
        bands = bands_of(sum, mask, &blocks);
    }
    let pixels: Vec<_> = bands.into_iter().flat_map(|band| band.outliers).collect();
    pixels.iter().for_each(|[x, y]| mask.insert(y * width + x));
    Ok(FoundDefects { pixels, rows, columns })
}

fn bands_of(sum: &Image, known: &DefectMask, blocks: &Blocks) -> Vec<Band> {
    let strips = normal_ranges(blocks).into_par_iter().enumerate();
    strips.map(|(at, ranges)| Band::new(sum, known, at * BLOCK, &ranges)).collect()
}

/// Gives each bad pixel of the sum a neighbour's value, and returns the mean of the good ones.
pub fn fill(sum: &mut Image, mask: &DefectMask) -> f64 {
    let mut bad = Vec::new();
    mask.for_each_in(0..sum.size.area(), |index| bad.push(index));
    bad.iter().for_each(|&index| sum.pixels[index] = 0.0);
    let rows: Vec<_> = sum.pixels.par_chunks(sum.size.width).map(|row| sum_in_lanes(row, |value| value)).collect();
    let mean = rows.iter().sum::<f64>() / (sum.size.area() - bad.len()).max(1) as f64;
    for index in bad {
        sum.pixels[index] = mask.donor(index, 0).map_or(mean as f32, |donor| sum.pixels[donor]);
    }
    mean
}

/// This holds the sum and the number of the pixels in a row or column, without those known to be bad.
#[derive(Clone, Copy, Default)]
struct Line {
    sum: f32,
    count: f32,
}

impl Line {
    fn add(&mut self, sum: f32, count: f32) {
        (self.sum, self.count) = (self.sum + sum, self.count + count);
    }

    fn mean(&self) -> Option<f32> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// This holds the outliers, and the sums of the rows and columns, in one horizontal strip of blocks.
struct Band {
    outliers: Vec<[usize; 2]>,
    rows: Vec<Line>,
    columns: Vec<Line>,
}

impl Band {
    fn new(sum: &Image, known: &DefectMask, top: usize, ranges: &[[f32; 2]]) -> Self {
        let Size { width, height } = sum.size;
        let mut band = Self { outliers: Vec::new(), rows: Vec::new(), columns: vec![Line::default(); width] };
        for y in top..height.min(top + BLOCK) {
            let mut line = Line::default();
            for ((run, &range), left) in sum.row(y).chunks(BLOCK).zip(ranges).zip((0..).step_by(BLOCK)) {
                band.add_run(run, [left, y], range, known, &mut line);
            }
            band.rows.push(line);
        }
        band
    }

    fn add_run(
        &mut self,
        run: &[f32],
        [left, y]: [usize; 2],
        [low, high]: [f32; 2],
        known: &DefectMask,
        row: &mut Line,
    ) {
        let (first, columns) = (y * self.columns.len() + left, &mut self.columns[left..]);
        let is_normal = |value: f32| (low <= value) & (value <= high);
        let mut is_clean = run.iter().map(|&value| u32::from(is_normal(value))).sum::<u32>() as usize == run.len();
        known.for_each_in(first..first + run.len(), |_| is_clean = false);
        if is_clean {
            columns.iter_mut().zip(run).for_each(|(column, &value)| column.add(value, 1.0));
            return row.add(unordered_sum(run), run.len() as f32);
        }
        for (at, (column, &value)) in
            columns.iter_mut().zip(run).enumerate().filter(|(at, _)| !known.contains(first + at))
        {
            if !is_normal(value) {
                self.outliers.push([left + at, y]);
            }
            // With clamping, one hot pixel cannot make its whole line look bad, while a hot line still stands out.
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

/// Returns the lines whose mean stands out from their neighbours'.
fn outlier_lines(means: &[Option<f32>]) -> Vec<usize> {
    let compare = |line: usize| {
        let near = &means[line.saturating_sub(NEIGHBOUR_LINES)..means.len().min(line + NEIGHBOUR_LINES + 1)];
        let typical = median(&mut near.iter().flatten().copied().collect::<Vec<_>>());
        Some((line, (means[line]? - typical).abs(), typical))
    };
    let lines: Vec<_> = (0..means.len()).into_par_iter().filter_map(compare).collect();
    let deviation = robust_deviation(&mut lines.iter().map(|&(_, excess, _)| excess).collect::<Vec<_>>());
    let stands_out = |&(_, excess, typical): &(usize, f32, f32)| {
        excess > (1.5 * THRESHOLD * deviation).max(MIN_LINE_CONTRAST * typical.abs())
    };
    lines.into_iter().filter(stands_out).map(|(line, ..)| line).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use rand_distr::Poisson;

    use super::*;

    const SIZE: Size = Size::new(501, 397);

    fn counts(mean_at: impl Fn(usize) -> f32) -> Image {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        Image::from_fn(SIZE, |x, _| random.sample(Poisson::new(mean_at(x)).unwrap()))
    }

    fn find(sum: &Image) -> FoundDefects {
        find_defects(sum, &mut DefectMask::new(SIZE)).unwrap()
    }

    #[test]
    fn a_sound_camera_has_no_defects_however_dim_or_uneven() {
        for mean in [0.05, 1.0, 50.0, 5000.0] {
            assert_eq!(find(&counts(|_| mean)), FoundDefects::default(), "at {mean} counts");
        }
        assert_eq!(find(&counts(|x| if x < 200 { 5.0 } else { 60.0 })), FoundDefects::default());
    }

    #[test]
    fn finds_hot_dead_and_invalid_pixels_and_lines() {
        let mut sum = counts(|_| 50.0);
        for (x, y, value) in [(3, 4, 1e5), (5, 4, 130.0), (250, 100, 0.0), (77, 300, f32::NAN), (500, 396, 200.0)] {
            sum.pixels[y * SIZE.width + x] = value;
        }
        (0..SIZE.width).for_each(|x| sum.pixels[200 * SIZE.width + x] = 0.0);
        (0..SIZE.height).for_each(|y| sum.pixels[y * SIZE.width + 40] *= 1.5);
        let pixels = vec![[3, 4], [5, 4], [250, 100], [77, 300], [500, 396]];
        assert_eq!(find(&sum), FoundDefects { pixels, rows: vec![200], columns: vec![40] });
    }

    #[test]
    fn bad_pixels_side_by_side_do_not_hide_each_other() {
        let block =
            |left: usize, top: usize, side: usize| (0..side * side).map(move |at| [left + at % side, top + at / side]);
        let cases: [(Vec<_>, f32); 5] = [
            (vec![[70, 70], [79, 72]], 5000.0),
            (block(70, 70, 3).collect(), 600.0),
            (block(70, 70, 3).collect(), 4000.0),
            (block(70, 70, 20).collect(), 0.0),
            (block(60, 60, 45).collect(), 0.0),
        ];
        for (pixels, value) in cases {
            let mut sum = counts(|_| 50.0);
            pixels.iter().for_each(|[x, y]| sum.pixels[y * SIZE.width + x] = value);
            assert_eq!(find(&sum), FoundDefects { pixels, ..FoundDefects::default() }, "at {value}");
        }
    }

    #[test]
    fn a_sum_that_is_largely_not_numbers_is_refused() {
        let mut sum = counts(|_| 50.0);
        sum.pixels[..20 * SIZE.width].fill(f32::NAN);
        assert!(matches!(find_defects(&sum, &mut DefectMask::new(SIZE)), Err(MotionError::InvalidInput(_))));
    }
}
