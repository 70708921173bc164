//! The climb from the search's starts to the peaks of the likelihood.

use super::focus::{Focus, Phase};
use super::model::{RingModel, Solution};

/// A climb ends when a step gains less evidence than this: the peak is then a few hundredths of a standard error away.
const CONVERGED_GAIN: f64 = 2e-3;
const CLIMB_TRIALS: usize = 25;
/// The number of starts that are followed to their peak.
const FINALISTS: usize = 4;
/// A climb is given up when even this many more steps like its last would leave it below this share of the best merit.
const HOPEFUL_STEPS: f64 = 5.0;
const HOPELESS_SHARE: f64 = 0.7;
/// The water ring is often the only signal at high resolution, so the likelihood has side peaks where its rings slip.
const WATER_RING_A: f64 = 3.7;
/// Astigmatism is nearly always small. Its prior is a two-dimensional Cauchy distribution with this scale of (U − V)/2.
const USUAL_ASTIGMATISM_A: f64 = 500.0;

/// The evidence less the improbability of the astigmatism. Solutions are ranked by it.
pub fn merit(solution: &Solution) -> f64 {
    solution.evidence - 3.0 * (solution.focus.half_astigmatism_a() / USUAL_ASTIGMATISM_A).powi(2).ln_1p()
}

pub struct Peaks {
    /// Distinct peaks, the best first.
    pub all: Vec<Solution>,
    /// Peaks far below this merit are of no interest.
    floor: f64,
}

impl Peaks {
    pub fn above(floor: f64) -> Self {
        Self { all: Vec::new(), floor }
    }

    pub fn find(model: &RingModel, starts: &[(Focus, Phase)], phase: Phase, floor: f64) -> Self {
        let starts = starts.iter().filter(|start| start.1 == phase);
        let mut starts: Vec<_> = starts.map(|&(focus, phase)| model.evaluate(focus, phase)).collect();
        rank(&mut starts);
        let mut peaks = Self::above(floor);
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
        self.all.first()
    }

    /// Never below the floor.
    pub fn best_merit(&self) -> f64 {
        self.best().map_or(self.floor, |best| merit(best).max(self.floor))
    }

    /// Adds the peak above a start, unless it is known already or proves hopeless.
    fn climb(&mut self, model: &RingModel, mut here: Solution) {
        let mut stride = 1.0;
        for _ in 0..CLIMB_TRIALS {
            let focus = Focus(here.focus.0 + here.step * stride);
            let known = |peak: &Solution| peak.focus.distance_a(&focus) < peak.error_a && peak.evidence > here.evidence;
            if self.all.iter().any(known) {
                return;
            }
            let next = model.evaluate_from(&here, focus);
            let gain = next.evidence - here.evidence;
            (here, stride) = if gain > 0.0 { (next, 1.0) } else { (here, stride / 4.0) };
            let pace = gain.max(stride * here.expected_gain);
            if merit(&here) + HOPEFUL_STEPS * pace < HOPELESS_SHARE * self.best_merit() {
                return;
            }
            if pace < CONVERGED_GAIN {
                break;
            }
        }
        self.all.push(here);
        rank(&mut self.all);
    }
}

fn rank(solutions: &mut [Solution]) {
    solutions.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
}
