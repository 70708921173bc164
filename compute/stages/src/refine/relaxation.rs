//! Looks for a difference between subunits that a refinement has averaged away.
//!
//! If subunits differ only in fine detail, even a refinement without symmetry may put each particle on any of its
//! symmetry mates, and so make a symmetric map. Here each half on its own weighs the mates again and again against its
//! map, from a random start. A true difference grows, and comes out the same in both halves.

use nalgebra::Matrix3;
use nilas_formats::Volume;
use nilas_kernels::Device;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Result;
use super::backprojector::{Backprojector, Contribution};
use super::field::Field;
use super::fitting::{Fitter, Trial, best};
use super::gridding::{Gridding, Reference};
use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::reader::Particle;
use super::self_correlation::points_in;
use super::state::State;
use crate::pose::Pose;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// Each half takes as many particles as have this many mates in all.
const MAX_MATES: usize = 30_000;
const ITERATIONS: usize = 14;
/// The band ends at this many cycles per diameter. It starts at this share of the shared band, below which the first
/// map has seen any difference, and neighbours would pass for one.
const MAX_BAND: f32 = 28.0;
const INNER_SHARE: f32 = 0.6;
/// The filter suits a difference with this share of the map's power.
const EXPECTED_SHARE: f32 = 0.3;
const MIN_WEIGHT: f32 = 0.01;
const DAMPING: f32 = 0.05;
const TEST_POINTS: usize = 20_000;
/// The halves' differences must correlate by this many standard errors, in the best of the group's rotations.
const MIN_ERRORS: f32 = 5.0;

pub struct Relaxation<'a> {
    device: &'a dyn Device,
    field: &'a Field,
    state: &'a State,
    /// These were made with the symmetry.
    maps: &'a HalfMaps,
    mates: Vec<Matrix3<f32>>,
    gridding: Gridding,
    max_radius: f32,
    mask: Volume,
}

/// This is what one half has found.
pub struct Asymmetry {
    /// This is the filtered difference of the map from its symmetric average.
    difference: Volume,
    reference: Reference,
}

impl<'a> Relaxation<'a> {
    pub fn new(device: &'a dyn Device, field: &'a Field, state: &'a State, maps: &'a HalfMaps) -> Self {
        let max_radius = maps.radius_at(FSC_THRESHOLD).min(state.radius_of(MAX_BAND)).min(state.band_radius);
        let gridding = Gridding::for_band(field, max_radius, state.diameter_a);
        let mask = VolumeSpectrum::of_resized(&maps.mask, gridding.side).into_volume();
        Self { device, field, state, maps, mates: state.applied_symmetry().rotations(), gridding, max_radius, mask }
    }

    pub fn particles_wanted(&self) -> usize {
        MAX_MATES / self.mates.len()
    }

    /// Takes some particles of one half, which has this many in all.
    pub fn learn(&self, batch: &[&Particle], half_count: usize, seed: u64) -> Result<Asymmetry> {
        let (order, mut random, trials) = (self.mates.len(), ChaCha8Rng::seed_from_u64(seed), self.trials(batch));
        let mut weights = vec![0.0; trials.len()];
        weights.chunks_mut(order).for_each(|own| own[random.random_range(0..order)] = 1.0);
        let symmetric = self.map(batch, &trials, &weights, self.state.applied_symmetry())?;
        let (sample_share, mut own_gain) = (batch.len() as f32 / half_count as f32, None);
        for _ in 0..ITERATIONS {
            let found = self.asymmetry(&symmetric, &self.map(batch, &trials, &weights, Symmetry::C1)?, sample_share);
            let scores: Vec<_> = self.scored(&found, batch, &trials)?.iter().map(|it| it.score).collect();
            // A particle's own noise in the map favours its present mate. The first mates are random, so they show by
            // how much.
            let gain = *own_gain.get_or_insert_with(|| mean_lead(&scores, &weights, order));
            weights
                .chunks_mut(order)
                .zip(scores.chunks(order))
                .for_each(|(weights, scores)| reweigh(weights, scores, gain));
        }
        Ok(self.asymmetry(&symmetric, &self.map(batch, &trials, &weights, Symmetry::C1)?, sample_share))
    }

