//! From particles to their poses in a 3D map. `docs/refinement.md` gives the method.
//!
//! A [`Refiner`] gives every particle a first pose (`start`), and then repeats an `iteration` in two independent halves
//! until the resolution stops rising. On the way it finds the `point_group`, and at the end it gives its `verdict`
//! and fits the [`optics`]. It can be stored and taken up again between any two iterations. A long list starts with a
//! `subset`. [`reconstruct`] makes the half maps at full size.

mod alignment;
mod axes;
mod backprojector;
mod batches;
mod both_halves;
mod checks;
mod cut;
mod descent;
mod field;
mod first_map;
mod fitting;
mod given;
mod grid_sums;
mod grid_symmetry;
pub(crate) mod gridding;
mod half_maps;
mod iteration;
mod junk;
mod local_filter;
mod noise;
pub mod optics;
mod point_group;
mod preview;
mod reader;
mod realignment;
mod reconstruct;
mod relaxation;
mod search;
mod self_correlation;
mod shape;
mod shell;
mod sidebands;
mod start;
mod state;
pub mod states;
mod subset;
mod subtraction;
mod survey;
mod symmetrise;
#[cfg(test)]
mod tests;
mod verdict;

use std::ops::ControlFlow;
use std::sync::Arc;

use nilas_formats::Volume;
use nilas_kernels::{Device, host_memory_bytes};
use serde::{Deserialize, Serialize};

pub use self::checks::{MIN_HALF, lack_of_particles, part_of_sphere};
use self::field::Field;
use self::half_maps::HalfMaps;
use self::iteration::{Iteration, Workspace};
use self::noise::Noise;
use self::optics::RefinedOptics;
pub use self::preview::MapPreview;
use self::reader::Reader;
pub use self::reconstruct::{fit_to_map, host_bytes_needed, reconstruct};
use self::state::State;
pub use self::subtraction::Subtraction;
pub use self::survey::measure_contrast;
use crate::classify::Particles;
use crate::pose::Pose;
use crate::symmetry::Symmetry;
use crate::volume::fast_side;

/// Poses are fitted up to this many cycles per field, which keeps a reference to about 1 GB.
const MAX_BAND_RADIUS: f32 = 160.0;

/// Each half is worked on by its own device, which may be the same.
pub type Devices<'a> = [&'a dyn Device; 2];

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting does not suit the particles. The message says what would.
    #[error("{0}")]
    InvalidInput(String),
    #[error(transparent)]
    File(#[from] nilas_formats::Error),
    #[error(transparent)]
    Device(#[from] nilas_kernels::Error),
    /// This unwinds the work inside the module. A caller gets `None` in its place.
    #[error("the work was stopped")]
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Both are found from the data by default.
    pub diameter_a: Option<f64>,
    pub symmetry: Option<Symmetry>,
    /// With this, the list's optics are not fitted.
    pub keeps_optics: bool,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The protein is taken to be bright unless their contrast says otherwise. See [`measure_contrast`].
    pub particles: &'a Particles,
    /// Each row is in half 0 or 1, or is left out.
    pub halves: &'a [Option<u8>],
    /// With a pose for each row, only the neighbourhood of those poses is searched.
    pub poses: Option<&'a [Pose]>,
    /// These two may have any box and pixel size.
    pub reference: Option<&'a Volume>,
    pub mask: Option<&'a Volume>,
    pub earlier: Option<&'a Earlier>,
}

/// A refinement can go on from an earlier one that gave a map, with other boxes or with more particles.
#[derive(Clone, Debug)]
pub struct Earlier {
    /// A row that was not in that map has no pose, and is searched for. The others must have kept their halves.
    pub poses: Vec<Option<Pose>>,
    pub symmetry: Symmetry,
    /// These two are as in [`Refined`].
    pub is_broken: bool,
    pub is_of_shell: bool,
    /// The subunits need not be searched for differences again.
    pub is_relaxed: bool,
    pub diameter_a: f64,
    pub resolution_a: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The particles support no map, for this reason.
    NoMap(String),
    Map(Refined),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refined {
    /// These are the particles that are not junk, by rising row.
    pub members: Vec<Member>,
    pub junk: usize,
    /// The poses hold for these optics, which [`Self::apply_optics`] gives the particles.
    #[serde(default)]
    pub optics: Option<Box<RefinedOptics>>,
    /// A refinement that an earlier release has stored has this in their place, to be added to each row's defocus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defocus_changes_a: Option<Vec<f32>>,
    pub symmetry: Symmetry,
    /// The subunits of a higher symmetry have been found to differ.
    pub is_broken: bool,
    /// The particles gave a map only with the symmetry of a shell imposed from the start.
    pub is_of_shell: bool,
    pub diameter_a: f64,
    pub warnings: Vec<String>,
}

impl Refined {
    /// Gives the particles that were refined the optics that were fitted to them.
    pub fn apply_optics(&self, particles: &mut Particles) {
        self.defocus_changes_a.iter().for_each(|changes_a| particles.set.change_defocus(changes_a));
        self.optics.iter().for_each(|optics| optics.apply_to(particles));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub row: usize,
    /// The half is 0 or 1.
    pub half: u8,
    pub pose: Pose,
}

pub struct Step<'a> {
    /// The work goes on from here to the same result.
    pub refiner: &'a Refiner,
    pub activity: &'static str,
    /// This is an estimate, as the number of iterations is not known before.
    pub fraction_done: f64,
    pub resolution_a: Option<f64>,
    /// This shows the last finished iteration.
    pub preview: Option<&'a Arc<MapPreview>>,
}

/// This is a refinement at some point of its work. It holds no particles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refiner {
    options: Options,
    state: Option<State>,
    #[serde(skip)]
    preview: Option<Arc<MapPreview>>,
}

/// All steps of one run share this.
struct Context<'a> {
    devices: Devices<'a>,
    input: Input<'a>,
    options: Options,
    /// These rows are not left out.
    rows: Vec<usize>,
    noise: &'a Noise,
    subset_size: usize,
}

