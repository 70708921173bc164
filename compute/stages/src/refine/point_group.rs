//! Decides a map's symmetry, from half maps that were refined without any.
//!
//! If a rotation is a true symmetry, the first half agrees with the rotated second half as well as with the second half
//! itself. That is tested in detail too fine for the halves to have shared, where unequal subunits differ most.

use std::f32::consts::PI;

use nalgebra::{Matrix3, Vector3};
use nilas_formats::Volume;
use rayon::prelude::*;

use super::axes::{AxisSearch, about_z};
use super::half_maps::{FSC_THRESHOLD, HalfMaps, mean};
use super::self_correlation::{Landmarks, Placement, detail, points_in, some_rotations};
use super::shape::Outline;
use crate::symmetry::Symmetry;
use crate::volume::Voxels;

/// The axes are sought between these frequencies, in cycles per diameter.
const COARSE_BAND: [f64; 2] = [3.0, 12.0];
/// The test goes at least this many times as far as the shared band, even where the halves hardly agree.
const MIN_REACH: f32 = 1.35;
const TEST_POINTS: usize = 20_000;
/// A symmetry keeps at least this share of the halves' agreement under each of its rotations.
const MIN_SHARE: f32 = 0.85;
/// A true symmetry may keep as little as this in a map that is still distorted.
const NEAR_SHARE: f32 = 0.5;
/// Half a step of the main axis, or a quarter, keeps less than this share. Otherwise the subunits are not resolved.
const MAX_SHARE_BETWEEN: f32 = 0.7;
/// A difference counts from this many standard errors.
const ERRORS_TO_REFUTE: f32 = 2.5;
const ERRORS_TO_SHOW: f32 = 5.0;

pub struct SymmetryTest {
    coarse: Landmarks,
    fine: Landmarks,
    /// These are the halves' details beyond the shared band.
    halves: [Volume; 2],
    points: Vec<Vector3<f32>>,
    /// This is the standard error of a correlation between the halves.
    error: f32,
    centre_a: Vector3<f32>,
    diameter_a: f64,
}

impl SymmetryTest {
    pub fn new(maps: &HalfMaps, shared_radius: f32, diameter_a: f64) -> Self {
        let (sum, points) = (mean(&maps.masked), points_in(&maps.mask, TEST_POINTS));
        let centre_a = Outline::of(&sum, diameter_a).centre_a();
        let weights = |[first, last]: [f32; 2]| {
            let weight = |(shell, fsc): (usize, &f64)| if shell as f32 >= first { fsc.max(FSC_THRESHOLD) } else { 0.0 };
            Vec::from_iter(maps.fsc.iter().take(last as usize + 1).enumerate().map(weight))
        };
        let coarse = weights(COARSE_BAND.map(|it| (it * sum.extent_a / diameter_a) as f32));
        let fine = weights([shared_radius + 1.0, maps.radius_at(FSC_THRESHOLD).max(MIN_REACH * shared_radius)]);
        // A shell has 4π·r² coefficients in the box, and the mask keeps its share of them.
        let moment = |power| (0..).zip(&fine).map(|(shell, it)| it.powi(power) * f64::from(shell * shell)).sum::<f64>();
        let share = maps.mask.sums(|_, value| [value])[0] / maps.mask.voxels.len() as f64;
        let independent = 4.0 * PI * (share * moment(1).powi(2) / moment(2)) as f32;
        Self {
            coarse: Landmarks::new(detail(&sum, &coarse, centre_a), &points[..points.len() / 5], 300),
            fine: Landmarks::new(detail(&sum, &fine, centre_a), &points, 2000),
            halves: maps.masked.each_ref().map(|half| detail(half, &fine, centre_a)),
            error: (independent.recip() + (points.len() as f32).recip()).sqrt(),
            points,
            centre_a,
            diameter_a,
        }
    }

    /// Returns the groups that the halves come near to having, the largest first. With `keeps_axes`, a group must
    /// already lie on RELION's axes.
    pub fn candidates(&self, keeps_axes: bool) -> Vec<Placement> {
        let is_near = |placement: &Placement| self.keeps(placement, NEAR_SHARE);
        let placed = |proposal: &Placement| {
            let unmoved = Some(Placement::on_own_axes(proposal.symmetry)).filter(is_near);
            unmoved.or_else(|| {
                Some(self.fine.polished(*proposal, self.diameter_a)).filter(|it| !keeps_axes && is_near(it))
            })
        };
        self.axis_search().proposals().par_iter().filter_map(placed).collect()
    }

    /// Places a group that the user has given.
    pub fn placed(&self, symmetry: Symmetry, keeps_axes: bool) -> Placement {
        let unmoved = Some(Placement::on_own_axes(symmetry)).filter(|it| keeps_axes || self.keeps(it, NEAR_SHARE));
        unmoved.unwrap_or_else(|| self.fine.polished(self.axis_search().placement_of(symmetry), self.diameter_a))
    }

    pub fn confirms(&self, placement: &Placement) -> bool {
        self.keeps(placement, MIN_SHARE)
    }

    fn axis_search(&self) -> AxisSearch<'_> {
        AxisSearch { landmarks: &self.coarse, centre_a: self.centre_a, diameter_a: self.diameter_a }
    }

    /// Tells whether a group's rotations keep this share of the halves' agreement.
    fn keeps(&self, placement: &Placement, share: f32) -> bool {
        let (symmetry, own) = (placement.symmetry, self.correlation(placement, &Matrix3::identity()));
        let wanted = share * own - ERRORS_TO_REFUTE * self.error;
        if some_rotations(symmetry).iter().any(|rotation| self.correlation(placement, rotation) < wanted) {
            return false;
        }
        let mates: Vec<_> = symmetry.rotations()[1..].iter().map(|it| self.correlation(placement, it)).collect();
        let mean = mates.iter().sum::<f32>() / mates.len() as f32;
        let at_part_of_step =
            |part: f32| self.correlation(placement, &about_z(2.0 * PI * part / symmetry.fold_along_z() as f32));
        let between = at_part_of_step(0.5).min(at_part_of_step(0.25));
        log::debug!("{symmetry} keeps {mean:.3} of {own:.3} ± {:.3}, and {between:.3} between its steps", self.error);
        mean > wanted
            && mean > ERRORS_TO_SHOW * self.error / (mates.len() as f32).sqrt()
            && between < MAX_SHARE_BETWEEN * mean
    }

    /// Returns the correlation of each half with the other one rotated.
    fn correlation(&self, placement: &Placement, rotation: &Matrix3<f32>) -> f32 {
        let motion = placement.motion(rotation);
        let (mut cross, mut power) = (0.0, 0.0);
        for &point in &self.points {
            let [[a, b], [c, d]] =
                [point.into(), motion(point)].map(|at| self.halves.each_ref().map(|half| half.sample(at)));
            (cross, power) = (cross + a * d + b * c, power + a * a + b * b);
        }
        cross / f32::max(power, f32::MIN_POSITIVE)
    }
}
