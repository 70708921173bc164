//! Defines the work that turns particles' boxes into samples of their spectra.
//!
//! Each box is padded, transformed, scaled to a common noise level, centred, and multiplied by its CTF and by the inverse
//! of its noise. A window round the molecule is then cut out and transformed again.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nilas_formats::Image;
use num_complex::Complex32;

use crate::lanes::{ROUNDER, each};
use crate::transfer::Transfer;

/// A window blurs a spectrum by about this many of its cycles to either side.
const WINDOW_BLUR: f32 = 0.3;

/// This hands over the images of some boxes, in order and on the calling thread.
pub type ReadBoxes<'a> = dyn Fn(Range<usize>, &mut dyn FnMut(Image)) -> nilas_formats::Result<()> + Sync + 'a;

/// The result has a list of words for each box. They are a [`Sample`](crate::slices::Sample) or a [`Quadrature`] at
/// (kx, ky) and another at (kx, -ky), for each point.
pub struct Sampling<'a> {
    pub boxes: &'a [ParticleBox<'a>],
    pub read: &'a ReadBoxes<'a>,
    pub cut: Cut,
    pub noise: &'a NoiseModel,
    /// These frequencies are in cycles per field. The values at each are multiplied by its gain.
    pub points: &'a [[u32; 2]],
    pub gains: &'a [f32],
    /// The values have the CTF's quadrature in place of the CTF. Both are weighted by the same noise, so that they can
    /// be mixed.
    pub is_in_quadrature: bool,
}

#[derive(Clone, Copy)]
pub struct ParticleBox<'a> {
    pub transfer: Transfer<'a>,
    /// The molecule lies at minus this from the centre.
    pub origin_a: [f32; 2],
}

/// This tells how a box is brought to a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub box_side: usize,
    pub pixel_size_a: f64,
    pub padded_side: usize,
    /// The padded box is resampled to this many pixels, of which the field keeps its own number. With `None` the box is
    /// the field already.
    pub resampled_side: Option<usize>,
    pub field_side: usize,
}

pub struct NoiseModel {
    /// Each box is scaled to a mean power density of 1 in this band, in 1/Å.
    pub level_band: Range<f32>,
    /// The shells lie this many 1/Å apart, from zero.
    pub step_per_a: f32,
    /// In each shell, the noise relative to its mean is the first number plus the second times the CTF².
    pub ctf_lines: Vec<[f32; 2]>,
}

/// This is a sample with cos χ in place of the CTF, sin χ. It holds the value's two parts, and the weights cos²χ and
/// sin χ · cos χ, in fixed point.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct Quadrature([i16; 4]);

impl Quadrature {
    const UNIT: f32 = 2048.0;

    #[inline]
    pub fn new(value: Complex32, [weight, mixed]: [f32; 2]) -> Self {
        let fixed = |it: f32| (it * Self::UNIT) as i16;
        Self([fixed(value.re), fixed(value.im), fixed(weight), fixed(mixed)])
    }

    #[inline]
    pub fn value(self) -> Complex32 {
        Complex32::new(self.0[0].into(), self.0[1].into()) / Self::UNIT
    }

    #[inline]
    pub fn weights(self) -> [f32; 2] {
        [f32::from(self.0[2]) / Self::UNIT, f32::from(self.0[3]) / Self::UNIT]
    }
}

impl Sampling<'_> {
    /// Returns how many values of kx are needed of a padded box's spectrum.
    pub(crate) fn columns(&self) -> usize {
        let of_level = (self.noise.level_band.end * self.cut.padded_extent_a()) as usize + 1;
        of_level.max(self.cut.corrected_side() / 2).min(self.cut.padded_side / 2) + 1
    }
}

impl Cut {
    /// Returns the length of the window that is kept, which is nearly the field's.
    pub fn extent_a(&self) -> f32 {
        let of_window = |resampled: usize| (self.field_side * self.padded_side) as f64 / resampled as f64;
        (self.resampled_side.map_or(self.box_side as f64, of_window) * self.pixel_size_a) as f32
    }

    pub(crate) fn padded_extent_a(&self) -> f32 {
        (self.padded_side as f64 * self.pixel_size_a) as f32
    }

    /// Returns the side to which a padded box's spectrum is brought while it is multiplied by the CTF.
    pub(crate) fn corrected_side(&self) -> usize {
        self.resampled_side.unwrap_or(self.field_side)
    }

    /// A window fills the CTF's zeros with their neighbours' noise, so the weights are blurred likewise, by this many 1/Å
    /// to either side.
    pub(crate) fn blur_per_a(&self) -> f32 {
        self.resampled_side.map_or(0.0, |_| WINDOW_BLUR / self.extent_a())
    }
}

impl NoiseModel {
    /// Returns the inverse of the noise power at frequencies with these CTFs, relative to the mean of their shells.
    #[inline(always)]
    pub fn precisions<const N: usize>(&self, [kx, ky]: &[[f32; N]; 2], ctf: &[f32; N]) -> [f32; N] {
        let per_step = self.step_per_a.recip();
        let shells: [f32; N] = each(|at| (kx[at] * kx[at] + ky[at] * ky[at]).sqrt() * per_step + ROUNDER);
        let [mut constants, mut slopes] = [[0.0; N]; 2];
        for at in 0..N {
            let shell = shells[at].to_bits().wrapping_sub(ROUNDER.to_bits()) as usize;
            [constants[at], slopes[at]] = *self.ctf_lines.get(shell).unwrap_or(&[1.0, 0.0]);
        }
        each(|at| (constants[at] + slopes[at] * ctf[at] * ctf[at]).recip())
    }
}
