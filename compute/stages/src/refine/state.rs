//! All that a refinement carries from one iteration to the next. The maps follow from it, so none is stored.

use serde::{Deserialize, Serialize};

use super::self_correlation::Placement;
use crate::pose::Pose;
use crate::symmetry::Symmetry;

/// The refinement has converged when this many iterations have raised the resolution by less than this factor.
/// One such iteration is enough after a subset has converged, unless nearly equal subunits call for another search.
const STALLED_ITERATIONS: usize = 2;
const MIN_GAIN: f32 = 1.01;
const MAX_ITERATIONS: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// The particles are sampled in a field of this length and this many pixels.
    pub extent_a: f64,
    pub field_side: usize,
    pub diameter_a: f64,
    /// The first poses came from one map for both halves, so the halves' agreement proves nothing within this radius.
    pub shared_radius: f32,
    /// No pose has been fitted beyond this radius.
    pub aligned_radius: f32,
    /// The halves have once agreed beyond that.
    pub has_shown_detail: bool,
    /// The next half maps are made up to this radius.
    pub band_radius: f32,
    pub origin_deviation_a: f32,
    /// It is `None` while the halves are refined without symmetry in order to find it.
    pub symmetry: Option<Symmetry>,
    /// At the last test the map came near to this higher symmetry.
    pub near_symmetry: Option<Symmetry>,
    /// The refinement failed without symmetry, and started again from a symmetric shell.
    pub is_of_shell: bool,
    /// The subunits of a symmetry that was found have been searched for differences.
    pub is_relaxed: bool,
    /// That search has found some.
    pub is_broken: bool,
    /// It has found them in a group of this order.
    #[serde(default)]
    pub broken_order: usize,
    /// The whole molecule has been refined, and the poses are now fitted inside the user's mask.
    pub is_focused: bool,
    /// Only the subset of a long list has poses so far.
    #[serde(default)]
    pub is_of_subset: bool,
    /// The other particles have joined the subset after this many iterations.
    #[serde(default)]
    pub extended_after: Option<usize>,
    /// This holds the FSC's radius of each iteration since the symmetry, the mask or the particles were last set.
    pub radii: Vec<f32>,
    pub iterations: usize,
    /// Each row of the list has an entry, even if it is left out.
    pub poses: Vec<Pose>,
    pub is_junk: Vec<bool>,
    pub warnings: Vec<String>,
}

impl State {
    pub fn resolution_a(&self) -> Option<f64> {
        self.radii.last().map(|&radius| self.extent_a / f64::from(radius))
    }

    pub fn activity(&self) -> &'static str {
        match self.symmetry {
            None => "Refining without symmetry",
            Some(_) if self.is_focused => "Refining inside the mask",
            Some(_) if self.is_of_subset => "Refining a subset",
            Some(_) => "Refining",
        }
    }

    /// This is an estimate, as the number of iterations is not known before.
    pub fn fraction_done(&self) -> f64 {
        1.0 - 0.7 * 0.87f64.powi(self.iterations as i32)
    }

    pub fn all_warnings(&self) -> Vec<String> {
        let near = |symmetry| {
            format!("the map is nearly {symmetry}, but its subunits differ, so that symmetry was not imposed")
        };
        self.warnings.iter().cloned().chain(self.near_symmetry.map(near)).collect()
    }

    pub fn has_converged(&self) -> bool {
        let stalled = if self.goes_on_from_subset() && self.near_symmetry.is_none() { 1 } else { STALLED_ITERATIONS };
        let (earlier, recent) = self.radii.split_at(self.radii.len().saturating_sub(stalled));
        let best = |radii: &[f32]| radii.iter().copied().fold(0.0, f32::max);
        let has_stalled = earlier.len() >= stalled && best(recent) < MIN_GAIN * best(earlier);
        self.symmetry.is_some() && (has_stalled || self.radii.len() >= MAX_ITERATIONS)
    }

    /// Tells whether the symmetry and the mask are still those with which a subset has converged.
    pub fn goes_on_from_subset(&self) -> bool {
        self.extended_after.is_some_and(|before| before + self.radii.len() == self.iterations)
    }

    /// Imposes a symmetry, and moves the poses to its axes.
    pub fn impose(&mut self, placement: &Placement) {
        placement.move_to_axes(&mut self.poses);
        (self.symmetry, self.radii) = (Some(placement.symmetry), Vec::new());
    }

    pub fn applied_symmetry(&self) -> Symmetry {
        self.symmetry.unwrap_or(Symmetry::C1)
    }

    /// Returns the radius, in cycles per field, of this many cycles per diameter.
    pub fn radius_of(&self, cycles_per_diameter: f32) -> f32 {
        cycles_per_diameter * (self.extent_a / self.diameter_a) as f32
    }
}
