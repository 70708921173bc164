//! The noise in the particles' images, by spatial frequency.
//!
//! The whole power of a box counts as noise. The molecule adds little to it except at the lowest frequencies, where
//! neighbours and uneven ice make a cautious weight the right one.

use std::ops::Range;

use nilas_formats::Image;
use nilas_kernels::cpu::fft::{FftScratch, RealFft, Spectrum, frequency};

use super::Result;
use crate::classify::Particles;

/// The spectrum is the median of at most this many particles.
const SAMPLE: usize = 400;
/// A box's noise level is measured up to this frequency in 1/Å, or most of the way to Nyquist if that is lower.
const LEVEL_LIMIT_PER_A: f32 = 0.25;
/// A stack that has been low-pass filtered has no power at all in its outer shells.
const MIN_DENSITY: f32 = 1e-3;

pub struct Noise {
    /// Each box is scaled to a mean power density of 1 in this band, in 1/Å.
    level_band: Range<f32>,
    /// The power densities of the scaled boxes lie this many 1/Å apart, from zero.
    step_per_a: f32,
    densities: Vec<f32>,
    /// This is the median of the boxes' [`Self::level`].
    pub usual_level: f32,
}

/// This is the Fourier transform of one box, divided by its number of pixels.
pub struct BoxSpectrum {
    pub spectrum: Spectrum,
    pub extent_a: f32,
}

impl BoxSpectrum {
    pub fn new(image: &Image, pixel_size_a: f64) -> Self {
        let (mut spectrum, scale) = (Spectrum::zeros(image.size), 1.0 / image.size.area() as f32);
        RealFft::new(image.size).forward_serial(&image.pixels, &mut spectrum.values, &mut FftScratch::default());
        spectrum.values.iter_mut().for_each(|value| *value *= scale);
        Self { spectrum, extent_a: (image.size.width as f64 * pixel_size_a) as f32 }
    }

    /// Gives the frequency (kx, ky) in 1/Å and the power density of each coefficient below Nyquist along both axes.
    fn densities(&self) -> impl Iterator<Item = ([f32; 2], f32)> {
        let (side, per_a, area) = (self.spectrum.size.height, self.extent_a.recip(), self.extent_a.powi(2));
        self.spectrum.values.chunks(side).take(side.div_ceil(2)).enumerate().flat_map(move |(x, column)| {
            let k = move |y| [x as f32 * per_a, frequency(y, side) as f32 * per_a];
            column.iter().enumerate().map(move |(y, value)| (k(y), value.norm_sqr() * area))
        })
    }
}

impl Noise {
    pub fn measure(particles: &Particles, rows: &[usize]) -> Result<Self> {
        let coarsest_a = particles.groups.iter().map(|group| group.pixel_size_a).fold(0.0, f64::max);
        let (limit, first) = (LEVEL_LIMIT_PER_A.min(0.4 / coarsest_a as f32), particles.group_of(0));
        let step_per_a = (first.box_px as f64 * first.pixel_size_a).recip() as f32;
        let mut noise = Self { level_band: 0.4 * limit..limit, step_per_a, densities: Vec::new(), usual_level: 1.0 };
        let sample: Vec<_> = rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE)).collect();
        let measured = particles.map(&sample, |row, image| {
            let spectrum = BoxSpectrum::new(&image, particles.group_of(row).pixel_size_a);
            (noise.level(particles, row, &spectrum), noise.shell_densities(particles, row, &spectrum))
        })?;
        let of_shell = |shell: usize| {
            let scaled = measured.iter().filter_map(|(level, shells)| Some(shells.get(shell)? / level.powi(2)));
            median(scaled.filter(|it| it.is_finite()).collect()).unwrap_or(1.0).max(MIN_DENSITY)
        };
        noise.densities = (0..measured.iter().map(|it| it.1.len()).max().unwrap_or(0)).map(of_shell).collect();
        noise.densities[0] = noise.densities[1];
        noise.usual_level = median(measured.iter().map(|it| it.0).collect()).unwrap_or(1.0);
        Ok(noise)
    }

    /// Returns the power density of a scaled box's noise at a frequency in 1/Å.
    pub fn density(&self, frequency_per_a: f32) -> f32 {
        let place = (frequency_per_a / self.step_per_a).min((self.densities.len() - 1) as f32);
        let below = (place as usize).min(self.densities.len() - 2);
        self.densities[below] + (self.densities[below + 1] - self.densities[below]) * (place - below as f32)
    }

    /// Returns the number by which a box is divided, so that all boxes have the same noise.
    pub fn level(&self, particles: &Particles, row: usize, spectrum: &BoxSpectrum) -> f32 {
        let (squares, filter) = (self.level_band.start.powi(2)..self.level_band.end.powi(2), filter_of(particles, row));
        let in_band = spectrum.densities().filter(|([kx, ky], _)| squares.contains(&(kx * kx + ky * ky)));
        let (sum, count) = in_band.fold((0.0, 0.0), |(sum, count), (k, density)| (sum + density, count + filter(k)));
        (sum / count).sqrt().max(f32::MIN_POSITIVE)
    }

    fn shell_densities(&self, particles: &Particles, row: usize, spectrum: &BoxSpectrum) -> Vec<f32> {
        let nyquist_per_a = 0.5 / particles.group_of(row).pixel_size_a as f32;
        let (mut sums, filter) =
            (vec![[0.0; 2]; (nyquist_per_a / self.step_per_a) as usize], filter_of(particles, row));
        for (k, density) in spectrum.densities() {
            if let Some([sum, count]) = sums.get_mut((k[0].hypot(k[1]) / self.step_per_a + 0.5) as usize) {
                (*sum, *count) = (*sum + density, *count + filter(k));
            }
        }
        sums.into_iter().map(|[sum, count]| sum / count).collect()
    }
}

/// Returns the factor by which the making of the stack has changed the noise power at a frequency.
fn filter_of(particles: &Particles, row: usize) -> impl Fn([f32; 2]) -> f32 {
    let transfer = particles.transfer(row);
    move |[kx, ky]| if transfer.is_premultiplied() { transfer.at(kx, ky).1 } else { 1.0 }
}

pub fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
