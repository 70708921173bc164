//! Counts the copies of the subunit in a map, whether or not a symmetry was imposed, and wherever its axes lie.
//!
//! The copies repeat one subunit's chance features, so they are no further evidence for a hand.

use nalgebra::{Matrix3, Rotation3, Vector3};
use nilas_formats::Volume;
use rayon::prelude::*;

use super::rods::Rod;
use crate::pose::angle_between_rad;
use crate::volume::Voxels;

/// Each of the best few rods is laid on each of so many others, since one rod's copies may have been missed.
const ANCHORS: usize = 5;
const MAX_PARTNERS: usize = 1500;
/// A rotation is judged at the centres of this many rods.
const PROBES: usize = 120;
/// A rod and its copy pass the centre at the same distance, to within this.
const MAX_RADIUS_ERROR_A: f32 = 2.5;
/// A rotation is a symmetry if it takes the probes to this share of their own density.
const MIN_AGREEMENT: f32 = 0.55;
/// Two rotations that differ by less than this are the same.
const MIN_ANGLE_RAD: f32 = 0.17;

pub fn count(map: &Volume, rods: &[Rod]) -> usize {
    let centre = centre_of(map);
    let probes: Vec<_> = rods.iter().take(PROBES).map(|it| it.centre).collect();
    let density = |turn: &Matrix3<f32>| -> f32 {
        probes.iter().map(|probe| map.sample((centre + turn * (probe - centre)).into())).sum()
    };
    let frames: Vec<_> = rods.iter().take(MAX_PARTNERS).map(|rod| frame_of(rod, centre)).collect();
    let pairs = frames.iter().take(ANCHORS).flat_map(|anchor| frames.iter().map(move |other| (anchor, other)));
    let reversed = Matrix3::from_diagonal(&Vector3::new(-1.0, 1.0, -1.0));
    let candidates: Vec<_> = pairs
        .filter(|(anchor, other)| (anchor.1 - other.1).abs() < MAX_RADIUS_ERROR_A)
        .flat_map(|(anchor, other)| [other.0, other.0 * reversed].map(|frame| frame * anchor.0.transpose()))
        .collect();
    let needed = MIN_AGREEMENT * density(&Matrix3::identity());
    let mut found: Vec<_> = candidates.into_par_iter().map(|turn| refined(turn, density)).collect();
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut turns = vec![Matrix3::identity()];
    for (turn, _) in found.into_iter().filter(|it| it.1 > needed) {
        if turns.iter().all(|known| angle_between_rad(known, &turn) > MIN_ANGLE_RAD) {
            turns.push(turn);
        }
    }
    turns.len()
}

/// Every symmetry axis passes through the centre of the map's power.
fn centre_of(map: &Volume) -> Vector3<f32> {
    let [x, y, z, total] = map.sums(|[x, y, z], value| [x, y, z, 1.0].map(|it| it * value * value));
    (Vector3::new(x, y, z) / total).cast()
}

/// Returns the frame of a rod's line and its distance from the centre. Neither depends on the rod's place on that line.
fn frame_of(rod: &Rod, centre: Vector3<f32>) -> (Matrix3<f32>, f32) {
    let from_centre = rod.centre - centre;
    let foot = from_centre - rod.axis * from_centre.dot(&rod.axis);
    let outward = foot.try_normalize(1e-3).unwrap_or_else(|| rod.normals()[0]);
    (Matrix3::from_columns(&[rod.axis, outward, rod.axis.cross(&outward)]), foot.norm())
}

fn refined(mut turn: Matrix3<f32>, density: impl Fn(&Matrix3<f32>) -> f32) -> (Matrix3<f32>, f32) {
    let mut best = density(&turn);
    for step_rad in [0.06, 0.04, 0.02, 0.02, 0.01] {
        for step in (0..3).flat_map(|axis| [step_rad, -step_rad].map(|angle| Vector3::ith(axis, angle))) {
            let tried = Rotation3::new(step).into_inner() * turn;
            let value = density(&tried);
            if value > best {
                (turn, best) = (tried, value);
            }
        }
    }
    (turn, best)
}
