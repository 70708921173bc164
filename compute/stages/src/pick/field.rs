//! A micrograph made ready for matching: scaled to the particle, flattened, and weighted by its CTF over its noise.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{Spectrum, frequency, largest_prime_factor};
use nilas_kernels::{Device, Result};
use rayon::prelude::*;

use super::View;
use super::cells::{CELLS_PER_DIAMETER, cell_means, cell_value};
use super::raster::{blurred, cubic_at, parallel_image, quantile};
use super::rings::{RINGS, Rings, ring_of};
use super::template::{RADIUS, REACH};
use crate::optics::{Ctf, Defocus, Optics};

/// The highest frequency used, in cycles a pixel. Interpolation would blur what lies beyond.
const BAND: f32 = 0.42;
/// Shading broader than this many diameters is taken out.
const SHADING_SIGMA: f32 = 0.8;
/// Contrast is turned down where its power is more than this many times the usual, so that gold edges and frost
/// neither ring nor swamp the spectrum.
const LOUDEST: f32 = 4.0;
/// The noise spectrum is smoothed over this many rings.
const SPECTRUM_SIGMA: f32 = 3.0;
/// Without a fit, the CTF is the mean of those at these common defoci.
const USUAL_DEFOCI_A: [f64; 6] = [7e3, 10e3, 13e3, 16e3, 20e3, 25e3];
const USUAL_OPTICS: Optics = Optics { voltage_kv: 300.0, cs_mm: 2.7, amplitude_contrast: 0.1 };

pub struct Field {
    /// Its product with a template, over the root of the template's power times `precision`, is that template's score.
    pub weighted: Image,
    /// CTF² over the power of the noise.
    pub precision: Rings,
    /// For each cell, its brightness in units of the noise.
    pub levels: Image,
    /// For each cell, the power of the whitened image round it, which is 1 on the whole.
    pub unrest: Image,
    /// Along x and y, which differ by the rounding of the size.
    pub pixel_size_a: [f64; 2],
}

impl Field {
    /// `None` for a view that is blank, is not finite, or has no room for a particle.
    pub fn new(device: &dyn Device, view: &View, diameter_a: f64) -> Result<Option<Self>> {
        let (source, zoom) = (view.sum.image.size, view.sum.pixel_size_a * 2.0 * f64::from(RADIUS) / diameter_a);
        let [width, height] = [source.width, source.height].map(|length| (length as f64 * zoom).round() as usize);
        if width.min(height) <= 2 * REACH {
            return Ok(None);
        }
        let size = Size::new(width, height);
        let image = if zoom <= 1.0 { device.resample(&view.sum.image, size)? } else { enlarged(&view.sum.image, size) };
        let pixel_size_a = [source.width as f64 / width as f64, source.height as f64 / height as f64]
            .map(|step| step * view.sum.pixel_size_a);
        let noise = noise_level(&image);
        if !noise.is_normal() {
            return Ok(None);
        }
        let levels = cell_means(size, |x, y| image.at(x, y) / noise);
        let spectrum = Spectrum::of(&flattened(&image, noise, &levels));
        let whitening = whitening(&spectrum, size, BAND / zoom.max(1.0) as f32);
        let (weighted, precision) = weigh(spectrum.clone(), &whitening, view.ctf, pixel_size_a);
        let weighted = parallel_image(size, |x, y| weighted.at(x, y));
        Ok(Some(Self { weighted, precision, levels, unrest: unrest(spectrum, &whitening, size), pixel_size_a }))
    }

    pub fn size(&self) -> Size {
        self.weighted.size
    }

    pub fn position_a(&self, position: [f32; 2]) -> [f64; 2] {
        [0, 1].map(|axis| f64::from(position[axis]) * self.pixel_size_a[axis])
    }
}

fn enlarged(image: &Image, size: Size) -> Image {
    let steps = [image.size.width as f32 / size.width as f32, image.size.height as f32 / size.height as f32];
    parallel_image(size, |x, y| cubic_at(image, [x as f32 * steps[0], y as f32 * steps[1]]))
}

/// The deviation of white noise with as much fine detail as the busier parts have, since gold may leave most blank.
fn noise_level(image: &Image) -> f32 {
    let inner = Size::new(image.size.width - 1, image.size.height - 1);
    let detail = cell_means(inner, |x, y| {
        (image.at(x, y) - image.at(x + 1, y) - image.at(x, y + 1) + image.at(x + 1, y + 1)).abs() / 2.0
    });
    quantile(detail.pixels, 0.8)
}

