//! Each particle's own defocus, which differs from its micrograph's by its height in the ice.
//!
//! A height can turn the CTF's phase by radians, so the likelihood is taken at many defoci and not only by its slope.
//! One particle's curve is mostly noise. It is weighed with the normal distribution of heights that explains the curves of
//! all particles best. A defocus is given here as its factor of k² in the phase.

use std::ops::Add;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

const STEPS: usize = 64;
/// One step turns the phase at the resolution by this much.
const STEP_RAD: f32 = 0.15;
/// The heights' standard deviation is sought from one step up, at this many values in this ratio.
const DEVIATIONS: i32 = 16;
const DEVIATION_RATIO: f32 = 1.2;
/// So many particles tell that deviation well enough.
const SAMPLE: usize = 5000;

/// This is the log likelihood at each step, less that at the middle one, which is the defocus in use.
pub type Curve = [f32; STEPS];

/// These are sums over a ring: the reference times the residuals of the samples and of their quadrature, and the
/// reference's power with the weights sin²χ, cos²χ and sin χ · cos χ.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct RingSums {
    pub in_phase: f32,
    pub in_quadrature: f32,
    pub powers: [f32; 3],
}

/// This holds the cosine and the sine of each step's phase in each ring.
pub struct Heights(Vec<[Curve; 2]>);

/// This is a particle's curve, and how far the defocus in use exceeds its micrograph's.
pub type Offset<'a> = (&'a Curve, f32);

/// This is a normal distribution of the heights.
#[derive(Clone, Copy)]
pub struct Prior {
    pub deviation: f32,
    step: f32,
    /// The noise has this many times the power that the curves take it to have.
    noise: f32,
}

impl Add for RingSums {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            in_phase: self.in_phase + other.in_phase,
            in_quadrature: self.in_quadrature + other.in_quadrature,
            powers: [0, 1, 2].map(|at| self.powers[at] + other.powers[at]),
        }
    }
}

impl RingSums {
    /// Returns the sums for the reference times a factor.
    pub fn scaled(self, factor: f32) -> Self {
        let powers = self.powers.map(|it| it * factor * factor);
        Self { in_phase: self.in_phase * factor, in_quadrature: self.in_quadrature * factor, powers }
    }
}

impl Heights {
    pub const FLAT: Curve = [0.0; STEPS];

    /// Takes the frequencies of the rings and of the resolution, in 1/Å.
    pub fn new(rings: impl Iterator<Item = f32>, frequency_per_a: f32) -> Self {
        let of_ring = |ring: f32| {
            let phases: Curve = std::array::from_fn(|at| steps_from_middle(at) * step(frequency_per_a) * ring * ring);
            [phases.map(f32::cos), phases.map(f32::sin)]
        };
        Self(rings.map(of_ring).collect())
    }

    pub fn add(&self, curve: &mut Curve, ring: usize, sums: RingSums) {
        let (RingSums { in_phase, in_quadrature, powers: [own, across, mixed] }, [cosines, sines]) =
            (sums, &self.0[ring]);
        for ((sum, cos), sin) in curve.iter_mut().zip(cosines).zip(sines) {
            let correlation = (in_phase + own) * (cos - 1.0) + (in_quadrature + mixed) * sin;
            *sum += correlation - sin * (0.5 * (across - own) * sin + mixed * cos);
        }
    }
}

impl Prior {
    pub fn likeliest(particles: &[Offset], noise: f32, frequency_per_a: f32) -> Self {
        let (step, sample) = (step(frequency_per_a), particles.iter().step_by(particles.len().div_ceil(SAMPLE)));
        let judged = |power: i32| {
            let prior = Self { deviation: step * DEVIATION_RATIO.powi(power), step, noise };
            (prior, sample.clone().map(|&particle| f64::from(prior.posterior(particle).0)).sum::<f64>())
        };
        let all: Vec<_> = (0..DEVIATIONS).into_par_iter().map(judged).collect();
        all.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are deviations").0
    }

    /// Returns by how much a particle's defocus is expected to exceed its micrograph's.
    pub fn expected(&self, particle: Offset) -> f32 {
        self.posterior(particle).1
    }

    /// Returns the logarithm of the curve's probability, and the mean height.
    fn posterior(&self, (curve, offset): Offset) -> (f32, f32) {
        let height = |at: usize| offset + steps_from_middle(at) * self.step;
        let logs: Curve =
            std::array::from_fn(|at| curve[at] / self.noise - 0.5 * (height(at) / self.deviation).powi(2));
        let (peak, mut total, mut sum) = (logs.into_iter().fold(f32::MIN, f32::max), 0.0, 0.0);
        for (at, log) in logs.into_iter().enumerate() {
            let weight = (log - peak).exp();
            (total, sum) = (total + weight, sum + weight * height(at));
        }
        if (sum / total).is_finite() { (peak + (total / self.deviation).ln(), sum / total) } else { (0.0, 0.0) }
    }
}

fn step(frequency_per_a: f32) -> f32 {
    STEP_RAD / (frequency_per_a * frequency_per_a)
}

fn steps_from_middle(at: usize) -> f32 {
    at as f32 - (STEPS / 2) as f32
}
