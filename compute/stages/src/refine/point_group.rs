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

use crate::volume::Voxels;

/// The test goes at least this many times as far as the shared band, even where the halves hardly agree.
const MIN_REACH: f32 = 1.35;
const TEST_POINTS: usize = 20_000;
/// A symmetry keeps at least this share of the halves' agreement under each of its rotations.
const MIN_SHARE: f32 = 0.92;
/// A true symmetry may keep as little as this in a map that is still distorted.
const NEAR_SHARE: f32 = 0.5;
/// Half a step of the main axis, or a quarter, keeps less than this share. Otherwise the subunits are not resolved.
const MAX_SHARE_BETWEEN: f32 = 0.7;
/// A difference counts from this many standard errors.
const ERRORS_TO_REFUTE: f32 = 2.5;
const ERRORS_TO_SHOW: f32 = 5.0;

pub struct SymmetryTest {
    axes: AxisSearch,
    fine: Landmarks,
    /// These are the halves' details beyond the shared band.
    halves: [Volume; 2],
    points: Vec<Vector3<f32>>,
    /// This is the standard error of a correlation between the halves.
    error: f32,

    diameter_a: f64,
}

impl SymmetryTest {
    pub fn new(maps: &HalfMaps, shared_radius: f32, diameter_a: f64) -> Self {
        let (sum, points) = (mean(&maps.masked), points_in(&maps.mask, TEST_POINTS));
        let axes = AxisSearch::new(&sum, &maps.fsc, &points, diameter_a);
        let centre_a = axes.centre_a;
        let weights = |[first, last]: [f32; 2]| {
            let weight = |(shell, fsc): (usize, &f64)| if shell as f32 >= first { fsc.max(FSC_THRESHOLD) } else { 0.0 };
            Vec::from_iter(maps.fsc.iter().take(last as usize + 1).enumerate().map(weight))
        };

        let fine = weights([shared_radius + 1.0, maps.radius_at(FSC_THRESHOLD).max(MIN_REACH * shared_radius)]);
        // A shell has 4π·r² coefficients in the box, and the mask keeps its share of them.
        let moment = |power| (0..).zip(&fine).map(|(shell, it)| it.powi(power) * f64::from(shell * shell)).sum::<f64>();

        let independent = 4.0 * PI * (maps.mask_share() * moment(1).powi(2) / moment(2)) as f32;
        Self {
            axes,
            fine: Landmarks::new(detail(&sum, &fine, centre_a), &points, 2000),
            halves: maps.masked.each_ref().map(|half| detail(half, &fine, centre_a)),
            error: (independent.recip() + (points.len() as f32).recip()).sqrt(),
            points,
            diameter_a,
        }
    }

    /// Returns the groups above an order that the halves come near to having, the largest first. With `keeps_axes`, a group must
    /// already lie on RELION's axes.
    pub fn candidates(&self, above_order: usize, keeps_axes: bool) -> Vec<Placement> {
        let is_near = |placement: &Placement| self.comes_near(placement);
        let placed = |proposal: &Placement| {
            let unmoved = Some(Placement::on_own_axes(proposal.symmetry)).filter(is_near);
            unmoved.or_else(|| {
                Some(self.fine.polished(*proposal, self.diameter_a)).filter(|it| !keeps_axes && is_near(it))
            })
        };
        self.axes.proposals().par_iter().filter(|it| it.symmetry.order() > above_order).filter_map(placed).collect()
    }

    /// Tells whether the halves clearly agree less after the group's rotations. Weak data refute nothing.
    pub fn refutes(&self, placement: &Placement) -> bool {
        let wanted = MIN_SHARE * self.correlation(placement, &Matrix3::identity()) - ERRORS_TO_REFUTE * self.error;
        some_rotations(placement.symmetry).iter().any(|rotation| self.correlation(placement, rotation) < wanted)
    }

    pub fn comes_near(&self, placement: &Placement) -> bool {
        self.keeps(placement, NEAR_SHARE)
    }