/// Protein positive, without shading, in units of the noise, and padded with zeros to a size that is quick to transform.
fn flattened(image: &Image, noise: f32, levels: &Image) -> Image {
    let shading = blurred(levels, SHADING_SIGMA * CELLS_PER_DIAMETER);
    let contrast =
        parallel_image(image.size, |x, y| cell_value(&shading, [x as f32, y as f32]) - image.at(x, y) / noise);
    let mut gains = blurred(&cell_means(image.size, |x, y| contrast.at(x, y).powi(2)), 0.4 * CELLS_PER_DIAMETER);
    let loudest = LOUDEST * quantile(gains.pixels.iter().copied(), 0.5).max(1.0);
    gains.pixels.iter_mut().for_each(|power| *power = (loudest / power.max(loudest)).sqrt());
    let quick = |length: usize| (length + REACH..).find(|&length| largest_prime_factor(length) <= 5);
    let [width, height] = [image.size.width, image.size.height].map(|length| quick(length).expect("a power of two is"));
    parallel_image(Size::new(width, height), |x, y| {
        let is_inside = x < image.size.width && y < image.size.height;
        if is_inside { contrast.at(x, y) * cell_value(&gains, [x as f32, y as f32]) } else { 0.0 }
    })
}

/// The mean in each ring of a value at each index of a spectrum, and the number of values.
fn ring_means(size: Size, value_at: impl Fn(usize, [f32; 2]) -> f32 + Sync) -> Vec<[f32; 2]> {
    let Size { width, height } = size;
    let of_column = |x: usize| {
        let mut sums = [[0.0; 2]; RINGS];
        for y in 0..height {
            let [kx, ky] = [x as f32 / width as f32, frequency(y, height) as f32 / height as f32];
            if let Some([sum, count]) = sums.get_mut(ring_of(kx, ky)) {
                (*sum, *count) = (*sum + value_at(x * height + y, [kx, ky]), *count + 1.0);
            }
        }
        sums
    };
    let columns: Vec<_> = (0..=width / 2).into_par_iter().map(of_column).collect();
    let total = |ring: usize, part: usize| columns.iter().map(|sums| sums[ring][part]).sum::<f32>();
    (0..RINGS).map(|ring| [total(ring, 0) / total(ring, 1).max(1.0), total(ring, 1)]).collect()
}

/// One over the power of the image, within the band. The particles count as noise, as they are to their neighbours.
fn whitening(spectrum: &Spectrum, unpadded: Size, band: f32) -> Rings {
    let power = ring_means(spectrum.size, |index, _| spectrum.values[index].norm_sqr() / unpadded.area() as f32);
    Rings::from_fn(|k| {
        let [sum, weight] = power.iter().enumerate().fold([0.0; 2], |[sum, weight], (ring, &[power, count])| {
            let tap = count * (-0.5 * ((ring as f32 - ring_of(k, 0.0) as f32) / SPECTRUM_SIGMA).powi(2)).exp();
            [sum + tap * power, weight + tap]
        });
        if k <= band && sum > 0.0 { weight / sum } else { 0.0 }
    })
}

fn weigh(mut spectrum: Spectrum, whitening: &Rings, ctf: Option<Ctf>, pixel_size_a: [f64; 2]) -> (Image, Rings) {
    let usual = |defocus_a| Ctf::new(&USUAL_OPTICS, &Defocus { u_a: defocus_a, v_a: defocus_a, ..Defocus::default() });
    let ctfs = ctf.map_or_else(|| USUAL_DEFOCI_A.map(usual).into(), |ctf| vec![ctf]);
    let [across, down] = pixel_size_a.map(|size| size as f32);
    let transfer =
        |kx: f32, ky: f32| ctfs.iter().map(|ctf| ctf.at(kx / across, ky / down)).sum::<f32>() / ctfs.len() as f32;
    let squares = ring_means(spectrum.size, |_, [kx, ky]| transfer(kx, ky).powi(2));
    spectrum.map(|kx, ky, value| value * (transfer(kx, ky) * whitening.at(ring_of(kx, ky))));
    (
        spectrum.into_image(),
        Rings(squares.iter().zip(&whitening.0).map(|(square, weight)| square[0] * weight).collect()),
    )
}

fn unrest(mut spectrum: Spectrum, whitening: &Rings, unpadded: Size) -> Image {
    spectrum.map(|kx, ky, value| value * whitening.at(ring_of(kx, ky)).sqrt());
    let white = spectrum.into_image();
    let mut power = blurred(&cell_means(unpadded, |x, y| white.at(x, y).powi(2)), CELLS_PER_DIAMETER);
    let mean = power.mean() as f32;
    power.pixels.iter_mut().for_each(|power| *power /= mean);
    power
}
