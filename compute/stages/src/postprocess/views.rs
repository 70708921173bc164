//! The distribution of the directions from which the particles were seen.

use std::f32::consts::TAU;

use nalgebra::Vector3;

use crate::pose::Pose;
use crate::symmetry::Symmetry;

/// No more directions than about this many are counted, as more would not change the picture.
const MAX_DIRECTIONS: usize = 2_000_000;

/// The sphere is divided into cells of equal area: by rot from -180° to 180°, and by the cosine of tilt from 1 to -1.
#[derive(Clone, Debug, PartialEq)]
pub struct Views {
    /// Each cell's count is a multiple of what even views would give. The cells are indexed `[tilt][rot]`.
    pub densities: Vec<f32>,
}

impl Views {
    pub const ROT_CELLS: usize = 48;
    pub const TILT_CELLS: usize = 24;

    /// Counts each view with its symmetry copies, and with its opposite, which shows the same. Needs at least one pose.
    pub fn of(poses: &[Pose], symmetry: Symmetry) -> Option<Self> {
        let (rotations, mut counts) = (symmetry.rotations(), vec![0u32; Self::ROT_CELLS * Self::TILT_CELLS]);
        for pose in poses.iter().step_by(1 + poses.len() * rotations.len() / MAX_DIRECTIONS) {
            for view in rotations.iter().map(|rotation| rotation * Vector3::from(pose.rows[2])) {
                [view, -view].into_iter().for_each(|view| counts[Self::cell_of(view)] += 1);
            }
        }
        let even = counts.iter().sum::<u32>() as f32 / counts.len() as f32;
        (even > 0.0).then(|| Self { densities: counts.into_iter().map(|count| count as f32 / even).collect() })
    }

    fn cell_of(view: Vector3<f32>) -> usize {
        let cell = |share: f32, cells: usize| ((share * cells as f32) as usize).min(cells - 1);
        cell(0.5 - 0.5 * view.z, Self::TILT_CELLS) * Self::ROT_CELLS
            + cell(0.5 + view.y.atan2(view.x) / TAU, Self::ROT_CELLS)
    }
}
