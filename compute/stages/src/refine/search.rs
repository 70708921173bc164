//! The global search, which compares each particle with the map in all directions.
//!
//! It is the search of the 2D classification, with the map's projections as the classes.

use std::f32::consts::PI;
use std::sync::OnceLock;

use nalgebra::{Matrix3, Quaternion, Rotation3, UnitQuaternion, Vector3};
use nilas_kernels::Device;
use nilas_kernels::slices::Sample;
use nilas_kernels::steerable::{
    Candidate, GRID_SIDE, Matches, Matching, MirroredPair, Probe, likeliest, probabilities,
};
use num_complex::Complex32;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Result;
use super::backprojector::Contribution;
use super::field::Field;
use super::fitting::Trial;
use super::gridding::Reference;
use super::reader::Particle;
use crate::classify::basis::Basis;
use crate::pose::{Pose, looking_along, spiral};
use crate::symmetry::Symmetry;

/// The bands of the search are numbered by level. Level 0 ends at this many cycles per diameter of the molecule.
const NARROWEST_BAND: f32 = 4.5;
const LEVELS_PER_OCTAVE: f32 = 4.0;
pub const LEVELS: usize = 9;
/// Neighbouring directions are this many radians apart, divided by the band in cycles per diameter.
const ANGULAR_STEP: f32 = 2.2;
/// An expectation integrates over every direction, and takes this many times the usual number.
const EXPECTATION_DENSITY: f32 = 1.5;
/// Mean residuals are small, and are raised by this much so that the samples' few bits hold them.
pub const RESIDUAL_GAIN: f32 = 8.0;
/// The basis mixes the rings that lie within this many cycles per field.
const MIXED_CYCLES: f32 = 1.4;
/// The step between shifts is in periods of the band's highest frequency.
const SHIFT_STEP: f32 = 0.28;
/// The basis falls to zero at the disc's edge, so the disc is this much wider than the molecule.
const DISC_MARGIN: f64 = 1.1;

pub struct SearchSpace {
    pub field: Field,
    pub diameter_a: f64,
    bases: [OnceLock<Basis>; LEVELS],
}

pub struct Search<'a> {
    pub device: &'a dyn Device,
    pub space: &'a SearchSpace,
    pub reference: &'a Reference,
    pub symmetry: Symmetry,
    /// The prior of an origin along one axis has this standard deviation.
    pub origin_deviation_a: f32,
    /// The log likelihoods are divided by this. The grid misses a pose's peak by chance, so it should not decide much.
    pub temperature: f32,
}

/// These are the map's projections in one level's basis.
struct Views<'a> {
    basis: &'a Basis,
    rotations: Vec<Matrix3<f32>>,
    coefficients: Vec<Complex32>,
    /// These are indexed by ring, and then by direction.
    ring_powers: Vec<Vec<f32>>,
}

/// This is a batch, with each particle spread over all poses by their probabilities.
pub struct Expectation {
    /// Each direction has the mean of what the map leaves unexplained there, times [`RESIDUAL_GAIN`], as one particle.
    pub residuals: Vec<Particle>,
    pub contributions: Vec<Contribution>,
    /// These are the particles' log likelihoods, averaged over all poses.
    pub log_evidence: Vec<f32>,
    pub origins_a: Vec<[f32; 2]>,
}

/// Returns the highest frequency of a level, in cycles per diameter.
pub fn band(level: usize) -> f32 {
    NARROWEST_BAND * (level as f32 / LEVELS_PER_OCTAVE).exp2()
}

pub fn random_rotation(random: &mut impl Rng) -> Matrix3<f32> {
    let [w, x, y, z] = std::array::from_fn(|_| random.sample(StandardNormal));
    UnitQuaternion::from_quaternion(Quaternion::new(w, x, y, z)).to_rotation_matrix().into_inner()
}

impl SearchSpace {
    pub fn new(field: Field, diameter_a: f64) -> Self {
        Self { field, diameter_a, bases: Default::default() }
    }

    pub fn set_diameter(&mut self, diameter_a: f64) {
        if diameter_a != self.diameter_a {
            (self.diameter_a, self.bases) = (diameter_a, Default::default());
        }
    }

