//! Finding hot and dead pixels and lines in the unaligned sum.

use nilas_formats::Size;
use nilas_kernels::image::{LineSum, LoadedImage, MAX_LISTED, Outliers, block_counts};
use nilas_kernels::{DefectMask, Result};

use super::limits::{THRESHOLD, normal_ranges, robust_deviation};
use super::{FoundDefects, MotionError};
use crate::quantile::median;

/// A row or column is compared with this many others on each side.
const NEIGHBOUR_LINES: usize = 12;
/// A bad row or column must differ from its neighbours by this fraction, so that a missing gain reference does not get
/// good ones marked.
const MIN_LINE_CONTRAST: f32 = 0.15;
/// If more than this fraction of the pixels is NaN or infinite, the file is at fault and not the camera.
const MAX_INVALID_FRACTION: f64 = 0.01;

/// Finds the bad pixels, rows and columns besides those that are known. It gives them with the mask of all, and leaves
/// NaN in the sum at each.
pub fn find_defects(
    sum: &mut dyn LoadedImage,
    known: &[usize],
) -> std::result::Result<(FoundDefects, DefectMask), MotionError> {
    let (size @ Size { width, .. }, mut mask) = (sum.size(), DefectMask::new(sum.size()));
    mark(sum, &mut mask, known)?;
    let unknown = |found: &Outliers, mask: &DefectMask| {
        Vec::from_iter(found.pixels.indices().into_iter().filter(|&index| !mask.contains(index)))
    };
    let outliers = find_outliers(sum)?;
    let mut pixels = unknown(&outliers, &mask);
    check_validity(sum, &pixels)?;
    let (rows, columns) = (outlier_lines(&outliers.rows), outlier_lines(&outliers.columns));
    let lines = FoundDefects { pixels: Vec::new(), rows, columns };
    if lines != FoundDefects::default() {
        // A bad line widens the spread of its blocks, and so hides the bad pixels in them.
        mark(sum, &mut mask, &lines.indices(size))?;
        pixels = unknown(&find_outliers(sum)?, &mask);
    }
    mark(sum, &mut mask, &pixels)?;
    Ok((FoundDefects { pixels: pixels.iter().map(|index| [index % width, index / width]).collect(), ..lines }, mask))
}

fn mark(sum: &mut dyn LoadedImage, mask: &mut DefectMask, indices: &[usize]) -> Result<()> {
    indices.iter().for_each(|&index| mask.insert(index));
    let marked = |part: &[usize]| Vec::from_iter(part.iter().map(|&index| (index, f32::NAN)));
    indices.chunks(MAX_LISTED).try_for_each(|part| sum.set_pixels(&marked(part)))
}

fn find_outliers(sum: &dyn LoadedImage) -> Result<Outliers> {
    sum.find_outliers(&normal_ranges(&sum.measure_blocks()?, block_counts(sum.size()).width))
}

fn check_validity(sum: &dyn LoadedImage, outliers: &[usize]) -> std::result::Result<(), MotionError> {
    let limit = (MAX_INVALID_FRACTION * sum.size().area() as f64) as usize;
    if outliers.len() <= limit {
        return Ok(());
    }
    let count = |part| Ok(sum.pixels_at(part)?.iter().filter(|value| !value.is_finite()).count());
    match outliers.chunks(MAX_LISTED).map(count).sum::<Result<usize>>()? {
        invalid if invalid > limit => {
            Err(MotionError::InvalidInput(format!("{invalid} of its pixels are NaN or infinite")))
        }
        _ => Ok(()),
    }
}

/// Gives each bad pixel of the sum a neighbour's value, or else the mean.
pub fn fill(sum: &mut dyn LoadedImage, mask: &DefectMask, mean: f32) -> Result<()> {
    mask.indices().chunks(MAX_LISTED).try_for_each(|bad| {
        let values = sum.pixels_at(&Vec::from_iter(bad.iter().map(|&index| mask.donor(index, 0).unwrap_or(index))))?;
        let values = values.into_iter().map(|value| if value.is_finite() { value } else { mean });
        sum.set_pixels(&Vec::from_iter(bad.iter().copied().zip(values)))
    })
}

/// Returns the lines whose mean stands out from their neighbours'.
fn outlier_lines(sums: &[LineSum]) -> Vec<usize> {
    let means = Vec::from_iter(sums.iter().map(LineSum::mean));
    let compare = |line: usize| {
        let near = &means[line.saturating_sub(NEIGHBOUR_LINES)..means.len().min(line + NEIGHBOUR_LINES + 1)];
        let typical = median(&mut near.iter().flatten().copied().collect::<Vec<_>>());
        Some((line, (means[line]? - typical).abs(), typical))
    };
    let lines: Vec<_> = (0..means.len()).filter_map(compare).collect();
    let deviation = robust_deviation(&mut lines.iter().map(|&(_, excess, _)| excess).collect::<Vec<_>>());
    let stands_out = |&(_, excess, typical): &(usize, f32, f32)| {
        excess > (1.5 * THRESHOLD * deviation).max(MIN_LINE_CONTRAST * typical.abs())
    };
    lines.into_iter().filter(stands_out).map(|(line, ..)| line).collect()
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use nilas_formats::Image;
    use nilas_kernels::Device;
    use nilas_kernels::cpu::Cpu;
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
        find_defects(Cpu::default().load_image(Cow::Borrowed(sum)).unwrap().as_mut(), &[]).unwrap().0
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
        let find_besides =
            |known: &[usize]| find_defects(Cpu::default().load_image(Cow::Borrowed(&sum)).unwrap().as_mut(), known);
        assert!(matches!(find_besides(&[]), Err(MotionError::InvalidInput(_))));
        assert_eq!(find_besides(&Vec::from_iter(0..20 * SIZE.width)).unwrap().0, FoundDefects::default());
    }

    #[test]
    fn bad_pixels_are_filled_from_their_neighbours_or_else_with_the_mean() {
        let sum = Image::from_fn(SIZE, |x, _| x as f32);
        let (mut loaded, mut mask) = (Cpu::default().load_image(Cow::Borrowed(&sum)).unwrap(), DefectMask::new(SIZE));
        let (lone, area) = (100 * SIZE.width + 300, 0..20 * SIZE.width);
        mark(loaded.as_mut(), &mut mask, &Vec::from_iter(area.chain([lone]))).unwrap();
        fill(loaded.as_mut(), &mask, -1.0).unwrap();
        let filled = loaded.into_image().unwrap();
        assert!((filled.pixels[lone] - 300.0).abs() <= 4.0 && filled.at(7, 3) == -1.0 && filled.mean().is_finite());
    }
}
