//! Finding hot and dead pixels and lines in the unaligned sum.

use nilas_formats::{Image, Size};
use nilas_kernels::DefectMask;
use rayon::prelude::*;

use super::{FoundDefects, MotionError};

/// In standard deviations: one pixel in a thousand million passes it by chance.
const THRESHOLD: f32 = 6.0;
/// Pixels are judged against a square of this side, so that dark and bright areas each have their own level.
const NEIGHBOURHOOD: usize = 32;
/// A line is judged against this many on each side.
const NEIGHBOUR_LINES: usize = 12;
/// A line must differ by this share, so that a missing gain reference does not condemn good ones.
const LINE_CONTRAST: f32 = 0.15;
/// With more than this share of pixels that are not numbers, the file is at fault and not the camera.
const MOST_INVALID: f64 = 0.01;

/// Adds what it finds to `mask`, and gives what was not there before.
pub fn find_defects(sum: &Image, mask: &mut DefectMask) -> Result<FoundDefects, MotionError> {
    let Size { width, height } = sum.size;
    let mut bands = bands_of(sum, mask);
    let invalid = bands.iter().flat_map(|band| &band.outliers).filter(|&&[x, y]| !sum.at(x, y).is_finite()).count();
    if invalid as f64 > MOST_INVALID * sum.size.area() as f64 {
        return Err(MotionError::Unfit(format!("{invalid} of its pixels hold values that are not numbers")));
    }
    let rows = odd_lines(&bands.iter().flat_map(|band| &band.rows).map(Line::mean).collect::<Vec<_>>());
    let mut columns = vec![Line::default(); width];
    for band in &bands {
        columns.iter_mut().zip(&band.columns).for_each(|(column, part)| column.add(part.sum, part.count));
    }
    let columns = odd_lines(&columns.iter().map(Line::mean).collect::<Vec<_>>());
    if !(rows.is_empty() && columns.is_empty()) {
        rows.iter().for_each(|y| (0..width).for_each(|x| mask.insert(y * width + x)));
        columns.iter().for_each(|x| (0..height).for_each(|y| mask.insert(y * width + x)));
        // A bad line widens the spread of its neighbourhoods, and so hides the bad pixels in them.
        bands = bands_of(sum, mask);
    }
    let pixels: Vec<_> = bands.into_iter().flat_map(|band| band.outliers).collect();
    pixels.iter().for_each(|[x, y]| mask.insert(y * width + x));
    Ok(FoundDefects { pixels, rows, columns })
}

fn bands_of(sum: &Image, known: &DefectMask) -> Vec<Band> {
    let count = sum.size.height.div_ceil(NEIGHBOURHOOD);
    (0..count).into_par_iter().map(|band| Band::new(sum, known, band * NEIGHBOURHOOD)).collect()
}

/// Gives each bad pixel of the sum a neighbour's value, and returns the mean of the good ones.
pub fn fill(sum: &mut Image, mask: &DefectMask) -> f64 {
    let mut bad = Vec::new();
    mask.for_each_in(0..sum.size.area(), |index| bad.push(index));
    bad.iter().for_each(|&index| sum.pixels[index] = 0.0);
    let rows: Vec<_> =
        sum.pixels.par_chunks(sum.size.width).map(|row| row.iter().map(|&value| f64::from(value)).sum()).collect();
    let mean = rows.iter().sum::<f64>() / (sum.size.area() - bad.len()).max(1) as f64;
    for index in bad {
        sum.pixels[index] = mask.donor(index, 0).map_or(mean as f32, |donor| sum.pixels[donor]);
    }
    mean
}

/// The sum and number of a line's pixels, less those known to be bad.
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

/// What one strip of neighbourhoods shows.
struct Band {
    outliers: Vec<[usize; 2]>,
    rows: Vec<Line>,
    columns: Vec<Line>,
}

impl Band {
    fn new(sum: &Image, known: &DefectMask, top: usize) -> Self {
        let Size { width, height } = sum.size;
        let row_count = NEIGHBOURHOOD.min(height - top);
        // The last strip and square reach back, so that none has too few pixels to judge by.
        let first = top.min(height - NEIGHBOURHOOD) * width;
        let mut pixels = sum.pixels[first..][..NEIGHBOURHOOD * width].to_vec();
        known.for_each_in(first..first + pixels.len(), |index| pixels[index - first] = f32::NAN);
        let lefts = (0..width).step_by(NEIGHBOURHOOD);
        let ranges: Vec<_> = lefts.map(|left| usual_range(&pixels[left.min(width - NEIGHBOURHOOD)..], width)).collect();
        let mut band = Self { outliers: Vec::new(), rows: Vec::new(), columns: vec![Line::default(); width] };
        for (row, y) in pixels.chunks(width).skip(NEIGHBOURHOOD - row_count).zip(top..) {
            let mut line = Line::default();
            for (((run, columns), &[low, high]), left) in row
                .chunks(NEIGHBOURHOOD)
                .zip(band.columns.chunks_mut(NEIGHBOURHOOD))
                .zip(&ranges)
                .zip((0..).step_by(NEIGHBOURHOOD))
            {
                let is_usual = |value: f32| (low <= value) & (value <= high);
                if run.iter().fold(true, |all, &value| all & is_usual(value)) {
                    columns.iter_mut().zip(run).for_each(|(column, &value)| column.add(value, 1.0));
                    line.add(unordered_sum(run), run.len() as f32);
                    continue;
                }
                for ((column, &value), x) in columns.iter_mut().zip(run).zip(left..) {
                    if !is_usual(value) && !known.contains(y * width + x) {
                        band.outliers.push([x, y]);
                    }
                    // Clamped, a hot pixel cannot condemn its line, while a hot line still stands out.
                    if value.is_finite() {
                        column.add(value.clamp(low, high), 1.0);
                        line.add(value.clamp(low, high), 1.0);
                    }
                }
            }
            band.rows.push(line);
        }
        band
    }
}

