//! The second part of an iteration: new poses from the half maps, and a new verdict on junk.

use nilas_formats::Volume;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Result;
use super::alignment::Alignment;
use super::both_halves::for_both_halves;
use super::fitting::Trial;
use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::iteration::{Iteration, Workspace};
use super::junk::{JunkModel, which_are_junk};
use super::local_filter;
use super::reader::Particle;
use super::search::SearchSpace;
use super::state::State;
use crate::pose::Pose;
use crate::quantile::median;

/// The halves are joined at resolutions coarser than this, as in RELION, but never beyond the shared band.
const JOINED_A: f64 = 40.0;
/// Poses are fitted this many times as far as the resolution, as the best part of a molecule is better than the whole.
const FITTED_REACH: f32 = 1.12;
/// Until the halves have agreed beyond the fitted band, it grows only by this factor, which leaves detail to test.
const CAUTIOUS_GROWTH: f32 = 1.12;

/// This tells where a new pose is sought.
#[derive(Clone, Copy)]
pub enum Reach {
    Local,
    Global,
    /// The poses are the list's, and have not been fitted yet.
    Listed,
    /// The particles have no poses yet.
    Afresh,
}

struct Aligned {
    row: usize,
    pose: Pose,
    is_junk: bool,
}

impl Iteration<'_> {
    pub fn align(&mut self, maps: &HalfMaps, reach: Reach) -> Result<()> {
        let (gridding, ([first, second], max_radius)) =
            (self.gridding(), references(&self.workspace.space, self.state, maps));
        let Self { context, workspace: Workspace { space, halves: [one, other], .. }, state, checkpoint } = self;
        let (particles, halves) = (context.input.particles, [(first, one), (second, other)]);
        let aligned = for_both_halves(particles, halves, checkpoint, |half, (map, batches), checkpoint| {
            let (device, reference) = (context.devices[half], &gridding.reference(&space.field, map, max_radius));
            let (symmetry, origin_deviation_a) = (state.applied_symmetry(), state.origin_deviation_a);
            let alignment = Alignment { device, space, reference, symmetry, origin_deviation_a };
            let (mut random, mut aligned) = (ChaCha8Rng::seed_from_u64(context.options.seed), Vec::new());
            random.set_stream(!((2 * state.iterations + half) as u64));
            batches.for_each(context.reader(&space.field, half), |batch| {
                aligned.extend(align_batch(&alignment, &Vec::from_iter(batch), state, reach, &mut random)?);
                checkpoint()
            })?;
            Ok(aligned)
        })?;
        // A part of the molecule cannot compete with the model of junk.
        let (keeps_junk, mut offsets_a) = (state.is_focused || particles.set.is_subtracted(), Vec::new());
        for Aligned { row, pose, is_junk } in aligned.into_iter().flatten() {
            (state.poses[row], state.is_junk[row]) = (pose, if keeps_junk { state.is_junk[row] } else { is_junk });
            offsets_a
                .extend(pose.origin_a.iter().zip(particles.origin_a(row)).map(|(new, listed)| (new - listed).abs()));
        }
        state.aligned_radius = state.aligned_radius.max(max_radius);
        // A normal distribution's deviation is 1.48 times its median size. A wider prior lets far picks come home.
        state.origin_deviation_a = (2.0 * median(&mut offsets_a)).max(0.03 * state.diameter_a as f32);
        Ok(())
    }
}

fn align_batch(
    alignment: &Alignment,
    batch: &[&Particle],
    state: &State,
    reach: Reach,
    random: &mut ChaCha8Rng,
) -> Result<Vec<Aligned>> {
    let (space, poses) = (alignment.space, Vec::from_iter(batch.iter().map(|it| state.poses[it.row])));
    let as_junk =
        JunkModel::new(space, space.level_within(alignment.reference.max_radius), batch).log_likelihoods(batch);
    let found = match reach {
        Reach::Local => alignment.locally(batch, &poses)?,
        Reach::Global => {
            let lost = Vec::from_iter((0..batch.len()).filter(|&at| state.is_junk[batch[at].row]));
            alignment.globally(batch, &poses, &lost, random)?
        }
        Reach::Listed => alignment.coarse_to_fine(batch, &poses, state.shared_radius)?,
        Reach::Afresh => search_twice(alignment, batch, &as_junk, random)?,
    };
    let aligned = |(trial, is_junk): (&Trial, _)| Aligned { row: batch[trial.particle].row, pose: trial.pose, is_junk };
    Ok(found.iter().zip(which_are_junk(&found, &as_junk)).map(aligned).collect())
}

/// What looks like junk after a first search gets a second, in the whole middle of its box.
fn search_twice(
    alignment: &Alignment,
    batch: &[&Particle],
    as_junk: &[f32],
    random: &mut ChaCha8Rng,
) -> Result<Vec<Trial>> {
    let mut found = alignment.afresh_on_any_mate(batch, random)?;
    let lost: Vec<_> = found.iter().zip(which_are_junk(&found, as_junk)).filter(|it| it.1).map(|it| *it.0).collect();
    if !lost.is_empty() {
        let (boxes, poses): (Vec<_>, Vec<_>) = lost.iter().map(|it| (batch[it.particle], it.pose)).unzip();
        let again = alignment.globally(&boxes, &poses, &Vec::from_iter(0..boxes.len()), random)?;
        lost.iter().zip(again).for_each(|(&Trial { particle, .. }, it)| found[particle] = Trial { particle, ..it });
    }
    Ok(found)
}

/// Returns each half's reference, and the radius up to which they hold signal.
pub fn references(space: &SearchSpace, state: &State, maps: &HalfMaps) -> ([Volume; 2], f32) {
    let allowed = if state.has_shown_detail { f32::MAX } else { CAUTIOUS_GROWTH * state.aligned_radius };
    let max_radius = (FITTED_REACH * maps.radius_at(FSC_THRESHOLD)).min(allowed).max(space.radius(0));
    let joined_radius = ((state.extent_a / JOINED_A) as f32).min(state.shared_radius);
    (local_filter::references(maps, joined_radius), max_radius.min(state.band_radius))
}
