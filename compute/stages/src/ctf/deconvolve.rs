//! A preview with the CTF undone, in which particles look solid instead of outlined.

use nilas_kernels::cpu::fft::Spectrum;

use super::spectrum::made_finite;
use crate::Micrograph;
use crate::optics::{Ctf, Defocus, Optics};

/// The assumed signal-to-noise ratio before the CTF: its value at zero frequency, and the length of its exponential fall.
const PEAK_SNR: f32 = 300.0;
const SNR_DECAY_A: f32 = 110.0;
/// Shading broader than this is uneven ice and lighting, and is taken out.
const BROADEST_DETAIL_A: f32 = 800.0;

/// A Wiener filter with an assumed spectrum, for the eye only. Protein stays dark, and the mean becomes zero.
pub fn deconvolve(micrograph: &Micrograph, optics: &Optics, defocus: &Defocus) -> Micrograph {
    let (ctf, pixel_size_a) = (Ctf::new(optics, defocus), micrograph.pixel_size_a as f32);
    let mut spectrum = Spectrum::of(&made_finite(micrograph).image);
    spectrum.map(|x, y, value| {
        let (kx, ky) = (x / pixel_size_a, y / pixel_size_a);
        let k = (kx * kx + ky * ky).sqrt();
        let (transfer, snr) = (ctf.at(kx, ky), PEAK_SNR * (-SNR_DECAY_A * k).exp());
        let high_pass = 1.0 - (-(BROADEST_DETAIL_A * k).powi(2)).exp();
        value * (high_pass * transfer * snr / (transfer * transfer * snr + 1.0))
    });
    Micrograph { image: spectrum.into_image(), pixel_size_a: micrograph.pixel_size_a }
}
