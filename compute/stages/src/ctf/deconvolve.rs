//! A preview with the CTF undone, in which particles look solid instead of outlined.

use std::f32::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{Spectrum, frequency};
use nilas_kernels::lanes::{exp_of_minus, sine};
use num_complex::Complex32;
use rayon::prelude::*;

use super::outliers::clip_outliers;
use crate::Micrograph;
use crate::optics::{Ctf, Defocus, Optics};
use crate::volume::fast_side;

/// The assumed signal-to-noise ratio before the CTF is `PEAK_SNR·exp(−SNR_DECAY_A·k)`.
const PEAK_SNR: f32 = 80.0;
const SNR_DECAY_A: f32 = 75.0;
/// Shading broader than this comes from uneven ice and illumination, and is removed.
const BROADEST_DETAIL_A: f32 = 600.0;

/// Deconvolves a micrograph for display, by a Wiener filter with an assumed signal-to-noise ratio. Protein stays dark,
/// the mean becomes about zero, and the scale is arbitrary.
pub fn deconvolve(micrograph: &Micrograph, optics: &Optics, defocus: &Defocus) -> Micrograph {
    let (ctf, padded) = (Ctf::new(optics, defocus), padded(&clip_outliers(&micrograph.image)));
    let Size { width, height } = padded.size;
    let per_a = |cycles: isize, length: usize| (cycles as f64 / length as f64 / micrograph.pixel_size_a) as f32;
    let ky = Vec::from_iter((0..height).map(|y| per_a(frequency(y, height), height)));
    let mut spectrum = seamless_spectrum(&padded);
    spectrum.values.par_chunks_mut(height).enumerate().for_each(|(x, column)| {
        dispatch!(Level::new(), simd => filter_column(simd, column, ctf, per_a(x as isize, width), &ky));
    });
    let (filtered, size) = (spectrum.into_image(), micrograph.image.size);
    let rows = Vec::from_iter((0..size.height).map(|y| &filtered.row(y)[..size.width]));
    Micrograph { image: Image::new(size, rows.concat()), pixel_size_a: micrograph.pixel_size_a }
}

/// Mirrors the image at its far edges, up to a size whose FFT is fast.
fn padded(image: &Image) -> Image {
    let Size { width, height } = image.size;
    let size = Size::new(fast_side(width), fast_side(height));
    let mut pixels = Vec::with_capacity(size.area());
    for y in (0..height).chain((0..height).rev()).take(size.height) {
        pixels.extend_from_slice(image.row(y));
        pixels.extend(image.row(y).iter().rev().take(size.width - width));
    }
    Image::new(size, pixels)
}

#[simd]
fn filter_column<S: Simd>(_: S, column: &mut [Complex32], ctf: Ctf, kx: f32, ky: &[f32]) {
    for (value, &ky) in column.iter_mut().zip(ky) {
        let k = (kx * kx + ky * ky).sqrt();
        let (transfer, snr) = (sine(ctf.phase(kx, ky)), PEAK_SNR * exp_of_minus(SNR_DECAY_A * k));
        let high_pass = 1.0 - exp_of_minus((BROADEST_DETAIL_A * k).powi(2));
        *value *= high_pass * transfer * snr / (transfer * transfer * snr + 1.0);
    }
}

/// Returns the spectrum of the image's periodic component, without the smooth part that makes opposite edges differ
/// (Moisan 2011). Filtering would otherwise turn that difference into bright and dark borders.
fn seamless_spectrum(image: &Image) -> Spectrum {
    let Size { width, height } = image.size;
    // The jumps lie only along the edges, so their spectrum follows from that of one column and one row.
    let across = spectrum_of_line((0..height).map(|y| image.at(width - 1, y) - image.at(0, y)));
    let down = spectrum_of_line((0..width).map(|x| image.at(x, height - 1) - image.at(x, 0)));
    let (along_x, along_y, mut spectrum) = (edge_factors(width), edge_factors(height), Spectrum::of(image));
    spectrum.values.par_chunks_mut(height).zip(along_x).zip(down).for_each(|((column, x), down)| {
        for ((value, y), across) in column.iter_mut().zip(&along_y).zip(&across) {
            // The Laplacian is -|x|² - |y|², and is 0 only where the jumps' spectrum is.
            *value += (across * x + down * y) / (x.norm_sqr() + y.norm_sqr()).max(f32::MIN_POSITIVE);
        }
    });
    spectrum
}

fn spectrum_of_line(values: impl Iterator<Item = f32>) -> Vec<Complex32> {
    let values = Vec::from_iter(values);
    Spectrum::of(&Image::new(Size::new(1, values.len()), values)).values
}

/// Returns the spectrum of a line with 1 at its first pixel and -1 at its last.
fn edge_factors(length: usize) -> Vec<Complex32> {
    (0..length).map(|at| 1.0 - Complex32::cis(TAU * frequency(at, length) as f32 / length as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slope_leaves_no_step_between_opposite_edges_and_a_wave_stays() {
        let wave = |x: usize| (TAU * (x as f32 + 0.5) / 8.0).cos();
        let image = Image::from_fn(Size::new(48, 31), |x, y| 0.5 * x as f32 - 0.25 * y as f32 + wave(x));
        let seamless = seamless_spectrum(&image).into_image();
        // A periodic slope keeps one pixel's rise over the whole image.
        let expected = |x: usize, y: usize| 0.5 * x as f32 / 48.0 - 0.25 * y as f32 / 31.0 + wave(x) - wave(0);
        for (x, y) in [(47, 0), (0, 30), (20, 11)] {
            assert!((seamless.at(x, y) - seamless.at(0, 0) - expected(x, y)).abs() < 1e-3, "{x}, {y}");
        }
    }
}