type OnStep<'a> = dyn FnMut(&Step) -> ControlFlow<()> + 'a;

/// This is told the activity and the fraction done, and fails if the work is to stop.
type Report<'a> = dyn FnMut(&'static str, f64) -> Result<()> + 'a;

impl Refiner {
    /// Checks the options against the particles, and reads none of them.
    pub fn new(input: &Input, options: Options) -> Result<Self> {
        checks::problem(input, &options)
            .map_or(Ok(Self { options, state: None, preview: None }), |cause| Err(Error::InvalidInput(cause)))
    }

    /// Gives `None` if `on_step` breaks off. A later call then goes on from the last finished iteration.
    pub fn run(&mut self, devices: Devices, input: &Input, on_step: &mut OnStep) -> Result<Option<Outcome>> {
        if let Some(reason) = lack_of_particles(input.halves.iter().flatten().copied()) {
            return Ok(Some(Outcome::NoMap(reason)));
        }
        let rows: Vec<_> = (0..input.halves.len()).filter(|&row| input.halves[row].is_some()).collect();
        let (noise, subset_size) = (&Noise::measure(input.particles, &rows)?, subset::SUBSET_SIZE);
        let context = Context { devices, input: *input, options: self.options, rows, noise, subset_size };
        unless_stopped(self.refine(&context, on_step))
    }

    fn refine(&mut self, context: &Context, on_step: &mut OnStep) -> Result<Outcome> {
        let is_early = self.state.as_ref().map_or(context.input.earlier.is_none(), |state| state.is_of_subset);
        if let Some(subset) = context.of_subset().filter(|_| is_early) {
            self.state = self.extended_from(&subset, context, on_step)?;
        }
        let mut state = self.starting_state(context, on_step)?;
        let mut workspace = Workspace::new(context, &state);
        loop {
            let maps = self.converge(context, &mut workspace, &mut state, on_step)?;
            let Some(outcome) = outcome(context, &mut state, &maps) else { continue };
            if !context.may_be_a_weak_shell(&state, &maps) {
                let done = state.fraction_done();
                let checkpoint = &mut || self.report(on_step, "Fitting the optics", done);
                let iteration = Iteration { context, workspace: &mut workspace, state: &mut state, checkpoint };
                return with_optics(outcome, iteration, maps);
            }
            match start::state_of_shell(context, &mut |activity, done| self.report(on_step, activity, done))? {
                Some(again) => (workspace, state) = (Workspace::new(context, &again), again),
                None => return Ok(outcome),
            }
        }
    }

    /// Refines a subset, and aligns all particles to its maps. Gives `None` if the subset is too weak to give a map, or
    /// if its subunits had to be sorted, which a search in its maps would not repeat for the others.
    fn extended_from(&mut self, subset: &Context, context: &Context, on_step: &mut OnStep) -> Result<Option<State>> {
        let mut state = State { is_of_subset: true, ..self.starting_state(subset, on_step)? };
        let maps = self.converge(subset, &mut Workspace::new(subset, &state), &mut state, on_step)?;
        if state.is_broken || verdict::lack_of_detail(&maps, &state).is_some() {
            return Ok(None);
        }
        let (workspace, done) = (&mut Workspace::unkept(context, &state), state.fraction_done());
        let checkpoint = &mut || self.report(on_step, "Aligning all particles", done);
        subset::extend_to_all(&mut Iteration { context, workspace, state: &mut state, checkpoint }, &maps)?;
        Ok(Some(state))
    }

    fn starting_state(&self, context: &Context, on_step: &mut OnStep) -> Result<State> {
        let first = || start::first_state(context, &mut |activity, done| self.report(on_step, activity, done));
        self.state.clone().map_or_else(first, Ok)
    }

    /// Iterates until the resolution stops rising, and keeps the state before each iteration to go on from.
    fn converge(
        &mut self,
        context: &Context,
        workspace: &mut Workspace,
        state: &mut State,
        on_step: &mut OnStep,
    ) -> Result<HalfMaps> {
        loop {
            self.state = Some(state.clone());
            self.preview = workspace.preview.take().map(Arc::new).or(self.preview.take());
            if !workspace.suits(state) {
                *workspace = Workspace::new(context, state);
            }
            let (activity, done) = (state.activity(), state.fraction_done());
            let checkpoint = &mut || self.report(on_step, activity, done);
            if let Some(maps) = (Iteration { context, workspace, state, checkpoint }).run()? {
                return Ok(maps);
            }
        }
    }

