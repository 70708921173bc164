//! How the microscope turns the spectrum of a map's projection into that of one particle's image.
//!
//! As in RELION, the CTF and all aberrations are taken at the specimen's frequency, which is the magnified one.

use std::f32::consts::FRAC_PI_2;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use crate::lanes::{each, sine};
use crate::zernike::Polynomial;

/// The CTF is the sine of this phase. All terms are in radians.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CtfPhase {
    /// These are the coefficients of kx², kx·ky and ky².
    pub quadratic: [f32; 3],
    /// This is the coefficient of -k⁴.
    pub spherical: f32,
    pub constant: f32,
}

impl CtfPhase {
    /// Takes the frequency in 1/Å.
    #[inline]
    pub fn at(&self, kx: f32, ky: f32) -> f32 {
        let ([xx, xy, yy], k2) = (self.quadratic, kx * kx + ky * ky);
        xx * kx * kx + xy * kx * ky + yy * ky * ky - self.spherical * k2 * k2 + self.constant
    }
}

/// These are an optics group's aberrations, ready to be evaluated.
#[derive(Clone, Debug)]
pub struct GroupAberrations {
    pub magnification: [[f32; 2]; 2],
    /// The image's spectrum has this phase, in radians.
    pub odd: Polynomial,
    /// This is subtracted from the CTF's phase, because RELION adds it to the negative of that phase.
    pub even: Polynomial,
}

/// This is one particle's CTF with its group's aberrations, and what has been done to its stack.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// It is `None` where the list gives no CTF.
    pub ctf: Option<CtfPhase>,
    pub aberrations: &'a GroupAberrations,
    pub scale: f32,
    pub b_factor_a2: f32,
    /// This is -1 for a stack with dark protein.
    pub sign: f32,
    /// The stored image has been multiplied by its CTF, so its noise has the CTF's rings.
    pub is_premultiplied: bool,
    pub is_phase_flipped: bool,
}

impl Transfer<'_> {
    /// Returns a factor and a weight at the image's own frequency k, in 1/Å. The stored image's spectrum times the
    /// factor has the expectation `weight · P(M·k)`, where P is the projection's spectrum and M the magnification.
    #[inline]
    pub fn at(&self, kx: f32, ky: f32) -> (Complex32, f32) {
        let k = [[kx], [ky]];
        let ([ctf, _], [[re], [im]]) = (self.ctf_and_quadrature(&k), self.demodulation(&k));
        (Complex32::new(re, im) * self.gains(&ctf)[0], ctf[0] * ctf[0])
    }

    /// Returns the part of these CTFs that the stack's maker has not yet applied.
    #[inline(always)]
    pub(crate) fn gains<const N: usize>(&self, ctf: &[f32; N]) -> [f32; N] {
        match (self.is_premultiplied, self.is_phase_flipped) {
            (true, _) => [1.0; N],
            (false, true) => each(|at| ctf[at].abs()),
            (false, false) => *ctf,
        }
    }

    /// Returns the CTF and its derivative by its phase, at the image's own frequencies along x and y.
    #[inline(always)]
    pub(crate) fn ctf_and_quadrature<const N: usize>(&self, k: &[[f32; N]; 2]) -> [[f32; N]; 2] {
        let (k, mut heights) = (self.magnified(k), [self.scale; N]);
        let [kx, ky] = &k;
        if self.b_factor_a2 != 0.0 {
            heights = each(|at| self.scale * (-0.25 * self.b_factor_a2 * (kx[at] * kx[at] + ky[at] * ky[at])).exp());
        }
        let Some(ctf) = &self.ctf else { return [heights, [0.0; N]] };
        let even = self.aberrations.even.at(&k);
        let phases: [f32; N] = each(|at| ctf.at(kx[at], ky[at]) - even[at]);
        [each(|at| heights[at] * sine(phases[at])), each(|at| heights[at] * sine(phases[at] + FRAC_PI_2))]
    }

    /// Returns the real and the imaginary parts of the factors that undo the odd aberrations and dark protein.
    #[inline(always)]
    pub(crate) fn demodulation<const N: usize>(&self, k: &[[f32; N]; 2]) -> [[f32; N]; 2] {
        if self.aberrations.odd.is_zero() {
            return [[self.sign; N], [0.0; N]];
        }
        let phases = self.aberrations.odd.at(&self.magnified(k));
        [each(|at| self.sign * sine(phases[at] + FRAC_PI_2)), each(|at| -self.sign * sine(phases[at]))]
    }

    #[inline(always)]
    fn magnified<const N: usize>(&self, [kx, ky]: &[[f32; N]; 2]) -> [[f32; N]; 2] {
        let [[a, b], [c, d]] = self.aberrations.magnification;
        [each(|at| a * kx[at] + b * ky[at]), each(|at| c * kx[at] + d * ky[at])]
    }

    /// Returns the rows of the matrix that takes the image's frequency to the map's.
    pub fn magnification(&self) -> [[f32; 2]; 2] {
        self.aberrations.magnification
    }
}
