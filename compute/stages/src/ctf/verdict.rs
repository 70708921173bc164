//! Picks the best of the rival solutions, or says why none deserves belief.

use super::focus::{Focus, Phase};
use super::model::{RingModel, Solution};
use super::peaks::{Peaks, merit};
use super::polar::SECTORS;
use super::{NoFit, search};

/// The least significance of a fit. The best of all the defoci that are tried on noise stays well below it.
const LEAST_SIGNIFICANCE: f64 = 7.0;
/// The evidence by which one solution must beat another to rule it out: odds of 400 to 1.
const DECISIVE_EVIDENCE: f64 = 12.0;
/// Solutions closer than this are the same answer.
const SAME_ANSWER_A: f64 = 300.0;
const LARGEST_ERROR_A: f64 = 200.0;
/// Amplitude contrast and a wrong pixel size can mimic a phase shift up to about this.
const TOLERATED_PHASE_DEG: f64 = 20.0;
/// Each half of the directions must hold this share of the evidence, or at least this much.
const LEAST_SHARE_OF_A_HALF: f64 = 0.1;
const ENOUGH_FOR_A_HALF: f64 = 25.0;
/// Overfocus is tried where it gives the same rings as the best underfocus, at each of these resolutions.
const MIRRORED_AT_A: [f64; 2] = [7.0, 4.0];

pub fn decide(model: &RingModel, phase_plate: bool) -> Result<Solution, NoFit> {
    let starts = search::starts(model);
    let free = Peaks::find(model, &starts, Phase::Free);
    let fixed = (!phase_plate).then(|| Peaks::find(model, &starts, Phase::Fixed));
    let peaks = fixed.as_ref().unwrap_or(&free);
    let best = peaks.best().ok_or(NoFit::NoRings)?;
    if let Some(shifted) = free.best().filter(|shifted| significance(shifted) >= LEAST_SIGNIFICANCE) {
        if overfocus_fits_better(model, shifted) {
            return Err(NoFit::Overfocus);
        }
        let phase_deg = shifted.focus.defocus().phase_shift_deg;
        if beats(shifted, best) && phase_deg.min(180.0 - phase_deg) > TOLERATED_PHASE_DEG {
            return Err(NoFit::PhaseShifted);
        }
    }
    let is_rival = |other: &Solution| other.focus.distance_a(&best.focus) > SAME_ANSWER_A && !beats(best, other);
    if significance(best) < LEAST_SIGNIFICANCE {
        Err(NoFit::NoRings)
    } else if !rings_go_round(model, best) {
        Err(NoFit::OneSided)
    } else if best.error_a > LARGEST_ERROR_A || peaks.0.iter().any(is_rival) {
        Err(NoFit::Ambiguous)
    } else {
        Ok(best.clone())
    }
}

/// In standard deviations.
pub fn significance(solution: &Solution) -> f64 {
    merit(solution).max(0.0).sqrt()
}

fn beats(solution: &Solution, other: &Solution) -> bool {
    merit(solution) > merit(other) + DECISIVE_EVIDENCE
}

/// Only spherical aberration tells the sign of the defocus: without it, −χ has the same rings as χ.
fn overfocus_fits_better(model: &RingModel, underfocus: &Solution) -> bool {
    let mut mirrored = Focus(-underfocus.focus.0);
    mirrored.0.w -= 2.0 * model.optics.amplitude_contrast.asin();
    let mut peaks = Peaks(vec![underfocus.clone()]);
    for resolution_a in MIRRORED_AT_A {
        let offset_a = model.optics.cs_mm * 1e7 * (model.optics.wavelength_a() / resolution_a).powi(2);
        peaks.climb(model, model.evaluate_from(underfocus, mirrored.defocused_by(offset_a)));
    }
    peaks.best().is_some_and(|best| best.focus.mean_a() < 0.0 && beats(best, underfocus))
}

/// Drift wipes out the rings along its direction, and the defocus there is then a guess.
fn rings_go_round(model: &RingModel, solution: &Solution) -> bool {
    let needed = ENOUGH_FOR_A_HALF.min(LEAST_SHARE_OF_A_HALF * solution.evidence);
    (0..SECTORS).step_by(SECTORS / 4).all(|first_sector| {
        let half = model.polar.half(first_sector);
        RingModel::new(&half, model.optics).evaluate_from(solution, solution.focus).evidence >= needed
    })
}