    fn report(&self, on_step: &mut OnStep, activity: &'static str, fraction_done: f64) -> Result<()> {
        // Within the shared band the FSC is no evidence, so no figure is shown.
        let state = self
            .state
            .as_ref()
            .filter(|state| state.radii.last().is_some_and(|&it| it > verdict::MIN_REACH * state.shared_radius));
        let (resolution_a, preview) = (state.and_then(State::resolution_a), self.preview.as_ref());
        let step = Step { refiner: self, activity, fraction_done, resolution_a, preview };
        on_step(&step).continue_value().ok_or(Error::Stopped)
    }
}

impl Context<'_> {
    /// Returns the finest pixel size of any optics group.
    fn pixel_size_a(&self) -> f64 {
        self.input.particles.groups.iter().map(|group| group.pixel_size_a).fold(f64::MAX, f64::min)
    }

    /// Returns how much memory the particles' samples may take.
    fn spare_bytes(&self) -> u64 {
        let needed = both_halves::halves_at_once(self.input.particles) * host_bytes_needed(self.input.particles);
        (host_memory_bytes() / 2).saturating_sub(needed)
    }

    /// Sets the band of the next half maps, as far as the pixels allow. A field that is too small for it grows by a
    /// wide margin, as that means reading all particles again.
    fn set_band(&self, state: &mut State, radius: f32) {
        let nyquist = (0.5 * state.extent_a / self.pixel_size_a()).round() as f32;
        state.band_radius = radius.max(state.radius_of(search::band(0))).min(MAX_BAND_RADIUS).min(nyquist - 1.0);
        if 2.0 * state.band_radius + 2.0 > state.field_side as f32 {
            state.field_side =
                fast_side(2 * (2.0 * state.band_radius).min(MAX_BAND_RADIUS + 1.0).min(nyquist) as usize);
        }
    }

    /// Tells whether a refinement from no reference has failed, and has not yet been tried from a shell.
    fn may_be_a_weak_shell(&self, state: &State, maps: &HalfMaps) -> bool {
        let Input { poses, reference, earlier, .. } = self.input;
        let was_searched = poses.is_none() && reference.is_none() && earlier.is_none();
        was_searched && !state.is_of_shell && verdict::lack_of_detail(maps, state).is_some()
    }

    fn reader<'a>(&'a self, field: &'a Field, half: usize) -> Reader<'a> {
        Reader { device: self.devices[half], particles: self.input.particles, noise: self.noise, field }
    }
}

/// Judges the half maps of a refinement that has converged. Gives `None` if it is to go on inside the user's mask.
fn outcome(Context { input, options, rows, .. }: &Context, state: &mut State, maps: &HalfMaps) -> Option<Outcome> {
    let member = |&row: &usize| Some(Member { row, half: input.halves[row]?, pose: state.poses[row] });
    let members: Vec<_> = rows.iter().filter(|&&row| !state.is_junk[row]).filter_map(member).collect();
    if !state.is_focused {
        if let Some(reason) = verdict::reason_for_no_map(maps, state, &members) {
            let doubt = input.reference.map(|map| {
                let width_a = given::GivenReference::new(map).diameter_a;
                format!("; or the reference, which is {width_a:.0} Å across, may not show this molecule")
            });
            return Some(Outcome::NoMap(reason + &doubt.unwrap_or_default()));
        }
        if input.mask.is_some() {
            (state.is_focused, state.radii) = (true, Vec::new());
            return None;
        }
    }
    let (junk, symmetry) = (rows.len() - members.len(), state.applied_symmetry());
    let (&State { diameter_a, is_broken, is_of_shell, .. }, mut warnings) = (&*state, state.all_warnings());
    warnings.extend((is_of_shell && options.symmetry.is_none() && !is_broken).then(|| {
        format!(
            "the particles are too weak to be refined without symmetry; {symmetry} fits them best of T, O and I, but \
             small differences between the subunits would not be seen"
        )
    }));
    let (optics, defocus_changes_a) = (None, None);
    let refined =
        Refined { members, junk, optics, defocus_changes_a, symmetry, is_broken, is_of_shell, diameter_a, warnings };
    Some(Outcome::Map(refined))
}

/// Fits the optics of a map, and takes the poses that go with them.
fn with_optics(mut outcome: Outcome, iteration: Iteration, maps: HalfMaps) -> Result<Outcome> {
    if let (Outcome::Map(refined), false) = (&mut outcome, iteration.context.options.keeps_optics)
        && let Some((optics, poses)) = optics::fit(iteration, maps)?
    {
        refined.members.iter_mut().for_each(|member| member.pose = poses[member.row]);
        refined.warnings.extend(optics.fit.doubts_about_pixel_size());
        refined.optics = Some(Box::new(optics));
    }
    Ok(outcome)
}

fn unless_stopped<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Stopped) => Ok(None),
        result => result.map(Some),
    }
}
