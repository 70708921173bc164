//! The local search, which moves each pose to the nearest peak of its likelihood.

use nalgebra::Matrix3;
use nilas_kernels::Device;
use nilas_kernels::slices::{Fit, Fitting, Point, Slices};
use rayon::prelude::*;

use super::Result;
use super::field::Field;
use super::gridding::Reference;
use super::reader::Particle;
use crate::pose::Pose;

/// A fit that starts within reach of its peak gains little after this many steps.
pub const FITTING_STEPS: usize = 3;
/// Such a fit ends when its next step promises to raise the log likelihood by less than this.
const NEGLIGIBLE_GAIN: f32 = 0.05;
const FULL_STEPS: usize = 5;

/// A trial is one possible pose of a particle of a batch. Lists of them are sorted by particle.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub particle: usize,
    pub pose: Pose,
    /// After a fit, this is the log likelihood with the prior of the origin.
    pub score: f32,
    /// These two are those of a [`Fit`].
    pub correlation: f32,
    pub power: f32,
}

impl Trial {
    pub fn new(particle: usize, pose: Pose) -> Self {
        Self { particle, pose, score: 0.0, correlation: 0.0, power: 0.0 }
    }
}

pub fn by_particle(trials: &[Trial]) -> impl Iterator<Item = &[Trial]> {
    trials.chunk_by(|a, b| a.particle == b.particle)
}

pub fn best(trials: &[Trial]) -> Trial {
    *trials.iter().rev().max_by(|a, b| a.score.total_cmp(&b.score)).expect("a particle has a trial")
}

pub struct Fitter<'a> {
    pub device: &'a dyn Device,
    pub field: &'a Field,
    pub reference: &'a Reference,
    pub origin_deviation_a: f32,
}

impl Fitter<'_> {
    pub fn fit(&self, batch: &[&Particle], starts: &[Trial], max_radius: f32, max_steps: usize) -> Result<Vec<Trial>> {
        self.fit_on(&self.field.fitting_points(max_radius.min(self.reference.max_radius)), batch, starts, max_steps)
    }

    pub fn fit_on(
        &self,
        points: &[Point],
        batch: &[&Particle],
        starts: &[Trial],
        max_steps: usize,
    ) -> Result<Vec<Trial>> {
        self.fit_until(points, batch, starts, (max_steps, NEGLIGIBLE_GAIN))
    }

    /// Takes even the smallest steps. They mean nothing to one particle, but add up in what is measured on all.
    pub fn fit_fully(&self, batch: &[&Particle], starts: &[Trial]) -> Result<Vec<Trial>> {
        self.fit_until(&self.field.fitting_points(self.reference.max_radius), batch, starts, (FULL_STEPS, 0.0))
    }

    fn fit_until(
        &self,
        points: &[Point],
        batch: &[&Particle],
        starts: &[Trial],
        (max_steps, min_gain): (usize, f32),
    ) -> Result<Vec<Trial>> {
        if starts.is_empty() {
            return Ok(Vec::new());
        }
        let slice =
            |it: &Trial| self.field.slice(batch[it.particle], it.particle, &it.pose, self.reference.oversampling);
        let particles: Vec<_> = batch.iter().map(|particle| &particle.samples[..]).collect();
        let slices = Slices { points, particles: &particles, slices: &Vec::from_iter(starts.iter().map(slice)) };
        let origin_precision = (self.field.extent_a as f32 / self.origin_deviation_a).powi(2);
        let fits = self.device.fit_poses(&Fitting {
            projector: &self.reference.projector,
            slices,
            max_steps,
            min_gain,
            origin_precision,
        })?;
        let trial = |fit: Fit| {
            let (particle, [x, y]) = (fit.slice.particle as usize, fit.slice.origin);
            let pose = Pose::new(orthonormal(fit.slice.rotation), batch[particle].origin_a([x, y]));
            let score = fit.log_likelihood() - 0.5 * origin_precision * (x * x + y * y);
            Trial { particle, pose, score, correlation: fit.correlation, power: fit.power }
        };
        Ok(fits.into_par_iter().with_min_len(4096).map(trial).collect())
    }
}

/// Takes one Newton step towards the nearest rotation, so that rounding errors do not add up over the iterations.
fn orthonormal(rows: [[f32; 3]; 3]) -> Matrix3<f32> {
    let rotation = Matrix3::from(rows).transpose();
    1.5 * rotation - 0.5 * rotation * rotation.transpose() * rotation
}
