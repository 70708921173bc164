//! How well a map agrees with itself, or with its other half, after the rotations of a point group.

use nalgebra::{Matrix3, Rotation3, Vector3};
use nilas_formats::Volume;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::pose::Pose;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side};

/// A map is interpolated on a grid with this many voxels for each period of its finest detail.
const VOXELS_PER_PERIOD: f32 = 3.5;
/// A placement is judged by at most this many of its group's rotations.
const MAX_ROTATIONS: usize = 6;

/// This places a point group in a map. The point r on the group's own axes is the map's point `turn · r + centre_a`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub symmetry: Symmetry,
    pub turn: Matrix3<f32>,
    pub centre_a: Vector3<f32>,
}

impl Placement {
    pub fn on_own_axes(symmetry: Symmetry) -> Self {
        Self { symmetry, turn: Matrix3::identity(), centre_a: Vector3::zeros() }
    }

    /// Changes poses in the map into poses on the group's own axes.
    pub fn move_to_axes(&self, poses: &mut [Pose]) {
        poses.iter_mut().for_each(|pose| *pose = pose.in_moved_map(&self.turn, self.centre_a));
    }

    /// Returns a function that applies a rotation about the group's axes to a point of the map.
    pub fn motion(&self, rotation: &Matrix3<f32>) -> impl Fn(Vector3<f32>) -> [f32; 3] + use<> {
        let (in_map, centre) = (self.turn * rotation * self.turn.transpose(), self.centre_a);
        move |point| (in_map * (point - centre) + centre).into()
    }
}

/// Returns a few of the group's rotations other than the identity, the generators among them.
pub fn some_rotations(symmetry: Symmetry) -> Vec<Matrix3<f32>> {
    let all = symmetry.rotations();
    let (first, rest) = all[1..].split_at(3.min(all.len() - 1));
    [first, &Vec::from_iter(rest.iter().rev().copied().step_by(rest.len().div_ceil(MAX_ROTATIONS - 3).max(1)))].concat()
}

/// Returns the map with each shell scaled to the power `weights[shell]`, and less its spherical average about a
/// centre, which every rotation would match.
pub fn detail(map: &VolumeSpectrum, weights: &[f64], centre_a: Vector3<f32>) -> Volume {
    let powers = map.shell_sums(|_, at| [map.values[at].norm_sqr(), 1.0]);
    let gain = |shell: usize| Some((weights.get(shell)? * powers.get(shell)?[1] / powers[shell][0].max(1e-60)).sqrt());
    let side = fast_side((VOXELS_PER_PERIOD * weights.len() as f32) as usize);
    let mut detail =
        map.resized(side).filtered(|radius| gain((radius + 0.5) as usize).unwrap_or(0.0) as f32).into_volume();
    subtract_spherical_average(&mut detail, centre_a);
    detail
}

pub fn subtract_spherical_average(map: &mut Volume, centre_a: Vector3<f32>) {
    let (side, pixel_a) = (map.side, map.pixel_size_a as f32);
    let centre = centre_a / pixel_a + Vector3::repeat((side / 2) as f32);
    // The bins are half a voxel thick.
    let bins = |y: usize, z: usize| {
        let across = (y as f32 - centre.y).powi(2) + (z as f32 - centre.z).powi(2);
        (0..side as i32).map(move |x| (2.0 * ((x as f32 - centre.x).powi(2) + across).sqrt()) as i32 as usize)
    };
    let count = 2 * (centre.norm() as usize + 2 * side);
    let of_section = |(z, section): (usize, &[f32])| {
        let mut sums = vec![[0.0f32; 2]; count];
        for (y, row) in section.chunks(side).enumerate() {
            bins(y, z).zip(row).for_each(|(bin, value)| sums[bin] = [sums[bin][0] + value, sums[bin][1] + 1.0]);
        }
        sums
    };
    let sections: Vec<_> = map.voxels.par_chunks(side * side).enumerate().map(of_section).collect();
    let total = |bin: usize, part: usize| sections.iter().map(|sums| sums[bin][part]).sum::<f32>();
    let means = Vec::from_iter((0..count).map(|bin| total(bin, 0) / total(bin, 1)));
    map.voxels.par_chunks_mut(side).with_min_len(side).enumerate().for_each(|(at, row)| {
        bins(at % side, at / side).zip(row).for_each(|(bin, value)| *value -= means[bin]);
    });
}

