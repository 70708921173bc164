//! An image with its pixel size.

use std::borrow::Cow;

use nilas_formats::{Image, Size};
use nilas_kernels::Device;
use nilas_kernels::cpu::fft::{Spectrum, largest_prime_factor};
use nilas_kernels::image::LoadedImage;

/// Pixels count as square if their sides differ by less than this fraction, which gives 2 Å of false astigmatism for
/// each µm of defocus.
const MAX_ANISOTROPY: f64 = 1e-4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Micrograph {
    pub image: Image,
    pub pixel_size_a: f64,
}

/// This is a micrograph on a device.
pub struct LoadedMicrograph {
    pub image: Box<dyn LoadedImage>,
    pub pixel_size_a: f64,
}

impl LoadedMicrograph {
    pub fn fetch(self) -> nilas_kernels::Result<Micrograph> {
        Ok(Micrograph { image: self.image.into_image()?, pixel_size_a: self.pixel_size_a })
    }
}

impl Micrograph {
    pub fn load_on(self, device: &dyn Device) -> nilas_kernels::Result<LoadedMicrograph> {
        Ok(LoadedMicrograph { image: device.load_image(Cow::Owned(self.image))?, pixel_size_a: self.pixel_size_a })
    }
    /// Applies a Gaussian filter that halves the amplitude at this resolution.
    pub fn low_passed(&self, resolution_a: f64) -> Self {
        let (mut spectrum, pixels) = (Spectrum::of(&self.image), (resolution_a / self.pixel_size_a) as f32);
        spectrum.map(|x, y, value| value * (-(x * x + y * y) * pixels * pixels).exp2());
        Self { image: spectrum.into_image(), pixel_size_a: self.pixel_size_a }
    }

    /// Fourier-crops to pixels of about `pixel_size_a`, keeping the field of view. Pixels that are that coarse already
    /// stay as they are.
    pub fn coarsened(&self, device: &dyn Device, pixel_size_a: f64) -> nilas_kernels::Result<Self> {
        let size = coarser_size(self.image.size, pixel_size_a / self.pixel_size_a);
        let pixel_size_a = self.pixel_size_a * self.image.size.width as f64 / size.width as f64;
        Ok(Self { image: device.resample(&self.image, size)?, pixel_size_a })
    }
}

/// Returns an even size near `size / factor` and never larger than `size`.
///
/// A Fourier crop to whole pixels makes them slightly non-square, which a CTF fit would report as astigmatism. So, of
/// the sizes up to 6% larger, this takes one with square pixels, and among those the fastest to transform.
pub(crate) fn coarser_size(size: Size, factor: f64) -> Size {
    let even = |length: f64, max: usize| (2 * (length / 2.0).round().max(1.0) as usize).min(max);
    let aspect = size.height as f64 / size.width as f64;
    let [narrowest, widest] = [1.0, 1.06].map(|fraction| even(size.width as f64 / factor * fraction, size.width));
    let sizes = (narrowest..=widest).step_by(2).map(|width| Size::new(width, even(width as f64 * aspect, size.height)));
    let cost = |candidate: &Size| {
        let anisotropy = (candidate.height as f64 / candidate.width as f64 / aspect - 1.0).abs();
        ((anisotropy / MAX_ANISOTROPY) as u64, largest_prime_factor(candidate.width * candidate.height))
    };
    sizes.min_by_key(cost).expect("the narrowest is one")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_low_pass_halves_a_wave_of_its_resolution() {
        let image = Image::from_fn(Size::square(64), |x, _| (x as f32 * std::f32::consts::TAU / 8.0).cos());
        let filtered = Micrograph { image, pixel_size_a: 2.5 }.low_passed(20.0);
        assert!((filtered.image.at(0, 0) - 0.5).abs() < 1e-4);
    }

    #[test]
    fn coarser_pixels_stay_square() {
        for (width, height, factor) in
            [(2880, 2046, 1.132), (5760, 4092, 1.446), (3838, 3710, 1.356), (4096, 4096, 1.8)]
        {
            let size = coarser_size(Size::new(width, height), factor);
            let [across, down] = [width as f64 / size.width as f64, height as f64 / size.height as f64];
            assert!(
                (across / down - 1.0).abs() < MAX_ANISOTROPY && (0.93..1.001).contains(&(across / factor)),
                "{size}"
            );
        }
        assert_eq!(coarser_size(Size::new(301, 200), 0.8), Size::new(301, 200));
    }
}
