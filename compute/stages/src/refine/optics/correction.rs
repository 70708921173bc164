//! Turns a particle's samples, which were read with the list's optics, into those of changed optics.
//!
//! The CTF sin(χ + δ) is sin χ · cos δ + cos χ · sin δ. So the samples and their quadrature, which has cos χ in place of
//! sin χ, give the samples for any smooth δ.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::text::relion::Aberrations;
use nilas_kernels::lanes::{each, sine};
use nilas_kernels::sampling::Quadrature;
use nilas_kernels::slices::{Point, Sample};
use num_complex::Complex32;

use super::cells::{Lanes, RUN};
use super::changes::{Changes, Sets, Term, microscope, quartic_per_mm};
use crate::classify::Particles;
use crate::refine::reader::Particle;

/// A sample and its quadrature, with the weights sin²χ, cos²χ and sin χ · cos χ.
#[derive(Clone, Copy)]
pub struct Coefficient {
    pub value: Complex32,
    pub quadrature: Complex32,
    pub weights: [f32; 3],
}

/// This holds the seven numbers of a [`Coefficient`] for each point of a run.
pub struct Coefficients([Lanes; 7]);

/// These are the cosine and the sine of 1, 2, 3 and 4 times a frequency's angle, each times that power of its length.
#[derive(Clone, Copy)]
pub struct Harmonics {
    pub square: f32,
    pub waves: [[f32; 2]; 4],
}

#[derive(Clone, Copy)]
pub struct Correction<'a> {
    pub particle: &'a Particle,
    /// It is empty if the CTF cannot be changed.
    quadrature: &'a [Quadrature],
    pub magnification: [[f32; 2]; 2],
    scale: f32,
    /// These are the factors of k² and k⁴ in the CTF's phase, alone and with 2θ.
    round: [f32; 2],
    twofold: [[f32; 2]; 2],
    tetrafoil: [f32; 2],
    /// These are the factors of k and k³ with θ, in the spectrum's phase.
    onefold: [[f32; 2]; 2],
    trefoil: [f32; 2],
    /// This is in boxes. The coefficients are centred by it.
    origin: [f32; 2],
}

/// This holds all that the corrections of a pass share.
#[derive(Clone, Copy)]
pub struct Corrector<'a> {
    pub particles: &'a Particles,
    pub listed: &'a [Aberrations],
    pub sets: &'a Sets,
    pub changes: &'a Changes,
}

impl Harmonics {
    #[inline(always)]
    pub fn of([x, y]: [f32; 2]) -> Self {
        let (first, parts) = (Complex32::new(x, y), |it: Complex32| [it.re, it.im]);
        let second = first * first;
        Self { square: x * x + y * y, waves: [[x, y], parts(second), parts(second * first), parts(second * second)] }
    }
}

impl Corrector<'_> {
    pub fn of<'a>(&self, particle: &'a Particle, quadrature: &'a [Quadrature]) -> Correction<'a> {
        let (Self { sets, changes, .. }, row) = (self, particle.row);
        let (index, narrow) = (sets.group_of[row] as usize, |pair: [f64; 2]| pair.map(|it| it as f32));
        let (group, optics) = (&changes.groups[index], microscope(self.particles, index));
        let astigmatism = changes.astigmatism[sets.micrograph_of[row] as usize];
        let astigmatism = [0, 1].map(|part| astigmatism[part] + group.lower_of(Term::SecondAstigmatism)[part]);
        // A stretch changes the frequency at which the spherical aberration is taken.
        let per_stretch = if sets.has_raw_ctf { 4.0 * quartic_per_mm(&optics) * optics.cs_mm } else { 0.0 };
        let second = [0, 1].map(|at| group.of(Term::SecondAstigmatism)[at] + per_stretch * group.of(Term::Stretch)[at]);
        let defocus = f64::from(changes.defocus[row]) + group.lower_of(Term::Spherical)[0];
        Correction {
            particle,
            quadrature,
            magnification: group.magnification(&self.listed[index]).map(narrow),
            scale: changes.scale[row],
            round: narrow([defocus, group.of(Term::Spherical)[0]]),
            twofold: [astigmatism, second].map(narrow),
            tetrafoil: narrow(group.of(Term::Tetrafoil)),
            onefold: [group.lower_of(Term::Coma), group.of(Term::Coma)].map(narrow),
            trefoil: narrow(group.of(Term::Trefoil)),
            origin: [0.0; 2],
        }
    }
}