    pub fn confirms(&self, placement: &Placement) -> bool {
        self.keeps(placement, MIN_SHARE)
    }

    /// Tells whether every rotation keeps the share that a symmetry must, with no allowance for error.
    pub fn confirms_strictly(&self, placement: &Placement) -> bool {
        let wanted = MIN_SHARE * self.correlation(placement, &Matrix3::identity());
        let keeps_enough = |rotation: &Matrix3<f32>| self.correlation(placement, rotation) > wanted;
        self.confirms(placement) && some_rotations(placement.symmetry).iter().all(keeps_enough)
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

#[cfg(test)]
mod tests {
    use nalgebra::Rotation3;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::pose::angle_between_rad;
    use crate::symmetry::Symmetry;

    const DIAMETER_A: f64 = 100.0;

    /// Makes noisy half maps of balls that have a symmetry, off centre and on axes of their own. The balls of each
    /// subunit stray by up to this distance.
    fn test_of(symmetry: Symmetry, stray_a: f32) -> (SymmetryTest, Matrix3<f32>) {
        let (mut random, turn) =
            (ChaCha8Rng::seed_from_u64(1), Rotation3::from_euler_angles(0.4, 1.1, -0.7).into_inner());
        let mut vector = |largest: f32| Vector3::from_fn(|_, _| random.random_range(-1.0..1.0) * largest);
        let subunit: Vec<_> =
            (0..240usize.div_ceil(symmetry.order())).map(|_| vector(13.0) + Vector3::new(22.0, 9.0, 12.0)).collect();
        let copies = Vec::from_iter(
            symmetry.rotations().iter().flat_map(|rotation| subunit.iter().map(move |it| rotation * it)),
        );
        let middle = copies.iter().sum::<Vector3<f32>>() / copies.len() as f32 - Vector3::new(3.0, -2.0, 1.0);
        let balls: Vec<_> = copies.iter().map(|it| turn * (it - middle + vector(stray_a))).collect();
        let near = |at: [f32; 3]| {
            balls.iter().map(move |ball| (Vector3::from(at) - ball).norm_squared()).filter(|&it| it < 80.0)
        };
        let clean = Volume::from_fn(56, 2.4, |at| near(at).map(|square| (-square / 12.0).exp()).sum());
        let noisy = |_| Volume { voxels: clean.voxels.iter().map(|value| value + vector(0.25).x).collect(), ..clean };
        (SymmetryTest::new(&HalfMaps::new([0, 1].map(noisy), 26.0, DIAMETER_A, None), 15.0, DIAMETER_A), turn)
    }

    fn confirmed(test: &SymmetryTest) -> Option<Placement> {
        test.candidates(1, false).into_iter().find(|candidate| test.confirms(candidate))
    }

    #[test]
    fn every_kind_of_group_is_found_with_its_axes() {
        for name in ["C2", "C3", "C7", "C12", "D2", "D4", "D7", "T", "O", "I"] {
            let symmetry: Symmetry = name.parse().unwrap();
            let (test, turn) = test_of(symmetry, 0.0);
            let found = confirmed(&test).unwrap_or_else(|| panic!("{name} is not found"));
            assert_eq!(found.symmetry, symmetry);
            let rotations =
                |turn: Matrix3<f32>| Vec::from_iter(symmetry.rotations().iter().map(|it| turn * it * turn.transpose()));
            for placed in rotations(found.turn) {
                assert!(rotations(turn).iter().any(|truth| angle_between_rad(truth, &placed) < 0.02), "{name}");
            }
        }
    }

    #[test]
    fn no_symmetry_and_a_near_one_stay_c1() {
        assert!(confirmed(&test_of(Symmetry::C1, 0.0).0).is_none());
        let (test, _) = test_of(Symmetry::Cyclic(6), 1.5);
        assert!(test.candidates(1, false).iter().any(|it| it.symmetry == Symmetry::Cyclic(6) && test.refutes(it)));
        assert!(confirmed(&test).is_none());
    }
}
