//! Defines the work that sums particles into their classes, each in its pose.

use nilas_formats::{Image, Size};

use crate::cpu::fft::{FftScratch, RealFft, Spectrum, index_of};
use crate::steerable::{Candidate, MirroredPair};

/// The result has one image for each class. It is made by bilinear interpolation, and only the circle inscribed in the
/// box is filled.
pub struct Averaging<'a> {
    /// The boxes have this many pixels a side, which is even.
    pub side: usize,
    /// The spectra are sampled at these frequencies (kx, ky), in cycles per box, and are zero elsewhere.
    pub points: &'a [[u32; 2]],
    /// Each particle has its spectrum and its pose. They must be sorted by the class of the pose.
    pub particles: &'a [(&'a [MirroredPair], Candidate)],
    pub classes: usize,
}

impl Averaging<'_> {
    /// Returns a pose's centre in pixels, and the cosine and sine of its angle.
    pub(crate) fn in_pixels(&self, pose: &Candidate) -> [f32; 4] {
        let ([x, y], (sin, cos)) = (pose.centre.map(|part| (0.5 + part) * self.side as f32), pose.angle_rad.sin_cos());
        [x, y, cos, sin]
    }
}

/// Returns the index of each class's first particle, followed by the number of particles.
pub(crate) fn class_starts(particles: &[(&[MirroredPair], Candidate)], classes: usize) -> Vec<u32> {
    (0..=classes as u32).map(|class| particles.partition_point(|(_, pose)| pose.class < class) as u32).collect()
}

/// Transforms a spectrum at these points to an image of this side. The spectrum's phase origin is the centre of the
/// box, and the transform preserves power.
pub fn image_of(spectrum: &[MirroredPair], points: &[[u32; 2]], side: usize, fft: &RealFft) -> Image {
    let mut image = Image::zeros(Size::square(side));
    let mut plane = Spectrum::zeros(image.size).values;
    for (&point, values) in points.iter().zip(spectrum) {
        for (place, value) in indices_of(point, side).into_iter().zip(values) {
            plane[place] = value * centring_sign(point);
        }
    }
    fft.inverse_serial(&mut plane, &mut image.pixels, 1.0 / side as f32, &mut FftScratch::default());
    image
}

/// Returns the indices of a point and of its mirror image in a [`Spectrum`] of this height.
#[inline]
pub fn indices_of([kx, ky]: [u32; 2], height: usize) -> [usize; 2] {
    [ky as isize, -(ky as isize)].map(|ky| kx as usize * height + index_of(ky, height))
}

/// This factor moves the phase origin between a box's corner and its centre.
#[inline]
pub fn centring_sign([kx, ky]: [u32; 2]) -> f32 {
    if (kx + ky) % 2 == 0 { 1.0 } else { -1.0 }
}
