//! Turns the sums of a back-projection into a map.

use nilas_formats::Volume;
use nilas_kernels::slices::{Grid, VoxelSum};
use num_complex::Complex32;
use rayon::prelude::*;

use super::grid_symmetry::{GridRotation, fill_symmetric};
use super::gridding::Gridding;
use crate::volume::{VolumeSpectrum, shell_of};

#[derive(Clone)]
pub struct GridSums {
    pub gridding: Gridding,
    pub extent_a: f64,
    pub grid: Grid,
    /// These rotations of the symmetry take the grid onto itself, and are still to be applied.
    pub grid_rotations: Vec<GridRotation>,
    pub voxels: Vec<VoxelSum>,
}

impl GridSums {
    /// Adds other sums on the same grid, times a factor.
    pub fn add(&mut self, other: &Self, factor: f32) {
        let pairs = self.voxels.as_flattened_mut().iter_mut().zip(other.voxels.as_flattened());
        pairs.for_each(|(sum, other)| *sum += factor * other);
    }

    /// Divides the sums by their weights. Those are raised by `damping` times the mean weight of their shell, so that
    /// a voxel that few particles reach adds little noise.
    pub fn map(&self, damping: f32) -> Volume {
        let (means, copies) = (self.mean_weights(), self.grid_rotations.len() as f32);
        let (side, oversampling) = (self.gridding.padded_side, self.gridding.oversampling());
        let mut spectrum = VolumeSpectrum::zeros(side, self.extent_a * f64::from(oversampling));
        let scale = (1.0 + damping) / oversampling.powi(3);
        fill_symmetric(&mut spectrum, &self.grid_rotations, self.grid.radius as i32, |k| {
            let add = |all: VoxelSum, one: VoxelSum| [all[0] + one[0], all[1] + one[1], all[2] + one[2]];
            let [re, im, weight] = self.grid_rotations.iter().map(|it| self.sum_at(it.apply(k))).fold([0.0; 3], add);
            let damped = weight + damping * copies * means[shell_of(k)];
            Complex32::new(re, im) * (scale / damped.max(1e-20))
        });
        self.gridding.corrected(spectrum)
    }

    #[inline]
    fn sum_at(&self, k: [i32; 3]) -> VoxelSum {
        let own = if k[0] >= 0 { self.voxels[self.grid.index(k)] } else { [0.0; 3] };
        let mate = if k[0] <= 0 { self.voxels[self.grid.index([-k[0], -k[1], -k[2]])] } else { [0.0; 3] };
        [own[0] + mate[0], own[1] - mate[1], own[2] + mate[2]]
    }

    /// Returns the mean weight of each shell, but at least half that of either neighbour. That keeps the few samples at
    /// the rim and round the origin from counting in full.
    fn mean_weights(&self) -> Vec<f32> {
        let (centre, shells) = (self.grid.centre() as i32, self.grid.radius + 1);
        let of_plane = |(z, plane): (usize, &[VoxelSum])| {
            let mut sums = vec![[0.0f32; 2]; shells];
            for (y, row) in plane.chunks(self.grid.width()).enumerate() {
                for (x, voxel) in row.iter().enumerate() {
                    let Some([sum, count]) = sums.get_mut(shell_of([x as i32, y as i32 - centre, z as i32 - centre]))
                    else {
                        break;
                    };
                    (*sum, *count) = (*sum + voxel[2], *count + if x == 0 { 0.5 } else { 1.0 });
                }
            }
            sums
        };
        let planes: Vec<_> = self.voxels.par_chunks(self.grid.plane_length()).enumerate().map(of_plane).collect();
        let total = |shell: usize, part: usize| planes.iter().map(|sums| sums[shell][part]).sum::<f32>();
        let mut means: Vec<_> = (0..shells).map(|shell| total(shell, 0) / total(shell, 1)).collect();
        (1..shells).for_each(|shell| means[shell] = means[shell].max(0.5 * means[shell - 1]));
        (1..shells).rev().for_each(|shell| means[shell - 1] = means[shell - 1].max(0.5 * means[shell]));
        means
    }
}
