//! The climb from the search's starts to the peaks of the likelihood.

use super::focus::{Focus, Phase};
use super::model::{RingModel, Solution};

/// A climb ends when a step gains less evidence than this: the peak is then a few hundredths of a standard error away.
const CONVERGED_GAIN: f64 = 1e-3;
const CLIMB_TRIALS: usize = 25;
/// The number of starts that are followed to their peak.
const FINALISTS: usize = 4;
/// A climb is given up when, after this many trials, it has less than this share of the best peak's evidence.
const PROBATION_TRIALS: usize = 2;
const HOPELESS_SHARE: f64 = 0.3;
/// The water ring is often the only signal at high resolution, so the likelihood has side peaks where its rings slip.
const WATER_RING_A: f64 = 3.7;
/// Astigmatism is nearly always small. Its prior is a two-dimensional Cauchy distribution with this scale of (U − V)/2.
const USUAL_ASTIGMATISM_A: f64 = 500.0;

/// The evidence less the improbability of the astigmatism. Solutions are ranked by it.
pub fn merit(solution: &Solution) -> f64 {
    solution.evidence - 3.0 * (solution.focus.half_astigmatism_a() / USUAL_ASTIGMATISM_A).powi(2).ln_1p()
}

/// Distinct peaks, the best first.
#[derive(Default)]
pub struct Peaks(pub Vec<Solution>);

impl Peaks {
    pub fn find(model: &RingModel, starts: &[(Focus, Phase)], phase: Phase) -> Self {
        let starts = starts.iter().filter(|start| start.1 == phase);
        let mut starts: Vec<_> = starts.map(|&(focus, phase)| model.evaluate(focus, phase)).collect();
        rank(&mut starts);
        let mut peaks = Self::default();
        for start in starts.into_iter().take(FINALISTS) {
            peaks.climb(model, start);
        }
        let half_slip_a = WATER_RING_A.powi(2) / (2.0 * model.optics.wavelength_a());
        if let Some(best) = peaks.best().cloned() {
            for slip_a in [-half_slip_a, half_slip_a] {
                peaks.climb(model, model.evaluate_from(&best, best.focus.defocused_by(slip_a)));
            }
        }
        peaks
    }

    pub fn best(&self) -> Option<&Solution> {
        self.0.first()
    }

    /// Adds the peak above a start, unless it is known already or proves hopeless.
    pub fn climb(&mut self, model: &RingModel, mut here: Solution) {
        let mut stride = 1.0;
        for trial in 0..CLIMB_TRIALS {
            let focus = Focus(here.focus.0 + here.step * stride);
            let known = |peak: &Solution| peak.focus.distance_a(&focus) < peak.error_a && peak.evidence > here.evidence;
            let hopeless =
                |best: &Solution| trial >= PROBATION_TRIALS && here.evidence < HOPELESS_SHARE * best.evidence;
            if self.0.iter().any(known) || self.best().is_some_and(hopeless) {
                return;
            }
            let next = model.evaluate_from(&here, focus);
            let gain = next.evidence - here.evidence;
            (here, stride) = if gain > 0.0 { (next, 1.0) } else { (here, stride / 4.0) };
            if gain < 10.0 * CONVERGED_GAIN && stride * here.expected_gain < CONVERGED_GAIN {
                break;
            }
        }
        self.0.push(here);
        rank(&mut self.0);
    }
}

fn rank(solutions: &mut [Solution]) {
    solutions.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
}