    /// Returns the highest frequency of a level, in cycles per field.
    pub fn radius(&self, level: usize) -> f32 {
        (band(level) * (self.field.extent_a / self.diameter_a) as f32).min(self.field.max_radius())
    }

    /// Returns the highest level whose band lies within this radius, or else level 0.
    pub fn level_within(&self, radius: f32) -> usize {
        (0..LEVELS).rfind(|&level| self.radius(level) <= radius * 1.001).unwrap_or(0)
    }

    /// Returns a particle's values, and the mean weight on each ring, divided by the noise's variance and a temperature.
    pub fn whitened(&self, particle: &Particle, rings: usize, temperature: f32) -> (Vec<MirroredPair>, Vec<f32>) {
        let (Field { lattice, deviations, .. }, pairs) = (&self.field, particle.samples.as_chunks::<2>().0);
        let mut spectrum: Vec<_> =
            pairs[..lattice.points_of(rings).len()].iter().map(|pair| pair.map(|it| it.value())).collect();
        lattice.filter(&mut spectrum, deviations[..rings].iter().map(|it| (it * temperature).recip()));
        let mut weights =
            lattice.ring_means(rings, |point| (pairs[point][0].weight() + pairs[point][1].weight()) / 2.0);
        weights.iter_mut().zip(deviations).for_each(|(weight, it)| *weight /= it * it * temperature);
        (spectrum, weights)
    }

    /// The disc mixes neighbouring rings. A residual that was divided by its own ring's weight alone would overshoot
    /// where the weight changes quickly.
    fn largest_nearby(&self, weights: &[f32]) -> Vec<f32> {
        let rings = || self.field.lattice.rings.iter().zip(weights);
        let near = |radius: f32| rings().filter(move |(ring, _)| (ring.radius - radius).abs() <= MIXED_CYCLES);
        rings().map(|(ring, _)| near(ring.radius).map(|(_, &weight)| weight).fold(0.0, f32::max)).collect()
    }

    /// Undoes [`Self::whitened`] for the sums of this many particles, and gives their mean.
    fn mean(&self, spectrum: Vec<MirroredPair>, weights: &[f32], count: f32) -> Particle {
        let (Field { lattice, deviations, extent_a, .. }, share) = (&self.field, count.max(1e-6).recip());
        let mut samples = Vec::with_capacity(2 * lattice.points.len());
        for ((ring, deviation), weight) in lattice.rings.iter().zip(deviations).zip(weights) {
            let sample =
                |value: &Complex32| Sample::new(value * deviation * share, weight * deviation * deviation * share);
            samples.extend(spectrum[ring.points.clone()].as_flattened().iter().map(sample));
        }
        samples.resize(2 * lattice.points.len(), Sample::new(Complex32::ZERO, 0.0));
        let magnification = [[1.0, 0.0], [0.0, 1.0]];
        Particle { row: 0, samples, extent_a: *extent_a as f32, listed_origin_a: [0.0; 2], magnification }
    }

    pub fn basis(&self, level: usize) -> &Basis {
        let disc_radius = (DISC_MARGIN * self.diameter_a / self.field.extent_a).min(1.0) / 2.0;
        let band = std::f64::consts::TAU * disc_radius * f64::from(self.radius(level));
        self.bases[level].get_or_init(|| Basis::new(&self.field.lattice, disc_radius, band, band))
    }
}

