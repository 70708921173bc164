//! One iteration of the refinement: half maps from the poses, then new poses from the half maps.

use super::backprojector::{Backprojector, Contribution};
use super::batches::Batches;
use super::both_halves::{Checkpoint, for_both_halves};
use super::field::Field;
use super::gridding::Gridding;
use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::preview::MapPreview;
use super::realignment::Reach;
use super::search::SearchSpace;
use super::shape::{DIAMETER_MARGIN, Outline};
use super::state::State;
use super::{Context, Result, given, symmetrise, verdict};
use crate::symmetry::Symmetry;
use nalgebra::Vector3;

pub const DAMPING: f32 = 0.05;
/// A list that goes on from a subset is passed over only a few times, so no more of its samples than this stay in memory.
const MAX_KEPT_BYTES: u64 = 6 << 30;
/// The symmetry is decided after this many iterations without it, in which the diameter is measured too.
const ITERATIONS_WITHOUT_SYMMETRY: usize = 3;
/// Those iterations use detail up to this many cycles per diameter.
const BAND_WITHOUT_SYMMETRY: f32 = 32.0;

/// This holds the particles of both halves, on the field of a [`State`].
pub struct Workspace {
    pub space: SearchSpace,
    pub halves: [Batches; 2],
    /// The samples of both halves may take this much memory.
    pub budget_bytes: usize,
    /// Each iteration leaves this, for whoever watches the work.
    pub preview: Option<MapPreview>,
}

pub struct Iteration<'a> {
    pub context: &'a Context<'a>,
    pub workspace: &'a mut Workspace,
    pub state: &'a mut State,
    pub checkpoint: &'a mut Checkpoint<'a>,
}

impl Workspace {
    pub fn new(context: &Context, state: &State) -> Self {
        let limit = if state.extended_after.is_some() { MAX_KEPT_BYTES } else { u64::MAX };
        Self::with_budget(context, state, context.spare_bytes().min(limit) as usize)
    }

    /// This one serves a single pass, and keeps no particles.
    pub fn unkept(context: &Context, state: &State) -> Self {
        Self::with_budget(context, state, 0)
    }

    fn with_budget(context: &Context, state: &State, budget_bytes: usize) -> Self {
        let field = Field::new(context.input.particles, context.noise, state.extent_a, state.field_side);
        let rows =
            |half| Vec::from_iter(context.rows.iter().copied().filter(|&row| context.input.halves[row] == Some(half)));
        let halves = [0, 1].map(|half| Batches::new(rows(half), budget_bytes / 2));
        Self { space: SearchSpace::new(field, state.diameter_a), halves, budget_bytes, preview: None }
    }

    pub fn suits(&self, state: &State) -> bool {
        self.space.field.lattice.side == state.field_side
    }
}

impl Iteration<'_> {
    /// Returns the half maps if the refinement has converged.
    pub fn run(&mut self) -> Result<Option<HalfMaps>> {
        self.workspace.space.set_diameter(self.state.diameter_a);
        let maps = self.half_maps(self.state.applied_symmetry())?;
        let radius = maps.radius_at(FSC_THRESHOLD);
        self.workspace.preview = Some(MapPreview::of(&maps, self.state, &self.context.rows));
        self.state.radii.push(radius);
        self.state.iterations += 1;
        self.state.has_shown_detail = self.state.has_shown_detail || verdict::shows_unaligned_detail(&maps, self.state);
        log::debug!(
            "iteration {}: {:.2} Å in {}",
            self.state.iterations,
            self.state.extent_a / f64::from(radius),
            self.state.applied_symmetry()
        );
        let is_due = self.state.symmetry.is_none() && self.state.radii.len() > ITERATIONS_WITHOUT_SYMMETRY;
        if self.state.is_focused && self.state.has_converged() {
            return Ok(Some(maps));
        } else if (is_due || self.state.has_converged()) && symmetrise::raise_symmetry(self, &maps)? {
            self.context.set_band(self.state, 1.5 * radius + 4.0);
            return Ok(None);
        } else if self.state.has_converged() && symmetrise::give_up_if_broken(self, &maps)? {
            self.context.set_band(self.state, radius.min(self.state.radius_of(BAND_WITHOUT_SYMMETRY)));
            return Ok(None);
        } else if self.state.has_converged() {
            return symmetrise::check_given(self, &maps).map(|()| Some(maps));
        }
        // Going on from an earlier refinement, the first search finds the new particles.
        let turn = if self.context.input.earlier.is_some() { 1 } else { 2 };
        let is_global = self.state.symmetry.is_none() || self.state.radii.len() % 3 == turn;
        let is_global = is_global && self.context.input.poses.is_none() && !self.state.is_focused;
        self.align(&maps, if is_global { Reach::Global } else { Reach::Local })?;
        if self.state.iterations <= ITERATIONS_WITHOUT_SYMMETRY {
            self.measure_diameter(&maps);
        }
        let limit = if self.state.symmetry.is_none() { self.state.radius_of(BAND_WITHOUT_SYMMETRY) } else { f32::MAX };
        self.context.set_band(self.state, (1.25 * radius + 4.0).min(limit).max(1.5 * self.state.shared_radius));
        Ok(None)
    }

    pub fn gridding(&self) -> Gridding {
        Gridding::for_band(&self.workspace.space.field, self.state.band_radius, self.state.diameter_a)
    }

    pub fn half_maps(&mut self, symmetry: Symmetry) -> Result<HalfMaps> {
        let gridding = self.gridding();
        let Self { context, workspace: Workspace { space: SearchSpace { field, .. }, halves, .. }, state, checkpoint } =
            self;
        let maps =
            for_both_halves(context.input.particles, halves.each_mut(), checkpoint, |half, batches, checkpoint| {
                let mut sums = Backprojector::new(context.devices[half], field, gridding, state.band_radius, symmetry);
                batches.for_each(context.reader(field, half), |batch| {
                    let good = batch.iter().enumerate().filter(|(_, it)| !state.is_junk[it.row]);
                    let added: Vec<_> = good
                        .map(|(particle, it)| Contribution { particle, pose: state.poses[it.row], weight: 1.0 })
                        .collect();
                    sums.add(&Vec::from_iter(batch), &added)?;
                    checkpoint()
                })?;
                Ok(sums.into_sums()?.map(DAMPING))
            })?;
        let mask = context.input.mask.filter(|_| state.is_focused);
        let mask = mask.map(|mask| given::mask(mask, gridding.side, maps[0].pixel_size_a, symmetry));
        Ok(HalfMaps::new(maps, state.band_radius, state.diameter_a, mask))
    }

    fn measure_diameter(&mut self, maps: &HalfMaps) {
        if self.context.options.diameter_a.is_none() {
            let measured_a = Outline::of(&maps.filtered_mean(), self.state.diameter_a).diameter_a(Vector3::zeros());
            self.state.diameter_a =
                (DIAMETER_MARGIN * measured_a).clamp(0.4 * self.state.extent_a, self.state.extent_a);
        }
    }
}
