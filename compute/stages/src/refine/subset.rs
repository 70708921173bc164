//! A long list is refined on a subset first, and its other particles are then aligned to that subset's half maps.
//!
//! The detail that aligns a particle is coarse, and some ten thousand particles give it nearly without noise. More only
//! add finer detail. So all the searching is done on few particles, and the rest need one search and a few passes.

use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::iteration::Iteration;
use super::realignment::Reach;
use super::{Context, Result};

/// A list of over twice this many particles starts with a subset of this size.
pub const SUBSET_SIZE: usize = 32_000;
/// The subset is this many runs of particles, spread evenly over the micrographs. A run is read quickly, and shows the
/// errors that a micrograph's particles share.
const RUNS: usize = 125;
/// The first half maps of all particles reach this many times as far as the subset's resolution.
const EXPECTED_GAIN: f32 = 1.5;

impl Context<'_> {
    /// Gives `None` unless the list is long.
    pub(super) fn of_subset(&self) -> Option<Self> {
        if self.rows.len() <= 2 * self.subset_size {
            return None;
        }
        let (mut ordered, (_, micrographs)) = (self.rows.clone(), self.input.particles.set.scale_groups());
        ordered.sort_by_key(|&row| micrographs[row]);
        let run = |at: usize| &ordered[at * ordered.len() / RUNS..][..self.subset_size / RUNS];
        let mut rows = Vec::from_iter((0..RUNS).flat_map(run).copied());
        rows.sort_unstable();
        // A list could be sorted so that the runs miss one half.
        let in_first_half = rows.iter().filter(|&&row| self.input.halves[row] == Some(0)).count();
        (rows.len() / 4..3 * rows.len() / 4).contains(&in_first_half).then_some(Self { rows, ..*self })
    }
}

/// Aligns all the iteration's particles to the half maps on which the subset has converged, each to its own half's.
pub fn extend_to_all(iteration: &mut Iteration, maps: &HalfMaps) -> Result<()> {
    iteration.align(maps, if iteration.context.input.poses.is_some() { Reach::Listed } else { Reach::Afresh })?;
    let Iteration { context, state, .. } = iteration;
    (state.is_of_subset, state.extended_after, state.radii) = (false, Some(state.iterations), Vec::new());
    // All particles may show a difference between the subunits that the subset has not.
    state.is_relaxed = false;
    context.set_band(state, EXPECTED_GAIN * maps.radius_at(FSC_THRESHOLD) + 4.0);
    Ok(())
}