impl Search<'_> {
    /// Finds each particle's origin on a wide grid, at the lowest resolution.
    pub fn locate(&self, batch: &[&Particle], random: &mut impl Rng) -> Result<Vec<[f32; 2]>> {
        Ok(self.likeliest_origins_a::<1>(batch, 0, 2, random)?.into_flattened())
    }

    /// Covers each box's middle with this many probes along each side, and returns the origins of the best `N` probes.
    pub fn likeliest_origins_a<const N: usize>(
        &self,
        batch: &[&Particle],
        level: usize,
        side: usize,
        random: &mut impl Rng,
    ) -> Result<Vec<[[f32; 2]; N]>> {
        let views = self.usual_views(level, random);
        let place = |at: usize| (at as f32 - (side - 1) as f32 / 2.0) * shift_step(views.basis) * GRID_SIDE as f32;
        let probe = |at: usize| Probe {
            centre: [place(at % side), place(at / side % side)],
            particle: (at / side / side) as u32,
        };
        let mut found = self.compare(&views, batch, &Vec::from_iter((0..batch.len() * side * side).map(probe)), 1)?;
        let best = |(particle, own): (&&Particle, &mut [Candidate])| {
            own.sort_by(|a, b| b.log_evidence.total_cmp(&a.log_evidence));
            std::array::from_fn(|rank| particle.origin_a(own[rank].centre.map(|it| -it)))
        };
        Ok(batch.iter().zip(found.chunks_mut(side * side)).map(best).collect())
    }

    /// Returns up to `count` poses for each particle, near its origin and in different directions. A score is the log
    /// likelihood, divided by the temperature, of all poses in that direction, less the logarithm of the directions'
    /// number.
    pub fn run(
        &self,
        batch: &[&Particle],
        origins_a: &[[f32; 2]],
        level: usize,
        count: usize,
        random: &mut impl Rng,
    ) -> Result<Vec<Trial>> {
        let views = self.usual_views(level, random);
        let (count, log_prior) = (count.min(views.rotations.len()), -(views.rotations.len() as f32).ln());
        let found = self.compare(&views, batch, &probes_at(batch, origins_a), count)?;
        let trial = |(at, found): (usize, Candidate)| {
            let turn = Rotation3::from_axis_angle(&Vector3::z_axis(), -found.angle_rad);
            let (particle, rotation) = (at / count, turn * views.rotations[found.class as usize]);
            let pose = Pose::new(rotation, batch[particle].origin_a(found.centre.map(|it| -it)));
            Trial { score: found.log_evidence + log_prior, ..Trial::new(particle, pose) }
        };
        Ok(found.into_iter().enumerate().filter(|(_, found)| *found != Candidate::NONE).map(trial).collect())
    }

    /// Takes the expectation step of a maximum-likelihood refinement, for origins that are nearly known.
    pub fn expect(
        &self,
        batch: &[&Particle],
        origins_a: &[[f32; 2]],
        level: usize,
        random: &mut impl Rng,
    ) -> Result<Expectation> {
        let views = self.views(level, EXPECTATION_DENSITY, random);
        let (count, step) = (views.rotations.len(), shift_step(views.basis) / 2.0);
        let (matches, weights) = self.matches(&views, batch, &probes_at(batch, origins_a), (count, step), true)?;
        let mut totals = vec![(0.0, vec![0.0; views.basis.rings]); count];
        for (candidates, weights) in matches.candidates.chunks(count).zip(&weights) {
            for (candidate, share) in candidates.iter().zip(probabilities(candidates)) {
                let (total, of_rings) = &mut totals[candidate.class as usize];
                *total += share;
                of_rings.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += share * weight);
            }
        }
        let most = totals.iter().map(|it| it.0).fold(0.0, f32::max);
        let contribution = |(particle, &rotation): (usize, _)| Contribution {
            particle,
            pose: Pose::new(rotation, [0.0; 2]),
            weight: totals[particle].0 / most,
        };
        let length = views.basis.functions.len();
        let residual = |(view, (total, weights)): (usize, &(f32, Vec<f32>))| {
            let mut explained = views.basis.spectrum(&views.coefficients[view * length..][..length]);
            self.space.field.lattice.filter(&mut explained, weights.iter().copied());
            let pairs = matches.sums[view * length..].iter().zip(views.basis.project(&explained));
            let left = Vec::from_iter(pairs.map(|(sum, explained)| (sum - explained) * RESIDUAL_GAIN));
            self.space.mean(views.basis.spectrum(&left), &self.space.largest_nearby(weights), *total)
        };
        let evidence = |candidates: &[Candidate]| {
            let top = likeliest(candidates).log_evidence;
            top + (candidates.iter().map(|it| (it.log_evidence - top).exp()).sum::<f32>() / count as f32).ln()
        };
        let origin_a =
            |(candidates, particle): (_, &&Particle)| particle.origin_a(likeliest(candidates).centre.map(|it| -it));
        Ok(Expectation {
            residuals: totals.par_iter().enumerate().map(residual).collect(),
            contributions: views.rotations.iter().enumerate().map(contribution).collect(),
            log_evidence: matches.candidates.chunks(count).map(evidence).collect(),
            origins_a: matches.candidates.chunks(count).zip(batch).map(origin_a).collect(),
        })
    }

    /// A symmetry leaves time for more directions.
    fn usual_views(&self, level: usize, random: &mut impl Rng) -> Views<'_> {
        self.views(level, self.symmetry.order().isqrt() as f32, random)
    }

    /// The directions are turned at random each time, so that no pose is always missed.
    fn views(&self, level: usize, density: f32, random: &mut impl Rng) -> Views<'_> {
        let (basis, turn, mates) = (self.space.basis(level), random_rotation(random), self.symmetry.rotations());
        let count =
            (((4.0 * PI * (band(level) / ANGULAR_STEP).powi(2)).floor() * density) as usize).max(4 * mates.len());
        // Of the directions that the symmetry makes alike, the one nearest to an arbitrary pole is kept.
        let pole = random_rotation(random) * Vector3::z();
        let is_kept = |it: &Vector3<f32>| mates[1..].iter().all(|mate| (mate * it).dot(&pole) < it.dot(&pole));
        let rotations: Vec<_> = spiral(count).map(|it| turn * it).filter(is_kept).map(looking_along).collect();
        let project = |rotation: &Matrix3<f32>| {
            let [x, y] = [0, 1].map(|row| rotation.row(row).transpose() * self.reference.oversampling);
            let at = |kx: u32, ky: f32| self.reference.projector.at((x * kx as f32 + y * ky).into());
            let pair = |&[kx, ky]: &[u32; 2]| [at(kx, ky as f32), at(kx, -(ky as f32))];
            let coefficients = basis.project(&Vec::from_iter(basis.projection.points.iter().map(pair)));
            (basis.ring_powers(&coefficients), coefficients)
        };
        let (powers, coefficients): (Vec<_>, Vec<_>) = rotations.par_iter().with_min_len(8).map(project).unzip();
        let ring_powers = (0..basis.rings).map(|ring| powers.iter().map(|of_view| of_view[ring]).collect()).collect();
        Views { basis, rotations, coefficients: coefficients.concat(), ring_powers }
    }

    fn compare(
        &self,
        views: &Views,
        batch: &[&Particle],
        probes: &[Probe],
        candidates: usize,
    ) -> Result<Vec<Candidate>> {
        Ok(self.matches(views, batch, probes, (candidates, shift_step(views.basis)), false)?.0.candidates)
    }

    /// Also returns each particle's weights on the rings.
    fn matches(
        &self,
        views: &Views,
        batch: &[&Particle],
        probes: &[Probe],
        (candidates, step): (usize, f32),
        wants_sums: bool,
    ) -> Result<(Matches, Vec<Vec<f32>>)> {
        let prepare = |(particle, offsets): (&&Particle, &mut [f32])| {
            let (spectrum, weights) = self.space.whitened(particle, views.basis.rings, self.temperature);
            for (powers, weight) in views.ring_powers.iter().zip(&weights) {
                offsets.iter_mut().zip(powers).for_each(|(offset, power)| *offset -= 0.5 * weight * power);
            }
            (spectrum, weights)
        };
        let mut offsets = vec![0.0; batch.len() * views.rotations.len()];
        let pairs = batch.par_iter().zip(offsets.par_chunks_mut(views.rotations.len()));
        let (spectra, weights): (Vec<_>, Vec<_>) = pairs.with_min_len(64).map(prepare).unzip();
        let matching = Matching {
            projection: &views.basis.projection,
            spectra: &Vec::from_iter(spectra.iter().map(Vec::as_slice)),
            references: &views.coefficients,
            offsets: &offsets,
            probes,
            step,
            shift_precision: (self.space.field.extent_a as f32 / self.origin_deviation_a).powi(2),
            candidates,
            wants_sums,
        };
        Ok((self.device.match_particles(&matching)?, weights))
    }
}

fn probes_at(batch: &[&Particle], origins_a: &[[f32; 2]]) -> Vec<Probe> {
    let probe = |at: usize| Probe { centre: batch[at].origin_in_box(origins_a[at]).map(|it| -it), particle: at as u32 };
    (0..batch.len()).map(probe).collect()
}

fn shift_step(basis: &Basis) -> f32 {
    SHIFT_STEP / basis.max_frequency
}
