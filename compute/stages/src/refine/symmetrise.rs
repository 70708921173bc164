//! Imposes on a refinement the symmetry that its half maps show, or the one that the user has given.

use super::Result;
use super::half_maps::HalfMaps;
use super::iteration::Iteration;
use super::point_group::SymmetryTest;
use super::self_correlation::Placement;
use crate::symmetry::Symmetry;

/// At most this many groups that the halves only come near to are tried out, each for this many iterations.
const MAX_TRIALS: usize = 3;
const TRIAL_ITERATIONS: usize = 2;

/// Settles the symmetry, and tells whether it is now higher than that of these maps.
pub fn raise_symmetry(iteration: &mut Iteration, maps: &HalfMaps) -> Result<bool> {
    let (given, was_open) = (iteration.context.options.symmetry, iteration.state.symmetry.is_none());
    let is_raised = match given {
        None => impose_largest(iteration, maps)?,
        Some(given) if was_open && given != Symmetry::C1 => impose_given(iteration, maps, given).map(|()| true)?,
        Some(_) => false,
    };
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
    for candidate in test.candidates(keeps_axes(iteration)).iter().filter(|it| it.symmetry.order() > order) {
        let before = iteration.state.clone();
        iteration.state.impose(candidate);
        if test.confirms(candidate) || trials.next().is_some() && survives_trial(iteration, before.applied_symmetry())?
        {
            return Ok(true);
        }
        *iteration.state = before;
    }
    Ok(false)
}

fn impose_given(iteration: &mut Iteration, maps: &HalfMaps, symmetry: Symmetry) -> Result<()> {
    let test = test_of(iteration, maps);
    let placement = test.placed(symmetry, keeps_axes(iteration));
    iteration.state.impose(&placement);
    if !test.confirms(&placement) && !survives_trial(iteration, Symmetry::C1)? {
        iteration.state.warnings.push(format!("{symmetry} was imposed as asked, but the particles do not show it"));
    }
    Ok(())
}

/// Refines with the symmetry that has just been imposed, which takes out the distortions of a map that has it. Then
/// tests it on half maps that are made without it. Unequal subunits still show there, as no particle has changed
/// places with its symmetry mates.
fn survives_trial(iteration: &mut Iteration, earlier: Symmetry) -> Result<bool> {
    let symmetry = iteration.state.applied_symmetry();
    log::debug!("{symmetry} is tried in place of {earlier}");
    for _ in 0..TRIAL_ITERATIONS {
        let maps = iteration.half_maps(symmetry)?;
        iteration.align(&maps, false)?;
    }
    let maps = iteration.half_maps(Symmetry::C1)?;
    Ok(test_of(iteration, &maps).confirms(&Placement::on_own_axes(symmetry)))
}
