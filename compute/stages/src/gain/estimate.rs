//! A gain reference from the movies themselves: what their sums have in common.

use nilas_formats::{Image, Size};
use rayon::prelude::*;

use super::Detail;

/// Each pixel is compared with the square of this side that it lies in. Anything broader may be the specimen's.
const SQUARE: usize = 32;
/// A pixel that counts this much more or less than its square is bad, and is left to motion correction.
const LARGEST_DEPARTURE: f32 = 1.0;

pub struct GainEstimator {
    /// Of each pixel's departure from its square: over the odd and over the even movies.
    sums: [Image; 2],
    movies: [usize; 2],
    /// Of each movie so far, to tell a copy, which would pass for the camera's pattern.
    seen: Vec<Detail>,
}

impl GainEstimator {
    pub fn new(size: Size) -> Self {
        Self { sums: [(); 2].map(|()| Image::zeros(size)), movies: [0; 2], seen: Vec::new() }
    }

    /// Takes the sum of a movie's raw frames. One that is blank, or a copy of an earlier one, is ignored.
    pub fn add(&mut self, sum: &Image) {
        let Size { width, height } = sum.size;
        let strip = Image::from_fn(Size::new(width, height.min(SQUARE)), |x, y| sum.at(x, y));
        let is_new = |detail: &Detail| self.seen.iter().all(|seen| seen.pattern_shared_with(detail).is_some());
        let Some(detail) = Detail::of_counts(&strip).filter(is_new) else { return };
        let half = self.seen.len() % 2;
        self.seen.push(detail);
        self.movies[half] += 1;
        let bands = self.sums[half].pixels.par_chunks_mut(SQUARE * width).zip(sum.pixels.par_chunks(SQUARE * width));
        bands.for_each(|(sums, counts)| add_departures(sums, counts, width));
    }

    /// What to multiply frames by. `None` with fewer than two movies.
    ///
    /// Rows, columns and single pixels are each trusted as far as the odd and the even movies agree on them, since
    /// the rest is noise that would be printed on every frame.
    pub fn factors(self) -> Option<Image> {
        let Self { sums: [mut odd, mut even], movies, .. } = self;
        if movies.contains(&0) {
            return None;
        }
        for (sum, count) in [&mut odd, &mut even].into_iter().zip(movies) {
            sum.pixels.par_iter_mut().for_each(|value| *value /= count as f32);
        }
        let Size { width, height } = odd.size;
        let rows = trusted([&mut odd, &mut even].map(|half| take_means(half, height, |at| at / width)));
        let columns = trusted([&mut odd, &mut even].map(|half| take_means(half, width, |at| at % width)));
        let pixels = trusted([odd.pixels, even.pixels]);
        let response = |x: usize, y: usize| 1.0 + rows[y] + columns[x] + pixels[y * width + x];
        Some(Image::from_fn(Size::new(width, height), |x, y| response(x, y).max(0.5).recip()))
    }
}

fn add_departures(sums: &mut [f32], counts: &[f32], width: usize) {
    for left in (0..width).step_by(SQUARE) {
        let across = left..width.min(left + SQUARE);
        let square = || (0..counts.len()).step_by(width).flat_map(|row| across.clone().map(move |x| row + x));
        let level = square().map(|at| counts[at]).sum::<f32>() / square().count() as f32;
        for at in square().filter(|_| level > 0.0 && level.is_finite()) {
            sums[at] += (counts[at] / level - 1.0).min(LARGEST_DEPARTURE);
        }
    }
}

/// Subtracts from each of `count` lines its mean, and gives the means.
fn take_means(image: &mut Image, count: usize, line_of: impl Fn(usize) -> usize) -> Vec<f32> {
    let (mut means, length) = (vec![0.0; count], (image.pixels.len() / count) as f32);
    image.pixels.iter().enumerate().for_each(|(at, value)| means[line_of(at)] += value / length);
    image.pixels.iter_mut().enumerate().for_each(|(at, value)| *value -= means[line_of(at)]);
    means
}

/// The mean of two noisy measurements, times its Wiener weight.
fn trusted([one, other]: [Vec<f32>; 2]) -> Vec<f32> {
    let shared: f64 = one.iter().zip(&other).map(|(&a, &b)| f64::from(a * b)).sum();
    let means: Vec<_> = one.iter().zip(&other).map(|(a, b)| (a + b) / 2.0).collect();
    let power: f64 = means.iter().map(|&mean| f64::from(mean * mean)).sum();
    let weight = if shared > 0.0 { (shared / power) as f32 } else { 0.0 };
    means.into_iter().map(|mean| weight * mean).collect()
}
