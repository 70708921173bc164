//! Imposes on a refinement the symmetry that its half maps show, and checks one that the user has given.

use std::iter::repeat_n;

use super::half_maps::HalfMaps;
use super::iteration::Iteration;
use super::point_group::SymmetryTest;
use super::self_correlation::Placement;
use super::{Result, part_of_sphere};
use crate::symmetry::Symmetry;

/// At most this many groups that the halves only come near to are tried out.
const MAX_TRIALS: usize = 2;
/// A trial has this many iterations with the symmetry, and then this many without it.
const TRIAL_ITERATIONS: [usize; 2] = [2, 4];

/// Settles the symmetry, and tells whether it is now higher than that of these maps.
pub fn raise_symmetry(iteration: &mut Iteration, maps: &HalfMaps) -> Result<bool> {
    let was_open = iteration.state.symmetry.is_none();
    let is_raised = iteration.context.options.symmetry.is_none() && impose_largest(iteration, maps)?;
    if was_open && !is_raised {
        let state = &mut *iteration.state;
        state.symmetry = Some(Symmetry::C1);
        state.radii.drain(..state.radii.len() - 1);
    }
    Ok(is_raised)
}

/// A given mask fixes the map's orientation.
fn keeps_axes(iteration: &Iteration) -> bool {
    iteration.context.input.mask.is_some()
}

fn test_of(iteration: &Iteration, maps: &HalfMaps) -> SymmetryTest {
    SymmetryTest::new(maps, iteration.state.shared_radius, iteration.state.diameter_a)
}

fn impose_largest(iteration: &mut Iteration, maps: &HalfMaps) -> Result<bool> {
    let (test, order, mut trials) =
        (test_of(iteration, maps), iteration.state.applied_symmetry().order(), 0..MAX_TRIALS);
    let candidates = test.candidates(order, keeps_axes(iteration));
    for candidate in &candidates {
        let before = iteration.state.clone();
        iteration.state.impose(candidate);
        if test.confirms(candidate) || trials.next().is_some() && survives_trial(iteration)? {
            return Ok(true);
        }
        *iteration.state = before;
    }
    if let Some(Placement { symmetry, .. }) = candidates.first().filter(|_| iteration.state.has_converged()) {
        let doubt = format!("the map is nearly {symmetry}, but its subunits differ, so that symmetry was not imposed");
        iteration.state.warnings.push(doubt);
    }
    Ok(false)
}

/// Warns unless half maps that are made without the user's symmetry show it.
pub fn check_given(iteration: &mut Iteration) -> Result<()> {
    let Some(symmetry) = iteration.context.options.symmetry.filter(|&it| it != Symmetry::C1) else { return Ok(()) };
    // Poses in one asymmetric unit give no map without the symmetry.
    if iteration.context.input.poses.and_then(part_of_sphere).is_some() {
        return Ok(());
    }
    let maps = iteration.half_maps(Symmetry::C1)?;
    let (test, placement) = (test_of(iteration, &maps), Placement::on_own_axes(symmetry));
    let doubt = match (test.refutes(&placement), test.comes_near(&placement)) {
        (true, _) => "the particles are less symmetric than that",
        (false, false) => "the particles alone do not show it, so the map may be wrong",
        (false, true) => return Ok(()),
    };
    iteration.state.warnings.push(format!("{symmetry} was imposed as asked, but {doubt}"));
    Ok(())
}

/// Refines with the symmetry that has just been imposed, which takes out the distortions of a map that has it. Then
/// refines without it again, which brings back the differences between unequal subunits, and tests it once more.
fn survives_trial(iteration: &mut Iteration) -> Result<bool> {
    let (symmetry, [imposed, relaxed]) = (iteration.state.applied_symmetry(), TRIAL_ITERATIONS);
    for applied in repeat_n(symmetry, imposed).chain(repeat_n(Symmetry::C1, relaxed)) {
        let maps = iteration.half_maps(applied)?;
        iteration.align(&maps, false)?;
    }
    let maps = iteration.half_maps(Symmetry::C1)?;
    Ok(test_of(iteration, &maps).confirms(&Placement::on_own_axes(symmetry)))
}
