//! Tells boxes that hold the molecule from those that do not.
//!
//! The map competes with a model of any object at all: a Gaussian random field in the molecule's disc, with the power
//! that the boxes have on average. That explains frost, aggregates and broken protein better than the map does, and
//! the molecule far worse.

use rayon::prelude::*;

use super::fitting::Trial;
use super::reader::Particle;
use super::search::SearchSpace;
use crate::quantile::quantile;

/// The model ends at this level of the search. Finer detail of an unknown object cannot be told from noise.
const MAX_LEVEL: usize = 4;
/// The power is measured on at most this many boxes.
const SAMPLE: usize = 1000;

/// A box is junk if the map's lead over the junk model is under this share of the upper quartile of all leads.
const MIN_SHARE: f32 = 1.0 / 3.0;
/// The best of all poses gains at least the first of these log likelihoods from noise alone, and hardly ever the second.
const NEEDED_LEAD: [f32; 2] = [8.0, 25.0];

pub struct JunkModel<'a> {
    space: &'a SearchSpace,
    level: usize,
    /// This is the object's variance along each function of the level's basis.
    variances: Vec<f32>,
}

/// This is a box along one basis function, which stands for a cosine and a sine unless it is round.
struct Coefficient {
    power: f32,
    /// Pure noise gives each part this power.
    weight: f32,
    parts: f32,
}

impl<'a> JunkModel<'a> {
    pub fn new(space: &'a SearchSpace, level: usize, batch: &[&Particle]) -> Self {
        let mut model = Self { space, level: level.min(MAX_LEVEL), variances: Vec::new() };
        let boxes: Vec<_> =
            batch.par_iter().step_by(batch.len().div_ceil(SAMPLE)).map(|it| model.coefficients(it)).collect();
        let variance = |function: usize| {
            let own = boxes.iter().map(|coefficients| &coefficients[function]);
            let excess: f32 = own.clone().map(|it| it.power / it.parts - it.weight).sum();
            (excess / own.map(|it| it.weight * it.weight).sum::<f32>()).max(0.0)
        };
        model.variances = (0..boxes[0].len()).map(variance).collect();
        model
    }

    /// Returns, for each box, the logarithm of how much likelier it is as junk than as bare ice, and at least 0.
    pub fn log_likelihoods(&self, batch: &[&Particle]) -> Vec<f32> {
        let term = |(Coefficient { power, weight, parts }, variance): (Coefficient, &f32)| {
            0.5 * (power * variance / (1.0 + variance * weight) - parts * (variance * weight).ln_1p())
        };
        let of_box =
            |particle: &&Particle| self.coefficients(particle).into_iter().zip(&self.variances).map(term).sum::<f32>();
        batch.par_iter().with_min_len(16).map(|particle| of_box(particle).max(0.0)).collect()
    }

    fn coefficients(&self, particle: &Particle) -> Vec<Coefficient> {
        let basis = self.space.basis(self.level);
        let (spectrum, weights) = self.space.whitened(particle, basis.rings, 1.0);
        let coefficient = |(at, value): (usize, num_complex::Complex32)| Coefficient {
            power: value.norm_sqr(),
            weight: basis.profiles[at].iter().zip(&weights).map(|(radial, weight)| radial * radial * weight).sum(),
            parts: if basis.functions[at].harmonic == 0 { 1.0 } else { 2.0 },
        };
        basis.project(&spectrum).into_iter().enumerate().map(coefficient).collect()
    }
}

/// Judges each box of a batch by its best pose and by its log likelihood as junk.
pub fn which_are_junk(best: &[Trial], as_junk: &[f32]) -> Vec<bool> {
    let leads: Vec<_> = best.iter().zip(as_junk).map(|(trial, as_junk)| trial.score - as_junk).collect();
    let needed = (MIN_SHARE * quantile(&mut leads.clone(), 0.75)).clamp(NEEDED_LEAD[0], NEEDED_LEAD[1]);
    leads.into_iter().map(|lead| lead < needed).collect()
}