impl Correction<'_> {
    pub fn centred(self, origin_a: [f32; 2]) -> Self {
        Self { origin: self.particle.origin_in_box(origin_a), ..self }
    }

    /// Returns the specimen's frequency in 1/Å, from that of a point.
    #[inline(always)]
    pub fn frequency(&self, [kx, ky]: [f32; 2]) -> [f32; 2] {
        let (per_a, [[a, b], [c, d]]) = (self.particle.extent_a.recip(), self.magnification);
        [(a * kx + b * ky) * per_a, (c * kx + d * ky) * per_a]
    }

    #[inline(always)]
    fn at(&self, frequency: [f32; 2], sample: Sample, other: Quadrature) -> Coefficient {
        let Harmonics { square, waves } = Harmonics::of(self.frequency(frequency));
        let dot = |a: [f32; 2], b: [f32; 2]| a[0] * b[0] + a[1] * b[1];
        let of_two_powers = |[low, high]: [[f32; 2]; 2], wave| dot(low, wave) + square * dot(high, wave);
        let even = square * (self.round[0] + square * self.round[1])
            + of_two_powers(self.twofold, waves[1])
            + dot(self.tetrafoil, waves[3]);
        let odd =
            of_two_powers(self.onefold, waves[0]) + dot(self.trefoil, waves[2]) + TAU * dot(self.origin, frequency);
        let [cos, sin, odd_cos, odd_sin] = [sine(even + FRAC_PI_2), sine(even), sine(odd + FRAC_PI_2), sine(odd)];
        let (turn, power) = (Complex32::new(odd_cos, -odd_sin) * self.scale, self.scale * self.scale);

        let (value, quadrature, own, [across, mixed]) =
            (sample.value(), other.value(), sample.weight(), other.weights());
        let moved = (across - own) * sin * sin + 2.0 * mixed * sin * cos;
        let mixed = mixed * (cos * cos - sin * sin) + (across - own) * sin * cos;
        Coefficient {
            value: (value * cos + quadrature * sin) * turn,
            quadrature: (quadrature * cos - value * sin) * turn,
            weights: [(own + moved).max(0.0) * power, (across - moved).max(0.0) * power, mixed * power],
        }
    }

    /// Returns the particle as it would have been read with the changed optics, at these first points of its field.
    pub fn samples(&self, points: &[Point]) -> Particle {
        let samples = self.coefficients(points, |it| Sample::new(it.value, it.weights[0]));
        Particle { samples, magnification: self.magnification, ..*self.particle }
    }

    pub fn quadrature(&self, points: &[Point]) -> Vec<Quadrature> {
        self.coefficients(points, |it| Quadrature::new(it.quadrature, [it.weights[1], it.weights[2]]))
    }

    /// Returns the coefficients at a run of points, whose frequencies along x and y are padded.
    #[inline(always)]
    pub fn in_run(&self, points: Range<usize>, [kx, ky]: &[Lanes; 2]) -> Coefficients {
        let samples: [Sample; RUN] = padded(&self.particle.samples[points.clone()]);
        let (others, mut parts): ([Quadrature; RUN], _) =
            (padded(self.quadrature.get(points).unwrap_or_default()), [[0.0; RUN]; 7]);
        for at in 0..RUN {
            let Coefficient { value, quadrature, weights } = self.at([kx[at], ky[at]], samples[at], others[at]);
            [parts[0][at], parts[1][at], parts[2][at], parts[3][at]] =
                [value.re, value.im, quadrature.re, quadrature.im];
            [parts[4][at], parts[5][at], parts[6][at]] = weights;
        }
        Coefficients(parts)
    }

    /// Gives what `pack` makes of the coefficient at each of these first points.
    fn coefficients<T: Copy + Default>(&self, points: &[Point], pack: impl Fn(Coefficient) -> T) -> Vec<T> {
        dispatch!(Level::new(), simd => self.in_lanes(simd, points, &pack))
    }

    #[simd]
    fn in_lanes<S: Simd, T: Copy + Default>(&self, _: S, points: &[Point], pack: &impl Fn(Coefficient) -> T) -> Vec<T> {
        let mut packed = Vec::with_capacity(points.len());
        for points in points.chunks(RUN) {
            let (own, mut run): ([Point; RUN], _) = (padded(points), [T::default(); RUN]);
            let frequencies = [each(|at| own[at].frequency[0]), each(|at| own[at].frequency[1])];
            let coefficients = self.in_run(packed.len()..packed.len() + points.len(), &frequencies);
            for (at, slot) in run.iter_mut().enumerate() {
                *slot = pack(coefficients.at(at));
            }
            packed.extend_from_slice(&run[..points.len()]);
        }
        packed
    }
}

impl Coefficients {
    #[inline(always)]
    pub fn at(&self, at: usize) -> Coefficient {
        let complex = |first: usize| Complex32::new(self.0[first][at], self.0[first + 1][at]);
        Coefficient {
            value: complex(0),
            quadrature: complex(2),
            weights: [self.0[4][at], self.0[5][at], self.0[6][at]],
        }
    }
}

#[inline(always)]
pub fn padded<T: Copy + Default>(values: &[T]) -> [T; RUN] {
    if let Some(whole) = values.first_chunk() {
        return *whole;
    }
    let mut lanes = [T::default(); RUN];
    lanes[..values.len()].copy_from_slice(values);
    lanes
}
