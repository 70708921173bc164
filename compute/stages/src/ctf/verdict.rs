//! Picks the best of the rival solutions, or says why none deserves belief.

use std::f64::consts::PI;

use super::model::{Phase, RingModel, Solution};
use super::{NoFit, search};

/// The least significance of a fit. The best of all the defoci that are tried on pure noise stays well below it.
const LEAST_SIGNIFICANCE: f64 = 7.0;
/// The evidence by which one solution must beat another to rule it out.
const DECISIVE_EVIDENCE: f64 = 12.0;
/// Solutions closer than this are the same answer.
const SAME_ANSWER_A: f64 = 400.0;
const LARGEST_ERROR_A: f64 = 250.0;
/// Amplitude contrast and a thick specimen can mimic a phase shift up to about this.
const TOLERATED_PHASE_DEG: f64 = 20.0;
/// Starts of each kind that are followed to their peak.
const FINALISTS: usize = 3;
const CLIMB_TRIALS: usize = 30;

pub fn decide(model: &RingModel, phase_plate: bool) -> Result<Solution, NoFit> {
    let starts: Vec<_> = search::starts(model).into_iter().map(|(focus, phase)| model.evaluate(focus, phase)).collect();
    let [fixed, free] = [Phase::Fixed, Phase::Free].map(|phase| finalists(model, &starts, phase));
    let (solutions, shifted) = if phase_plate { (&free, None) } else { (&fixed, free.first()) };
    let best = solutions.first().ok_or(NoFit::NoRings)?;
    if shifted.is_some_and(|shifted| shows_phase_shift(shifted, best)) {
        return Err(NoFit::PhaseShifted);
    }
    if best.significance() < LEAST_SIGNIFICANCE {
        return Err(NoFit::NoRings);
    }
    let is_rival = |other: &Solution| {
        other.focus.distance_a(&best.focus) > SAME_ANSWER_A && other.evidence > best.evidence - DECISIVE_EVIDENCE
    };
    if best.error_a > LARGEST_ERROR_A || solutions.iter().any(is_rival) {
        return Err(NoFit::Ambiguous);
    }
    if best.focus.mean_a() < 0.0 { Err(NoFit::Overfocus) } else { Ok(best.clone()) }
}

/// The peaks above the most promising starts, the best first.
fn finalists(model: &RingModel, starts: &[Solution], phase: Phase) -> Vec<Solution> {
    let ranked = |mut solutions: Vec<Solution>| {
        solutions.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        solutions
    };
    let starts = ranked(starts.iter().filter(|start| start.phase == phase).cloned().collect());
    ranked(starts.into_iter().take(FINALISTS).map(|start| model.refine(start, CLIMB_TRIALS)).collect())
}

fn shows_phase_shift(shifted: &Solution, unshifted: &Solution) -> bool {
    let shift = shifted.focus.phase_shift();
    shifted.significance() >= LEAST_SIGNIFICANCE
        && shifted.evidence > unshifted.evidence + DECISIVE_EVIDENCE
        && shift.min(PI - shift).to_degrees() > TOLERATED_PHASE_DEG
}