/// Adds in eight lanes, which the compiler may not do by itself.
fn unordered_sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|lane| sums[lane] + chunk[lane]));
    lanes.iter().chain(rest).sum()
}

/// The lowest and highest value that chance gives in the square that starts at `pixels[0]`.
fn usual_range(pixels: &[f32], stride: usize) -> [f32; 2] {
    let mut range = [f32::MIN, f32::MAX];
    // Each round leaves out what the one before condemned, so that a bright pixel does not hide a dimmer one.
    for _ in 0..4 {
        let Some(Moments { mean, deviation, extremes }) = Moments::within(pixels, stride, range) else { break };
        // Counts are skewed: Poisson quantiles lie (z² - 1) / 6 electrons above those of a normal distribution.
        let electron = if mean > 0.0 { (deviation * deviation / mean).min(4.0 * deviation) } else { 0.0 };
        let skew = (THRESHOLD * THRESHOLD - 1.0) / 6.0 * electron;
        let low = mean - THRESHOLD * deviation;
        // Nothing at all, where 25 electrons are due, is as unlikely as the threshold.
        range = [
            if mean > 25.0 * electron && mean > 0.0 { low.max(f32::MIN_POSITIVE) } else { low },
            mean + THRESHOLD * deviation + skew,
        ];
        if range[0] <= extremes[0] && extremes[1] <= range[1] {
            break;
        }
    }
    range
}

struct Moments {
    mean: f32,
    deviation: f32,
    extremes: [f32; 2],
}

impl Moments {
    /// Of the square's values that lie in `range`; `None` if there are none, or they are all alike.
    fn within(pixels: &[f32], stride: usize, [low, high]: [f32; 2]) -> Option<Self> {
        let rows = || pixels.chunks(stride).map(|row| &row[..NEIGHBOURHOOD]);
        let is_kept = |value: f32| (low <= value) & (value <= high);
        let origin = rows().flatten().copied().find(|&value| is_kept(value))?;
        let [mut counts, mut sums, mut squares, mut least, mut most] = [[0.0_f32; NEIGHBOURHOOD]; 5];
        for row in rows() {
            for lane in 0..NEIGHBOURHOOD {
                let (count, offset) = if is_kept(row[lane]) { (1.0, row[lane] - origin) } else { (0.0, 0.0) };
                counts[lane] += count;
                sums[lane] += offset;
                squares[lane] += offset * offset;
                least[lane] = if offset < least[lane] { offset } else { least[lane] };
                most[lane] = if offset > most[lane] { offset } else { most[lane] };
            }
        }
        let count = unordered_sum(&counts);
        let mean = unordered_sum(&sums) / count;
        let variance = unordered_sum(&squares) / count - mean * mean;
        let extremes = [least.into_iter().fold(0.0, f32::min), most.into_iter().fold(0.0, f32::max)];
        (variance > 0.0).then(|| Self {
            mean: origin + mean,
            deviation: variance.sqrt(),
            extremes: extremes.map(|offset| origin + offset),
        })
    }
}

/// The lines whose mean stands out from their neighbours'.
fn odd_lines(means: &[Option<f32>]) -> Vec<usize> {
    let median = |values: &mut Vec<f32>| {
        let middle = values.len() / 2;
        (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
    };
    let usual = |line: usize| {
        let near = &means[line.saturating_sub(NEIGHBOUR_LINES)..means.len().min(line + NEIGHBOUR_LINES + 1)];
        median(&mut near.iter().flatten().copied().collect())
    };
    let excess = |line: usize| Some((line, (means[line]? - usual(line)?).abs()));
    let excesses: Vec<_> = (0..means.len()).into_par_iter().filter_map(excess).collect();
    let deviation = 1.4826 * median(&mut excesses.iter().map(|&(_, excess)| excess).collect()).unwrap_or(0.0);
    let stands_out = |&(line, excess): &(usize, f32)| {
        excess > 1.5 * THRESHOLD * deviation && usual(line).is_some_and(|usual| excess > LINE_CONTRAST * usual.abs())
    };
    excesses.into_iter().filter(stands_out).map(|(line, _)| line).collect()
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
    fn a_sum_that_is_largely_not_numbers_is_refused() {
        let mut sum = counts(|_| 50.0);
        sum.pixels[..20 * SIZE.width].fill(f32::NAN);
        assert!(matches!(find_defects(&sum, &mut DefectMask::new(SIZE)), Err(MotionError::Unfit(_))));
    }
}
