//! Fits the optics to the map, as the last stage of a refinement. `docs/optics.md` gives the method.
//!
//! In each round every particle is compared with its own half's `reference`, which gives its `measurement`. The
//! `proposal` restrains what those say, the poses are fitted again, and the round stands if the new halves agree better.
//! The boxes are read only once more, as any `changes` of the optics are a `correction` of the samples in memory.

mod cells;
mod changes;
mod correction;
mod heights;
mod measurement;
mod passes;
mod proposal;
mod reference;
mod report;
mod response;
mod restraint;
mod summary;
#[cfg(test)]
mod tests;

use nilas_formats::text::relion::{Aberrations, ParticleCtf};
use serde::{Deserialize, Serialize};

use self::changes::Changes;
use self::passes::Passes;
use self::proposal::Proposal;
pub use self::summary::{Ewald, GroupOptics, Measured, OpticsFit, Spread};
use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::iteration::{Iteration, Workspace};
use super::{Context, Input, Result};
use crate::classify::Particles;
use crate::pose::Pose;

const MAX_ROUNDS: usize = 5;
/// A round that raises the area under the FSC by less than this factor is the last, as the next would gain far less.
const MIN_GAIN: f64 = 1.01;
/// Changes of a smaller mean square regain under 1% of the amplitude at the resolution.
const MIN_MEAN_SQUARE: f64 = 0.02;
/// Two FSCs are compared up to this many times the better one's resolution, beyond which both are noise.
const COMPARED_REACH: f32 = 1.05;
/// Below this phase at the molecule's rim, a flat Ewald sphere loses under 3% of the amplitude at the resolution.
const MIN_EWALD_PHASE_RAD: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefinedOptics {
    pub fit: OpticsFit,
    /// These are the CTF of each row and the aberrations of each optics group, unless those of the list stand.
    pub changed: Option<(Vec<ParticleCtf>, Vec<Aberrations>)>,
}

/// The optics and the poses have given these half maps.
struct Round {
    changes: Changes,
    poses: Vec<Pose>,
    maps: HalfMaps,
}

impl RefinedOptics {
    /// Gives the particles the optics that go with the refined poses.
    pub fn apply_to(&self, particles: &mut Particles) {
        if let Some((ctfs, aberrations)) = &self.changed {
            particles.set.change_ctfs(|row, _| ctfs[row]);
            particles.change_aberrations(aberrations);
        }
        particles.set.change_ewald_sign(self.fit.ewald.map_or(0, |it| it.sign()));
    }
}

/// Fits the optics of a refinement that has converged to these maps, and returns them with each row's new pose. Gives
/// `None` for a list without CTFs.
pub(super) fn fit(mut iteration: Iteration, maps: HalfMaps) -> Result<Option<(RefinedOptics, Vec<Pose>)>> {
    let particles = iteration.context.input.particles;
    if particles.groups.iter().any(|group| group.optics.is_none()) {
        return Ok(None);
    }
    let (listed, fsc_before) = (particles.set.aberrations()?, maps.fsc.clone());
    let mut best = Round { changes: Changes::none(particles), poses: iteration.state.poses.clone(), maps };
    let negligible = negligible_on_subset(&mut iteration, &listed, &best)?;
    let mut passes = Passes::new(iteration, listed, best.maps.radius_at(FSC_THRESHOLD));
    let is_in_doubt = negligible.as_ref().is_some_and(|it| may_miss_curvature(it, &passes, &best));
    let negligible = if is_in_doubt { if_negligible(&mut passes, &best)? } else { negligible };
    let (proposal, rounds, undone) =
        negligible.map_or_else(|| improve(&mut passes, &mut best), |it| Ok((it, 0, None)))?;
    let ewald = proposal.ewald(passes.ewald_phase_rad(&best.maps));
    let ewald = ewald.map(|ewald| try_curvature(&mut passes, &mut best, ewald)).transpose()?;
    if undone.is_none() {
        best.changes.update_phases(&proposal.changes);
    }
    let is_kept = rounds > 0 || ewald.is_some_and(|it| it.is_corrected);
    let fsc_after = undone.filter(|_| !is_kept).unwrap_or(best.maps.fsc);
    let findings =
        report::Findings { particles, listed: &passes.listed, sets: &passes.sets, proposal, kept: &best.changes };
    let fit = findings.summary([fsc_before, fsc_after], passes.state.extent_a, rounds, ewald);
    let changed = (rounds > 0).then(|| best.changes.applied_to(particles, &passes.listed, &passes.sets));
    Ok(Some((RefinedOptics { fit, changed }, best.poses)))
}

