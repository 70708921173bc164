//! The settings and inputs that a refinement refuses before it starts.

use nalgebra::Vector3;

use super::search::spiral;
use super::start::MIN_DIAMETER_PX;
use super::{Input, Options};
use crate::pose::Pose;

/// The directions of view are counted in this many cells of the half sphere.
const CELLS: usize = 24;
/// The asymmetric unit of any group from order 4 up leaves more cells than this empty.
const MAX_EMPTY_CELLS: usize = 5;

pub fn problem(input: &Input, options: &Options) -> Option<String> {
    let first = input.particles.group_of(0);
    let (least_a, box_a) = (MIN_DIAMETER_PX * first.pixel_size_a, first.box_px as f64 * first.pixel_size_a);
    if let Some(diameter_a) = options.diameter_a.filter(|it| !(least_a..=box_a).contains(it)) {
        let boxes = format!("boxes of {} pixels of {} Å", first.box_px, first.pixel_size_a);
        Some(format!("the diameter is {diameter_a} Å, but {boxes} need one from {least_a:.0} to {box_a:.0} Å"))
    } else if input.mask.is_some() && input.reference.is_none() && input.poses.is_none() {
        Some("a first map comes out in any orientation, so a mask needs --reference or --local".into())
    } else if options.symmetry.is_none() && input.poses.is_some_and(|poses| empty_cells(poses) > MAX_EMPTY_CELLS) {
        let cause = "the list's views cover only a part of the sphere, as after a refinement with symmetry";
        Some(format!("{cause}; give that symmetry with --symmetry, or C1 if there was none"))
    } else {
        None
    }
}

/// A view and its opposite count as one.
fn empty_cells(poses: &[Pose]) -> usize {
    let (centres, mut is_empty): (Vec<_>, _) = (spiral(2 * CELLS).take(CELLS).collect(), [true; CELLS]);
    for view in poses.iter().map(|pose| Vector3::from(pose.rows[2])) {
        let nearness = |cell: &usize| centres[*cell].dot(&view).abs();
        is_empty[(0..CELLS).max_by(|a, b| nearness(a).total_cmp(&nearness(b))).expect("there are cells")] = false;
    }
    is_empty.into_iter().filter(|&is_empty| is_empty).count()
}
