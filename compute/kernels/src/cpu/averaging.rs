//! Sums particles into their classes. This is the CPU twin of `add_aligned.wgsl`.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::{Image, Size};
use rayon::prelude::*;

use super::fft::RealFft;
use crate::averaging::{Averaging, class_starts, image_of};
use crate::lanes::{ROUNDER, each};

/// This many pixels are interpolated at once.
const LANES: usize = 8;

/// Each sum takes its particles in order, so the result does not depend on the threads.
pub fn sum_classes(averaging @ &Averaging { side, points, particles, classes }: &Averaging) -> Vec<Image> {
    let fft = RealFft::new(Size::square(side));
    let sum = |ends: &[u32]| {
        let mut sum = Image::zeros(Size::square(side));
        for (spectrum, pose) in &particles[ends[0] as usize..ends[1] as usize] {
            let image = image_of(spectrum, points, side, &fft);
            dispatch!(Level::new(), simd => add(simd, &mut sum, &image, averaging.in_pixels(pose)));
        }
        sum
    };
    class_starts(particles, classes).par_windows(2).with_max_len(1).map(sum).collect()
}

#[simd]
fn add<S: Simd>(_: S, sum: &mut Image, image: &Image, pose: [f32; 4]) {
    let (side, [centre_x, centre_y, cos, sin]) = (image.size.width, pose);
    let half = (side / 2) as f32;
    for (row, sums) in sum.pixels.chunks_mut(side).enumerate() {
        let y = row as f32 - half;
        let chord = (half * half - y * y).sqrt() as usize;
        for (run, sums) in sums[side / 2 - chord..side / 2 + chord].chunks_mut(LANES).enumerate() {
            let x: [f32; LANES] = each(|at| ((run * LANES + at) as i32 - chord as i32) as f32);
            let from = [each(|at| centre_x + cos * x[at] + sin * y), each(|at| centre_y - sin * x[at] + cos * y)];
            for (sum, value) in sums.iter_mut().zip(interpolated(image, &from)) {
                *sum += value;
            }
        }
    }
}

/// Interpolates a square image at these places along x and y, and gives 0 for those outside it.
#[inline(always)]
fn interpolated(image: &Image, [x, y]: &[[f32; LANES]; 2]) -> [f32; LANES] {
    let (side, last) = (image.size.width, (image.size.width - 1) as f32);
    let shares: [f32; LANES] = each(|at| f32::from((x[at] >= 0.0) & (x[at] < last) & (y[at] >= 0.0) & (y[at] < last)));
    let [left, top]: [[f32; LANES]; 2] =
        [each(|at| (x[at] * shares[at]).floor()), each(|at| (y[at] * shares[at]).floor())];
    let (firsts, mut near): ([f32; LANES], _) =
        (each(|at| top[at] * side as f32 + left[at] + ROUNDER), [[0.0; LANES]; 4]);
    for at in 0..LANES {
        let pixels = &image.pixels[(firsts[at].to_bits() - ROUNDER.to_bits()) as usize..][..side + 2];
        [near[0][at], near[1][at], near[2][at], near[3][at]] = [pixels[0], pixels[1], pixels[side], pixels[side + 1]];
    }
    let mix = |a: f32, b: f32, share: f32| a + share * (b - a);
    let along = |row: usize, at: usize| mix(near[row][at], near[row + 1][at], x[at] - left[at]);
    each(|at| shares[at] * mix(along(0, at), along(2, at), y[at] - top[at]))
}