/// Measures the subset of a long list, and gives its proposal if that is not worth the passes over all particles.
fn negligible_on_subset(iteration: &mut Iteration, listed: &[Aberrations], round: &Round) -> Result<Option<Proposal>> {
    let Some(context) = &iteration.context.of_subset().filter(|it| shows_every_group(it, iteration.context)) else {
        return Ok(None);
    };
    let (workspace, checkpoint) = (&mut Workspace::unkept(context, iteration.state), &mut || (iteration.checkpoint)());
    let iteration = Iteration { context, workspace, state: iteration.state, checkpoint };
    if_negligible(&mut Passes::new(iteration, listed.to_vec(), round.maps.radius_at(FSC_THRESHOLD)), round)
}

/// Measures the particles once, and gives their proposal if that would regain next to nothing.
fn if_negligible(passes: &mut Passes, round: &Round) -> Result<Option<Proposal>> {
    let references = passes.references(&round.maps);
    let proposal = Proposal::new(&passes.measure(round, &references)?, &round.changes, &passes.sets, None);
    let mean_square = proposal.changes.mean_square(&proposal.rows, &passes.sets, passes.state.diameter_a);
    log::debug!(
        "{} particles ask for changes of the optics with a mean square of {mean_square:.4}",
        proposal.rows.len()
    );
    Ok((mean_square < MIN_MEAN_SQUARE).then_some(proposal))
}

/// Tells whether all particles could show a curvature of the Ewald sphere that matters, where the subset has not.
fn may_miss_curvature(of_subset: &Proposal, passes: &Passes, round: &Round) -> bool {
    let ewald = of_subset.ewald(passes.ewald_phase_rad(&round.maps));
    log::debug!("the subset shows {ewald:.2?}");
    ewald.is_some_and(|it| proposal::is_undecided(&it) && it.phase_rad >= MIN_EWALD_PHASE_RAD)
}

/// Tells whether every optics group has at least half of its due share of the subset.
fn shows_every_group(subset: &Context, all: &Context) -> bool {
    let shares = |Context { input: Input { particles, .. }, rows, .. }: &Context| {
        let mut shares = vec![0.0; particles.groups.len()];
        rows.iter().for_each(|&row| shares[particles.set.get(row).optics] += 1.0 / rows.len() as f64);
        shares
    };
    shares(subset).into_iter().zip(shares(all)).all(|(own, due)| own >= 0.5 * due)
}

/// Goes from round to round. Gives the last proposal, how many rounds stand, and the FSC of one that was undone.
fn improve(passes: &mut Passes, best: &mut Round) -> Result<(Proposal, usize, Option<Vec<f64>>)> {
    let (mut rounds, mut last, mut has_settled) = (0, None, false);
    loop {
        let references = passes.references(&best.maps);
        let proposal = Proposal::new(&passes.measure(best, &references)?, &best.changes, &passes.sets, last.as_ref());
        if has_settled || proposal.changes == best.changes {
            return Ok((proposal, rounds, None));
        }
        let tried = passes.realign(proposal.changes.clone(), best, &references)?;
        let gain = gain(&best.maps, &tried.maps);
        log::debug!("the area under the FSC grows by a factor of {gain:.4} with {:?}", tried.changes.groups[0].factors);
        if gain <= 1.0 || gain.is_nan() {
            return Ok((proposal, rounds, Some(tried.maps.fsc)));
        }
        // The poses forget the old optics only slowly. So a group's terms get a second round, and a last measurement.
        let (had_terms, has_terms) = (best.changes.has_group_terms(), tried.changes.has_group_terms());
        (*best, rounds) = (tried, rounds + 1);
        has_settled = (gain < MIN_GAIN && (had_terms || !has_terms)) || rounds == MAX_ROUNDS;
        if has_settled && !has_terms {
            return Ok((proposal, rounds, None));
        }
        last = Some(proposal);
    }
}

/// Makes the halves on the curved Ewald sphere if that could matter, and keeps them if they agree better.
fn try_curvature(passes: &mut Passes, best: &mut Round, ewald: Ewald) -> Result<Ewald> {
    if !ewald.is_seen || ewald.phase_rad < MIN_EWALD_PHASE_RAD {
        return Ok(ewald);
    }
    let corrected = Ewald { is_corrected: true, ..ewald };
    let maps = passes.curved_maps(best, corrected.sign())?;
    if gain(&best.maps, &maps) > 1.0 {
        best.maps = maps;
        return Ok(corrected);
    }
    Ok(ewald)
}

/// Returns the ratio of the areas under two FSCs.
fn gain(old: &HalfMaps, new: &HalfMaps) -> f64 {
    let shells = (COMPARED_REACH * old.radius_at(FSC_THRESHOLD).max(new.radius_at(FSC_THRESHOLD))) as usize + 1;
    let area = |maps: &HalfMaps| maps.fsc.iter().take(shells).sum::<f64>();
    area(new) / area(old)
}
