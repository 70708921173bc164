//! A field weighted by its CTF over its noise, which is what templates are correlated with.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::Spectrum;

use super::cells::{CELLS_PER_DIAMETER, cell_means, cell_value};
use super::field::Field;
use super::mask::Mask;
use super::raster::parallel_image;
use super::rings::{Rings, ring_means, ring_of};
use super::separable::{blurred, trend};

/// Shading broader than this many diameters is taken out.
const SHADING_SIGMA: f32 = 1.2;
/// The noise spectrum is smoothed over this many rings.
const SPECTRUM_SIGMA: f32 = 3.0;
/// The noise is measured locally over this many diameters.
const UNREST_SIGMA: f32 = 0.5;
/// The edges are faded over this distance, or two pixels, as aligning frames and cropping leave stripes along them.
const FADE_A: f64 = 15.0;

pub struct Whitened {
    /// Its product with a template, over the root of the template's power times `precision`, is that template's score.
    pub weighted: Image,
    /// CTF² over the power of the noise.
    pub precision: Rings,
    /// For each cell, the variance of the noise round it over the mean variance, but at least 1.
    pub unrest: Image,
}

impl Whitened {
    /// All that is neither masked nor in the image of the known `particles` counts as noise.
    pub fn new(field: &Field, mask: &Mask, particles: Option<&Image>) -> Self {
        let (size, weights) = (field.size(), weights(field, mask));
        let unexplained = |x, y| field.contrast.at(x, y) - particles.map_or(0.0, |image| image.at(x, y));
        let shading =
            trend(&cell_means(size, |x, y| unexplained(x, y) * weights.at(x, y)), SHADING_SIGMA * CELLS_PER_DIAMETER);
        let flat = |value: f32, x, y| (value - cell_value(&shading, [x as f32, y as f32])) * weights.at(x, y);
        let noise = field.spectrum(|x, y| flat(unexplained(x, y), x, y));
        let coverage = cell_means(size, |x, y| weights.at(x, y).powi(2));
        let whitening = whitening(&noise, coverage.mean() as f32 * size.area() as f32, field.band);
        let squares = ring_means(field.padded, |index| field.transfer[index].powi(2));
        let precision = Rings(squares.iter().zip(&whitening.0).map(|([square, _], weight)| square * weight).collect());
        let (mut all, unrest) = match particles {
            Some(_) => (
                field.spectrum(|x, y| flat(field.contrast.at(x, y), x, y)),
                unrest(field, noise, &whitening, &coverage),
            ),
            None => (noise, Image::new(Size::square(1), vec![1.0])),
        };
        whitening.apply(&mut all);
        Self { weighted: field.through_ctf(all), precision, unrest }
    }
}

/// From 1 in the clear to 0 under the mask and at the edges.
fn weights(field: &Field, mask: &Mask) -> Image {
    let clear = Image::new(mask.size, mask.is_masked.iter().map(|&is_masked| f32::from(!is_masked)).collect());
    let (Size { width, height }, fade) = (field.size(), (FADE_A / field.pixel_size_a).max(2.0) as f32);
    parallel_image(field.size(), |x, y| {
        let inside = x.min(y).min(width - 1 - x).min(height - 1 - y);
        cell_value(&clear, [x as f32, y as f32]) * (inside as f32 / fade).min(1.0)
    })
}

/// One over the power of noise that covers this many pixels, within the band.
fn whitening(noise: &Spectrum, area: f32, band: f32) -> Rings {
    let power = ring_means(noise.size, |index| noise.values[index].norm_sqr() / area);
    Rings::from_fn(|k| {
        let [sum, weight] = power.iter().enumerate().fold([0.0; 2], |[sum, weight], (ring, &[power, count])| {
            let tap = count * (-0.5 * ((ring as f32 - ring_of(k, 0.0) as f32) / SPECTRUM_SIGMA).powi(2)).exp();
            [sum + tap * power, weight + tap]
        });
        if k <= band && sum > 0.0 { weight / sum } else { 0.0 }
    })
}

/// Measures the noise as a compact body's template would see it.
fn unrest(field: &Field, mut noise: Spectrum, whitening: &Rings, coverage: &Image) -> Image {
    Rings(Rings::of_a_body().0.iter().zip(&whitening.0).map(|(body, weight)| body * weight).collect())
        .apply(&mut noise);
    let seen = field.through_ctf(noise);
    let mut power = blurred(&cell_means(field.size(), |x, y| seen.at(x, y).powi(2)), UNREST_SIGMA * CELLS_PER_DIAMETER);
    let usual = (power.mean() / coverage.mean()) as f32;
    power.pixels.iter_mut().for_each(|power| *power = (*power / usual).max(1.0));
    power
}
