//! Sums particles in Fourier space.

use nalgebra::Matrix3;
use nilas_formats::Volume;
use nilas_kernels::Device;
use nilas_kernels::slices::{Accumulator, Backprojection, Grid, Slice, Slices};

use super::Result;
use super::field::Field;
use super::grid_sums::GridSums;
use super::grid_symmetry::GridRotation;
use super::gridding::Gridding;
use super::reader::Particle;
use crate::pose::Pose;
use crate::symmetry::Symmetry;

/// This particle of a batch counts with this pose and this weight, from 0 to 1.
#[derive(Clone, Copy)]
pub struct Contribution {
    pub particle: usize,
    pub pose: Pose,
    pub weight: f32,
}

/// The symmetry is applied without a second interpolation. Rotations that take the grid onto itself are applied to the
/// sums, and each particle is added once for every coset of those.
pub struct Backprojector<'a> {
    field: &'a Field,
    gridding: Gridding,
    grid: Grid,
    max_radius: f32,
    grid_rotations: Vec<GridRotation>,
    cosets: Vec<Matrix3<f32>>,
    accumulator: Box<dyn Accumulator + 'a>,
}

impl<'a> Backprojector<'a> {
    pub fn new(
        device: &'a dyn Device,
        field: &'a Field,
        gridding: Gridding,
        max_radius: f32,
        symmetry: Symmetry,
    ) -> Self {
        let (rotations, mut cosets) = (symmetry.rotations(), Vec::<Matrix3<f32>>::new());
        for rotation in &rotations {
            if !cosets.iter().any(|known| GridRotation::new(&(known.transpose() * rotation)).is_some()) {
                cosets.push(*rotation);
            }
        }
        let grid_rotations = rotations.iter().filter_map(GridRotation::new).collect();
        let grid = Grid { radius: field.grid_radius(max_radius, gridding.oversampling()) };
        Self { field, gridding, grid, max_radius, grid_rotations, cosets, accumulator: device.accumulator(grid) }
    }

    /// Keeps the grid, but adds the particles only up to this smaller radius.
    pub fn up_to(self, max_radius: f32) -> Self {
        Self { max_radius, ..self }
    }

    /// The contributions must be sorted by particle.
    pub fn add(&mut self, batch: &[&Particle], added: &[Contribution]) -> Result<()> {
        self.add_curved(batch, added, |_| 0.0)
    }

    /// Each point leaves the plane of its slice by `curvature_a` times the square of its frequency, all in 1/Å.
    pub fn add_curved(
        &mut self,
        batch: &[&Particle],
        added: &[Contribution],
        curvature_a: impl Fn(&Particle) -> f32,
    ) -> Result<()> {
        let (field, oversampling) = (self.field, self.gridding.oversampling());
        let (mut slices, mut weights) = (Vec::new(), Vec::new());
        for &Contribution { particle, pose, weight } in added {
            let copies = self.cosets.iter().map(|coset| Pose::new(pose.rotation() * coset, pose.origin_a));
            let own = batch[particle];
            let curvature = curvature_a(own) * oversampling * field.extent_a as f32 / own.extent_a.powi(2);
            slices.extend(copies.map(|pose| Slice { curvature, ..field.slice(own, particle, &pose, oversampling) }));
            weights.resize(slices.len(), weight);
        }
        if slices.is_empty() {
            return Ok(());
        }
        let particles: Vec<_> = batch.iter().map(|particle| &particle.samples[..]).collect();
        let slices = Slices { points: &field.summing_points(self.max_radius), particles: &particles, slices: &slices };
        Ok(self.accumulator.add(&Backprojection { slices, weights: &weights })?)
    }

    pub fn into_sums(self) -> Result<GridSums> {
        let Self { field, gridding, grid, grid_rotations, accumulator, .. } = self;
        Ok(GridSums { gridding, extent_a: field.extent_a, grid, grid_rotations, voxels: accumulator.finish()? })
    }

    /// Makes the map of one batch. [`GridSums::map`] explains the damping.
    pub fn map_of(mut self, batch: &[&Particle], added: &[Contribution], damping: f32) -> Result<Volume> {
        self.add(batch, added)?;
        Ok(self.into_sums()?.map(damping))
    }
}
