//! Imposes on a refinement the symmetry that its half maps show, and checks one that the user has given.

use std::iter::repeat_n;

use nalgebra::{Matrix3, Vector3};

use super::field::Field;
use super::half_maps::HalfMaps;
use super::iteration::{Iteration, Workspace};
use super::point_group::SymmetryTest;
use super::realignment::Reach;
use super::relaxation::{Asymmetry, Relaxation};
use super::self_correlation::Placement;
use super::state::State;
use super::{Context, Result, part_of_sphere};
use crate::map_on_threads;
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
    let (test, order) = (test_of(iteration, maps), iteration.state.applied_symmetry().order());
    // A subset has had its trials, and each would take a dozen passes over all particles.
    let mut trials = 0..if iteration.state.goes_on_from_subset() { 0 } else { MAX_TRIALS };
    let candidates = test.candidates(order, keeps_axes(iteration));
    for candidate in &candidates {
        let before = iteration.state.clone();
        iteration.state.impose(candidate);
        let holds = if before.is_broken {
            // Subunits are known to differ, which a map with any symmetry could hide.
            before.symmetry.is_none() && test.confirms_strictly(candidate)
        } else {
            test.confirms(candidate) || trials.next().is_some() && survives_trial(iteration)?
        };
        if holds {
            // A sorting may have found only a part of the difference, so the subgroup that it leaves is searched too.
            iteration.state.is_relaxed &= candidate.symmetry.order() >= before.broken_order;
            return Ok(true);
        }
        *iteration.state = before;
    }
    iteration.state.near_symmetry = candidates.first().map(|it| it.symmetry);
    Ok(false)
}

/// Looks once for differences between the subunits of a symmetry that the refinement has found. If there are
/// any, it sorts the particles by them and leaves the symmetry open again. Tells whether it has done so.
pub fn give_up_if_broken(iteration: &mut Iteration, maps: &HalfMaps) -> Result<bool> {
    let Iteration { context, workspace: Workspace { space, halves, .. }, state, checkpoint } = iteration;
    if context.options.symmetry.is_some() || state.applied_symmetry() == Symmetry::C1 || state.is_relaxed {
        return Ok(false);
    }
    state.is_relaxed = true;
    let (relaxation, reader) =
        (Relaxation::new(context.devices[0], &space.field, state, maps), context.reader(&space.field, 0));
    let found = asymmetries(context, &space.field, state, &relaxation)?;
    let Some(second_from_first) = relaxation.shared_by([&found[0], &found[1]]) else { return Ok(false) };
    let mut poses = state.poses.clone();
    for ((batches, found), turn) in halves.iter_mut().zip(&found).zip([Matrix3::identity(), second_from_first]) {
        batches.for_each(reader, |batch| {
            let best = relaxation.best_poses(found, &Vec::from_iter(batch))?;
            batch
                .iter()
                .zip(best)
                .for_each(|(particle, pose)| poses[particle.row] = pose.in_moved_map(&turn, Vector3::zeros()));
            checkpoint()
        })?;
    }
    (state.is_broken, state.broken_order) = (true, state.applied_symmetry().order());
    (state.poses, state.symmetry, state.radii) = (poses, None, Vec::new());
    Ok(true)
}

/// Returns the difference between the subunits that each half finds on its own.
fn asymmetries(context: &Context, field: &Field, state: &State, relaxation: &Relaxation) -> Result<Vec<Asymmetry>> {
    let found = map_on_threads(&[0, 1], 2, |&half: &u8| {
        let is_used = |row: &&usize| context.input.halves[**row] == Some(half) && !state.is_junk[**row];
        let rows: Vec<_> = context.rows.iter().filter(is_used).copied().collect();
        let step = rows.len().div_ceil(relaxation.particles_wanted()).max(1);
        let batch = context.reader(field, half.into()).read(&Vec::from_iter(rows.iter().copied().step_by(step)))?;
        relaxation.learn(&Vec::from_iter(&batch), rows.len(), context.options.seed.wrapping_add(half.into()))
    });
    found.into_iter().collect()
}

/// Poses that a symmetric map has given hide a difference between its subunits, until they are sorted among their mates.
fn hides_difference(Iteration { context, workspace, state, .. }: &Iteration, maps: &HalfMaps) -> Result<bool> {
    let relaxation = Relaxation::new(context.devices[0], &workspace.space.field, state, maps);
    let found = asymmetries(context, &workspace.space.field, state, &relaxation)?;
    Ok(relaxation.shared_by([&found[0], &found[1]]).is_some())
}

/// Warns unless the particles show the user's symmetry, with which these half maps were made.
pub fn check_given(iteration: &mut Iteration, symmetric: &HalfMaps) -> Result<()> {
    let Some(symmetry) = iteration.context.options.symmetry.filter(|&it| it != Symmetry::C1) else { return Ok(()) };
    // Poses in one asymmetric unit give no map without the symmetry. Those that were found in a symmetric map always
    // show it, so a long list is checked on its subset.
    if iteration.state.extended_after.is_some() || iteration.context.input.poses.and_then(part_of_sphere).is_some() {
        return Ok(());
    }
    let maps = iteration.half_maps(Symmetry::C1)?;
    let (test, placement) = (test_of(iteration, &maps), Placement::on_own_axes(symmetry));
    let doubt = match (test.refutes(&placement) || hides_difference(iteration, symmetric)?, test.comes_near(&placement))
    {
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
        iteration.align(&maps, Reach::Local)?;
    }
    let maps = iteration.half_maps(Symmetry::C1)?;
    Ok(test_of(iteration, &maps).confirms(&Placement::on_own_axes(symmetry)))
}
