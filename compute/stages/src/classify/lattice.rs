//! The Fourier coefficients of a box, from the lowest frequency up, so that any band is a prefix of them.

use std::ops::Range;

use nilas_formats::{Image, Size};
use nilas_kernels::averaging::{centring_sign, image_of, indices_of};
use nilas_kernels::cpu::fft::{FftScratch, RealFft, Spectrum};
use nilas_kernels::steerable::MirroredPair;

/// A ring holds the lattice points whose radii round to the same multiple of half a cycle per box.
#[derive(Clone, Debug)]
pub struct Ring {
    pub points: Range<usize>,
    /// The mean radius of the points is in cycles per box.
    pub radius: f32,
    /// The ring's points stand for this many coefficients of the whole Fourier plane.
    pub multiplicity: f32,
}

/// The lattice holds the Fourier points of one quadrant inside the Nyquist circle. The origin is left out, as a
/// particle's mean is arbitrary.
pub struct Lattice {
    /// The images that are transformed have this size in pixels, which is even.
    pub side: usize,
    pub points: Vec<[u32; 2]>,
    pub rings: Vec<Ring>,
    fft: RealFft,
}

pub fn radius([kx, ky]: [u32; 2]) -> f32 {
    ((kx * kx + ky * ky) as f32).sqrt()
}

/// Returns how many coefficients of the whole plane a point stands for.
pub fn multiplicity([kx, ky]: [u32; 2]) -> f32 {
    if kx == 0 || ky == 0 { 2.0 } else { 4.0 }
}

impl Lattice {
    pub fn new(side: usize) -> Self {
        let half = (side / 2) as u32;
        let ring_of = |point: &[u32; 2]| (2.0 * radius(*point)).round() as usize;
        let quadrant = (1..half * half).map(|index| [index / half, index % half]);
        let mut points: Vec<_> = quadrant.filter(|point| ring_of(point) < side).collect();
        points.sort_by_key(ring_of);
        let mut rings: Vec<Ring> = Vec::new();
        for members in points.chunk_by(|a, b| ring_of(a) == ring_of(b)) {
            let start = rings.last().map_or(0, |ring| ring.points.end);
            rings.push(Ring {
                points: start..start + members.len(),
                radius: members.iter().copied().map(radius).sum::<f32>() / members.len() as f32,
                multiplicity: members.iter().copied().map(multiplicity).sum(),
            });
        }
        Self { side, points, rings, fft: RealFft::new(Size::square(side)) }
    }

    /// Returns how many rings lie within a radius.
    pub fn rings_within(&self, radius: f32) -> usize {
        self.rings.partition_point(|ring| ring.radius <= radius)
    }

    /// Returns the points of the first `rings` rings.
    pub fn points_of(&self, rings: usize) -> &[[u32; 2]] {
        &self.points[..self.rings[rings - 1].points.end]
    }

    /// Averages a value, given by point index, over each of the first `rings` rings.
    pub fn ring_means(&self, rings: usize, value: impl Fn(usize) -> f32) -> Vec<f32> {
        let weighted = |point: usize| multiplicity(self.points[point]) * value(point);
        self.rings[..rings]
            .iter()
            .map(|ring| ring.points.clone().map(weighted).sum::<f32>() / ring.multiplicity)
            .collect()
    }

    /// Multiplies each ring of a spectrum by its factor.
    pub fn filter(&self, spectrum: &mut [MirroredPair], factors: impl IntoIterator<Item = f32>) {
        for (ring, factor) in self.rings.iter().zip(factors) {
            spectrum[ring.points.clone()].as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// Does as [`image_of`] does.
    pub fn image(&self, spectrum: &[MirroredPair]) -> Image {
        image_of(spectrum, &self.points, self.side, &self.fft)
    }

    /// Computes the spectrum of an image, as the inverse of [`Self::image`].
    pub fn spectrum(&self, image: &Image) -> Vec<MirroredPair> {
        let mut plane = Spectrum::zeros(image.size).values;
        self.fft.forward_serial(&image.pixels, &mut plane, &mut FftScratch::default());
        let values =
            |&point| indices_of(point, self.side).map(|place| plane[place] * centring_sign(point) / self.side as f32);
        self.points.iter().map(values).collect()
    }
}
