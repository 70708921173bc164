//! An image with its scale.

use nilas_formats::{Image, Size};
use nilas_kernels::Device;
use nilas_kernels::cpu::fft::largest_prime_factor;

/// Pixels this oblong give 2 Å of astigmatism for each µm of defocus.
const SQUARE_ENOUGH: f64 = 1e-4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Micrograph {
    pub image: Image,
    pub pixel_size_a: f64,
}

impl Micrograph {
    /// The same field of view with pixels of about `pixel_size_a`, or as it is if they are that coarse already.
    pub fn coarsened(&self, device: &dyn Device, pixel_size_a: f64) -> nilas_kernels::Result<Self> {
        let size = coarser_size(self.image.size, pixel_size_a / self.pixel_size_a);
        let pixel_size_a = self.pixel_size_a * self.image.size.width as f64 / size.width as f64;
        Ok(Self { image: device.resample(&self.image, size)?, pixel_size_a })
    }
}

/// An even size near `size / factor` and never larger than `size`.
///
/// A Fourier crop to whole pixels makes them slightly oblong, which a CTF fit would report as astigmatism. So of the
/// sizes up to 6% larger this takes one with square pixels, and among those the quickest to transform.
pub(crate) fn coarser_size(size: Size, factor: f64) -> Size {
    let even = |length: f64, most: usize| (2 * (length / 2.0).round().max(1.0) as usize).min(most);
    let aspect = size.height as f64 / size.width as f64;
    let [narrowest, widest] = [1.0, 1.06].map(|share| even(size.width as f64 / factor * share, size.width));
    let sizes = (narrowest..=widest).step_by(2).map(|width| Size::new(width, even(width as f64 * aspect, size.height)));
    let flaws = |candidate: &Size| {
        let oblong = (candidate.height as f64 / candidate.width as f64 / aspect - 1.0).abs();
        ((oblong / SQUARE_ENOUGH) as u64, largest_prime_factor(candidate.width * candidate.height))
    };
    sizes.min_by_key(flaws).expect("the narrowest is one")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coarser_pixels_stay_square() {
        for (width, height, factor) in
            [(2880, 2046, 1.132), (5760, 4092, 1.446), (3838, 3710, 1.356), (4096, 4096, 1.8)]
        {
            let size = coarser_size(Size::new(width, height), factor);
            let [across, down] = [width as f64 / size.width as f64, height as f64 / size.height as f64];
            assert!(
                (across / down - 1.0).abs() < SQUARE_ENOUGH && (0.93..1.001).contains(&(across / factor)),
                "{size}"
            );
        }
        assert_eq!(coarser_size(Size::new(301, 200), 0.8), Size::new(301, 200));
    }
}