    /// If the halves have found the same difference, returns the rotation that takes the first one's points to the
    /// second one's.
    pub fn shared_by(&self, halves: [&Asymmetry; 2]) -> Option<Matrix3<f32>> {
        let spectra = halves.map(|half| VolumeSpectrum::of(&half.difference));
        let powers = spectra[0].shell_sums(|_, at| [spectra[0].values[at].norm_sqr(), 1.0]);
        let (total, squares) = powers
            .iter()
            .fold((0.0, 0.0), |(total, squares), [power, count]| (total + power, squares + power * power / count));
        let ([first, second], points) =
            (spectra.map(|it| it.resized(fast_side(2 * it.side)).into_volume()), points_in(&self.mask, TEST_POINTS));
        let error =
            ((squares / (total * total * self.maps.mask_share())) as f32 + (points.len() as f32).recip()).sqrt();
        let correlation = |mate: &Matrix3<f32>| {
            let pairs = points.iter().map(|&point| (first.sample(point.into()), second.sample((mate * point).into())));
            let (cross, power) =
                pairs.fold((0.0, 0.0), |(cross, power), (a, b)| (cross + a * b, power + (a * a + b * b) / 2.0));
            (cross / power, *mate)
        };
        let all: Vec<_> = self.mates.iter().map(correlation).collect();
        let (best, mate) = all.iter().copied().max_by(|a, b| a.0.total_cmp(&b.0))?;
        // Where no asymmetry has grown, what is left has the symmetry, and correlates by chance in all rotations alike.
        let correlation = best - all.iter().map(|it| it.0).sum::<f32>() / all.len() as f32;
        log::debug!("the halves' asymmetries correlate by {correlation:.3} ± {error:.3}");
        (correlation > MIN_ERRORS * error).then_some(mate)
    }

    /// Returns the mate of each particle's pose that fits a half's asymmetry best.
    pub fn best_poses(&self, found: &Asymmetry, batch: &[&Particle]) -> Result<Vec<Pose>> {
        Ok(self.scored(found, batch, &self.trials(batch))?.chunks(self.mates.len()).map(|own| best(own).pose).collect())
    }

    fn trials(&self, batch: &[&Particle]) -> Vec<Trial> {
        let of_particle = |(at, particle): (usize, &&Particle)| {
            let pose = self.state.poses[particle.row];
            self.mates.iter().map(move |mate| Trial::new(at, Pose::new(pose.rotation() * mate, pose.origin_a)))
        };
        batch.iter().enumerate().flat_map(of_particle).collect()
    }

    fn scored(&self, found: &Asymmetry, batch: &[&Particle], trials: &[Trial]) -> Result<Vec<Trial>> {
        let Self { device, field, state, .. } = *self;
        let fitter =
            Fitter { device, field, reference: &found.reference, origin_deviation_a: state.origin_deviation_a };
        fitter.fit(batch, trials, self.max_radius, 0)
    }

    fn map(&self, batch: &[&Particle], trials: &[Trial], weights: &[f32], symmetry: Symmetry) -> Result<Volume> {
        let weighted = trials.iter().zip(weights).filter(|(_, weight)| **weight > MIN_WEIGHT);
        let added: Vec<_> =
            weighted.map(|(it, &weight)| Contribution { particle: it.particle, pose: it.pose, weight }).collect();
        Backprojector::new(self.device, self.field, self.gridding, self.max_radius, symmetry)
            .map_of(batch, &added, DAMPING)
    }

    /// The two maps are of this share of a half's particles.
    fn asymmetry(&self, symmetric: &Volume, map: &Volume, sample_share: f32) -> Asymmetry {
        let (fsc, inner) = (self.maps.half_filter(), INNER_SHARE * self.state.shared_radius);
        let wiener = |radius: f32| {
            let signal = EXPECTED_SHARE * sample_share * fsc(radius) / self.mates.len() as f32;
            signal / (signal + 1.0 - fsc(radius))
                * soft_edge(inner - radius, 2.0)
                * soft_edge(radius + 1.0 - self.max_radius, 1.0)
        };
        let masked = |map: Volume| map.zip(&self.mask, |value, mask| value * mask);
        let difference = masked(VolumeSpectrum::of(&map.zip(symmetric, |a, b| a - b)).filtered(wiener).into_volume());
        let whole = masked(symmetric.clone()).zip(&difference, |a, b| a + b);
        Asymmetry { reference: self.gridding.reference(self.field, whole, self.max_radius), difference }
    }
}

/// Returns how far the score of each particle's one weighted mate lies above those of its others, on average.
fn mean_lead(scores: &[f32], weights: &[f32], order: usize) -> f32 {
    let terms =
        scores.iter().zip(weights).map(|(&score, &weight)| f64::from(score) * (f64::from(weight) * order as f64 - 1.0));
    (terms.sum::<f64>() / (scores.len() - scores.len() / order) as f64) as f32
}

/// Sets one particle's weights to its mates' probabilities, without what its own noise has added to their scores.
fn reweigh(weights: &mut [f32], scores: &[f32], own_gain: f32) {
    weights.iter_mut().zip(scores).for_each(|(weight, score)| *weight = score - own_gain * *weight);
    let top = weights.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = weights.iter().map(|score| (score - top).exp()).sum();
    weights.iter_mut().for_each(|weight| *weight = (*weight - top).exp() / total);
}
