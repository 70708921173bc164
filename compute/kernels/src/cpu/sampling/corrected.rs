//! Multiplies a box's spectrum by its CTF and by the inverse of its noise, and gives the weights that go with that.
//! The shaders are `correct.wgsl` and `pack.wgsl`.

use std::f32::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::Size;
use num_complex::Complex32;

use super::BoxSpectrum;
use crate::cpu::fft::{Spectrum, frequency, index_of};
use crate::lanes::{LANES, each};
use crate::sampling::{NoiseModel, ParticleBox, Sampling};
use crate::transfer::Transfer;

/// This is a box's spectrum, centred, scaled and multiplied by its CTF.
pub struct Corrected<'a> {
    source: BoxSpectrum,
    transfer: Transfer<'a>,
    noise: &'a NoiseModel,
    /// These phase factors move the molecule to pixel 0. They are indexed like the spectrum, and one has the scale too.
    centring: [Vec<Complex32>; 2],
    is_in_quadrature: bool,
}

impl<'a> Corrected<'a> {
    pub fn new(
        source: BoxSpectrum,
        &ParticleBox { transfer, origin_a }: &ParticleBox<'a>,
        work: &Sampling<'a>,
    ) -> Self {
        let (side, scale) = (source.spectrum.size.height, source.level(work.noise, &transfer).recip());
        let centring = [(origin_a[0], scale), (origin_a[1], 1.0)].map(|(origin_a, scale)| {
            let turns = (side / 2) as f32 / side as f32 - origin_a / source.extent_a;
            let factor = |at| Complex32::from_polar(scale, TAU * (turns * frequency(at, side) as f32).fract());
            (0..side).map(factor).collect()
        });
        Self { source, transfer, noise: work.noise, centring, is_in_quadrature: work.is_in_quadrature }
    }

    /// Returns the spectrum as that of an image of this side. It is 0 from the box's Nyquist frequency on.
    pub fn spectrum(&self, side: usize) -> Spectrum {
        let (mut spectrum, own) = (Spectrum::zeros(Size::square(side)), self.source.spectrum.size.height);
        for (kx, column) in spectrum.values.chunks_mut(side).enumerate().take(own.div_ceil(2)) {
            let reach = ((own * own - 4 * kx * kx - 1) / 4).isqrt();
            let (upper, lower) = (reach.min((side - 1) / 2) + 1, reach.min(side / 2));
            for (first, values) in [(0, 0..upper), (-(lower as isize), side - lower..side)] {
                dispatch!(Level::new(), simd => self.fill(simd, [kx as isize, first], &mut column[values.clone()]));
            }
        }
        spectrum
    }

    /// Fills a part of a column from this frequency on, within which ky keeps its sign.
    #[simd]
    fn fill<S: Simd>(&self, _: S, [kx, first]: [isize; 2], values: &mut [Complex32]) {
        let (own, per_a) = (self.source.spectrum.size.height, self.source.extent_a.recip());
        let (x, y) = (kx as usize, index_of(first, own));
        let sources = self.source.spectrum.values[x * own + y..].chunks(LANES).zip(self.centring[1][y..].chunks(LANES));
        for (run, (values, (sources, shifts))) in values.chunks_mut(LANES).zip(sources).enumerate() {
            let first = first as i32 + (run * LANES) as i32;
            let k = [[kx as f32 * per_a; LANES], each(|at| (first + at as i32) as f32 * per_a)];
            let [ctf, quadrature] = self.transfer.ctf_and_quadrature(&k);
            let precisions = self.noise.precisions(&k, &ctf);
            let gains = if self.is_in_quadrature { quadrature } else { self.transfer.gains(&ctf) };
            let ([re, im], across) = (self.transfer.demodulation(&k), self.centring[0][x]);
            let factors: [[f32; LANES]; 2] = [
                each(|at| (re[at] * across.re - im[at] * across.im) * (gains[at] * precisions[at])),
                each(|at| (re[at] * across.im + im[at] * across.re) * (gains[at] * precisions[at])),
            ];
            let inputs = sources.iter().zip(shifts).zip(factors[0].iter().zip(&factors[1]));
            for (value, ((source, shift), (&re, &im))) in values.iter_mut().zip(inputs) {
                *value = source * shift * Complex32::new(re, im);
            }
        }
    }

    /// Returns two weights at each of these frequencies in 1/Å: CTF² and 0, or those of a quadrature. They are NaN from
    /// Nyquist on.
    #[inline(always)]
    pub fn weights(&self, k: &[[f32; LANES]; 2], blur_per_a: f32) -> [[f32; LANES]; 2] {
        let nyquist_per_a = 0.5 * self.source.spectrum.size.height as f32 / self.source.extent_a;
        let radii: [f32; LANES] = each(|at| (k[0][at] * k[0][at] + k[1][at] * k[1][at]).sqrt());
        let inner = self.weights_beside(k, &radii, -blur_per_a);
        let outer = if blur_per_a == 0.0 { inner } else { self.weights_beside(k, &radii, blur_per_a) };
        let shares: [f32; LANES] = each(|at| if radii[at] < nyquist_per_a { 0.5 } else { f32::NAN });
        [each(|at| shares[at] * (inner[0][at] + outer[0][at])), each(|at| shares[at] * (inner[1][at] + outer[1][at]))]
    }

    #[inline(always)]
    fn weights_beside(&self, k: &[[f32; LANES]; 2], radii: &[f32; LANES], offset_per_a: f32) -> [[f32; LANES]; 2] {
        let factors: [f32; LANES] = each(|at| 1.0 + offset_per_a / radii[at]);
        let k: [[f32; LANES]; 2] = [each(|at| k[0][at] * factors[at]), each(|at| k[1][at] * factors[at])];
        let [ctf, quadrature] = self.transfer.ctf_and_quadrature(&k);
        let precisions = self.noise.precisions(&k, &ctf);
        if self.is_in_quadrature {
            let weighted: [f32; LANES] = each(|at| quadrature[at] * precisions[at]);
            [each(|at| quadrature[at] * weighted[at]), each(|at| ctf[at] * weighted[at])]
        } else {
            [each(|at| ctf[at] * ctf[at] * precisions[at]), [0.0; LANES]]
        }
    }
}