/// Returns random points inside a mask. They lie off the grid, so that interpolation smooths their values as much as
/// those of their images under a rotation.
pub fn points_in(mask: &Volume, count: usize) -> Vec<Vector3<f32>> {
    let (mut random, half_a) = (ChaCha8Rng::seed_from_u64(0), 0.5 * mask.extent_a() as f32);
    let anywhere = (0..200 * count).map(|_| Vector3::from_fn(|_, _| random.random_range(-half_a..half_a)));
    anywhere.filter(|&point| mask.sample(point.into()) > 0.5).take(count).collect()
}

/// This is a map's detail, with the points at which it is strongest.
pub struct Landmarks {
    map: Volume,
    points: Vec<(Vector3<f32>, f32)>,
    power: f32,
    /// The map's finest detail has this period.
    period_a: f32,
}

impl Landmarks {
    pub fn new(map: Volume, candidates: &[Vector3<f32>], count: usize) -> Self {
        let mut points: Vec<_> = candidates.iter().map(|&point| (point, map.sample(point.into()))).collect();
        points.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        points.truncate(count);
        let (power, period_a) =
            (points.iter().map(|it| it.1 * it.1).sum::<f32>(), VOXELS_PER_PERIOD * map.pixel_size_a as f32);
        Self { map, points, power: power.max(f32::MIN_POSITIVE), period_a }
    }

    /// Returns the mean share of the map that these rotations of a placed group take onto itself.
    pub fn agreement(&self, placement: &Placement, rotations: &[Matrix3<f32>]) -> f32 {
        let of_one = |rotation| {
            let motion = placement.motion(rotation);
            self.points.iter().map(|&(point, value)| value * self.map.sample(motion(point))).sum::<f32>()
        };
        rotations.iter().map(of_one).sum::<f32>() / (self.power * rotations.len() as f32)
    }

    pub fn least_agreement(&self, placement: &Placement, rotations: &[Matrix3<f32>]) -> f32 {
        rotations.chunks(1).map(|one| self.agreement(placement, one)).fold(f32::MAX, f32::min)
    }

    /// Moves the axes and the centre to the nearest peak of the agreement, by a compass search.
    pub fn polished(&self, mut placement: Placement, diameter_a: f64) -> Placement {
        let rotations = some_rotations(placement.symmetry);
        // A cyclic group is the same at any turn about its axis and at any height along it.
        let free: &[usize] = if matches!(placement.symmetry, Symmetry::Cyclic(_)) { &[0, 1] } else { &[0, 1, 2] };
        let (mut best, mut step_a) = (self.agreement(&placement, &rotations), self.period_a / 6.0);
        for _ in 0..16 {
            let before = best;
            for (&axis, is_turn, sign) in free
                .iter()
                .flat_map(|axis| [(axis, true, 1.0), (axis, true, -1.0), (axis, false, 1.0), (axis, false, -1.0)])
            {
                let (along, mut tried) = (Vector3::ith(axis, sign * step_a), placement);
                if is_turn {
                    tried.turn *= Rotation3::new(along * (3.0 / diameter_a as f32)).into_inner();
                } else {
                    tried.centre_a += placement.turn * along;
                }
                let agreement = self.agreement(&tried, &rotations);
                if agreement > best {
                    (placement, best) = (tried, agreement);
                }
            }
            step_a *= if best > before { 1.0 } else { 0.5 };
            if step_a < self.period_a / 80.0 {
                break;
            }
        }
        placement
    }
}
