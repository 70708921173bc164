//! Gives every particle its first pose: from the list, an earlier refinement, a reference or a first map.

use nilas_formats::Volume;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::alignment::Alignment;
use super::axes::AxisSearch;
use super::batches::Batches;
use super::field::Field;
use super::first_map::{Attempts, FirstMap, MAX_PARTICLES};
use super::fitting::{Fitter, Trial};
use super::given::{GivenReference, peak};
use super::gridding::{Gridding, Reference};
use super::reader::{Particle, Reader};
use super::search::{SearchSpace, band, random_rotation};
use super::self_correlation::Placement;
use super::shape::{in_sphere, zero_solvent};
use super::shell::SHELL_LEVEL;
use super::state::State;
use super::{Context, Earlier, Error, Report, Result, survey};
use crate::pose::Pose;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// A box that is wider than the first of these numbers of diameters is cut down to the second.
const FIELD_DIAMETERS: [f64; 2] = [1.7, 1.5];
/// A molecule spans at least this many pixels, or there is too little of it to align.
pub const MIN_DIAMETER_PX: f64 = 16.0;
/// The halves share this band. The finer shells are left to show that the map is real.
const SHARED: Band = Band { level: 6, limit_a: 9.0, limit_px: 3.6 };
const OF_SHELL: Band = Band { level: SHELL_LEVEL, limit_a: 7.0, limit_px: 2.5 };
/// Picks are taken to be off centre by this fraction of the diameter, until that has been measured.
const FIRST_ORIGIN_DEVIATION: f64 = 0.06;

/// A band ends at this level of the search, at this resolution, or at this many pixels, whichever is coarsest.
struct Band {
    level: usize,
    limit_a: f64,
    limit_px: f64,
}

impl Band {
    fn level_for(&self, diameter_a: f64, pixel_size_a: f64) -> usize {
        let finest_a = self.limit_a.max(self.limit_px * pixel_size_a);
        (0..=self.level).rfind(|&level| diameter_a / f64::from(band(level)) >= finest_a).unwrap_or(0)
    }
}

/// Gives the level of the search up to which two halves may share detail.
pub fn shared_level(diameter_a: f64, pixel_size_a: f64) -> usize {
    SHARED.level_for(diameter_a, pixel_size_a)
}

/// This is the search space of the band that both halves start from.
struct Start<'a> {
    context: &'a Context<'a>,
    given: Option<GivenReference<'a>>,
    space: SearchSpace,
    level: usize,
    origin_deviation_a: f32,
}

pub fn first_state(context: &Context, report: &mut Report) -> Result<State> {
    let (start, input) = (Start::new(context, SHARED)?, context.input);
    let poses = match (input.earlier, input.poses) {
        (Some(earlier), _) => completed_poses(context, earlier),
        (None, Some(poses)) => poses.to_vec(),
        (None, None) => start.searched_poses(report)?,
    };
    let mut state = start.state(poses);
    input.earlier.iter().for_each(|earlier| go_on_from(context, earlier, &mut state));
    Ok(state)
}

/// Starts again from a symmetric shell, and keeps its symmetry from the first iteration on. The shell is found in a
/// wider band, but like a given reference it passes on only what lies in the shared one.
pub fn state_of_shell(context: &Context, report: &mut Report) -> Result<Option<State>> {
    let (wide, mut random) = (Start::new(context, OF_SHELL)?, ChaCha8Rng::seed_from_u64(context.options.seed));
    let sample = wide.sample(&mut random)?;
    let found = wide.attempts().find_shell(&sample, &mut |done| report("Looking for a symmetric shell", 0.3 * done))?;
    let Some(FirstMap { map, symmetry }) = found else { return Ok(None) };
    let start = Start::new(context, SHARED)?;
    let first =
        FirstMap { map: start.in_shared_band(VolumeSpectrum::of_resized(&map, start.gridding().side)), symmetry };
    let state = start.state(start.aligned_to(first, &mut random, report)?);
    Ok(Some(State { symmetry: Some(symmetry), is_of_shell: true, ..state }))
}

/// New particles start in random orientations, and so end up spread over the symmetry's copies.
fn completed_poses(context: &Context, earlier: &Earlier) -> Vec<Pose> {
    let mut random = ChaCha8Rng::seed_from_u64(context.options.seed);
    let mut at_random = |row| Pose::new(random_rotation(&mut random), context.input.particles.origin_a(row));
    earlier.poses.iter().enumerate().map(|(row, pose)| pose.unwrap_or_else(|| at_random(row))).collect()
}

/// New particles count as junk, and so stay out of the maps, until they have been aligned.
fn go_on_from(context: &Context, earlier: &Earlier, state: &mut State) {
    let radius = (state.extent_a / earlier.resolution_a) as f32;
    (state.symmetry, state.is_broken, state.is_of_shell) =
        (Some(earlier.symmetry), earlier.is_broken, earlier.is_of_shell);
    state.is_relaxed = earlier.is_relaxed;
    (state.aligned_radius, state.has_shown_detail) = (radius, true);
    state.is_junk = earlier.poses.iter().map(Option::is_none).collect();
    context.set_band(state, 1.25 * radius + 4.0);
}

impl<'a> Start<'a> {
    fn new(context: &'a Context, limits: Band) -> Result<Self> {
        let (particles, pixel_size_a) = (context.input.particles, context.pixel_size_a());
        let box_a = particles.group_of(0).box_px as f64 * particles.group_of(0).pixel_size_a;
        let measured = || survey::diameter_a(particles, context.noise, &context.rows);
        let given = context.input.reference.map(GivenReference::new);
        let found_a = context.input.earlier.map(|it| it.diameter_a).or(given.as_ref().map(|it| it.diameter_a));
        let diameter_a = context.options.diameter_a.or(found_a).map_or_else(measured, Ok)?;
        let diameter_a = diameter_a.max(MIN_DIAMETER_PX * pixel_size_a).min(box_a);
        let extent_a = if box_a > FIELD_DIAMETERS[0] * diameter_a { FIELD_DIAMETERS[1] * diameter_a } else { box_a };
        let level = limits.level_for(diameter_a, pixel_size_a);
        let side = fast_side((2.0 * f64::from(band(level)) * extent_a / diameter_a) as usize + 3);
        log::debug!("the molecule is taken to be {diameter_a:.0} Å wide, in a field of {extent_a:.0} Å");
        let space = SearchSpace::new(Field::new(particles, context.noise, extent_a, side), diameter_a);
        Ok(Self { context, given, space, level, origin_deviation_a: (FIRST_ORIGIN_DEVIATION * diameter_a) as f32 })
    }

    fn state(&self, poses: Vec<Pose>) -> State {
        let (Context { input, options, .. }, shared_radius) = (self.context, self.space.radius(self.level));
        let offset_a = self.given.as_ref().and_then(|it| it.offset_a).filter(|_| input.poses.is_none());
        let off_centre = offset_a
            .map(|it| format!("the reference lies {:.0} Å off centre, so the map does not overlay it", it.norm()));
        let mut state = State {
            extent_a: self.space.field.extent_a,
            field_side: 0,
            diameter_a: self.space.diameter_a,
            shared_radius,
            aligned_radius: shared_radius,
            has_shown_detail: false,
            band_radius: 0.0,
            origin_deviation_a: self.origin_deviation_a,
            symmetry: options.symmetry,
            near_symmetry: None,
            is_of_shell: false,
            is_relaxed: false,
            is_broken: false,
            broken_order: 0,
            is_focused: false,
            is_of_subset: false,
            extended_after: None,
            radii: Vec::new(),
            iterations: 0,
            poses,
            is_junk: vec![false; input.halves.len()],
            warnings: Vec::from_iter(off_centre),
        };
        self.context.set_band(&mut state, if input.poses.is_some() { shared_radius } else { 1.8 * shared_radius });
        state
    }

    fn reader(&self) -> Reader<'_> {
        self.context.reader(&self.space.field, 0)
    }

    fn gridding(&self) -> Gridding {
        Gridding::for_band(&self.space.field, self.space.radius(self.level), self.space.diameter_a)
    }

    fn reference(&self, map: Volume) -> Reference {
        self.gridding().reference(&self.space.field, map, self.space.radius(self.level))
    }

    fn alignment<'b>(&'b self, reference: &'b Reference, symmetry: Symmetry) -> Alignment<'b> {
        let (device, space, origin_deviation_a) = (self.context.devices[0], &self.space, self.origin_deviation_a);
        Alignment { device, space, reference, symmetry, origin_deviation_a }
    }

    fn sample(&self, random: &mut ChaCha8Rng) -> Result<Vec<Particle>> {
        let rows = &self.context.rows;
        let chosen = rand::seq::index::sample(random, rows.len(), rows.len().min(MAX_PARTICLES));
        let mut chosen: Vec<_> = chosen.iter().map(|at| rows[at]).collect();
        chosen.sort_unstable();
        self.reader().read(&chosen)
    }

    fn attempts(&self) -> Attempts<'_> {
        let (Context { devices, options, .. }, origin_deviation_a) = (self.context, self.origin_deviation_a);
        let (space, top_level, symmetry, seed) = (&self.space, self.level, options.symmetry, options.seed);
        Attempts { device: devices[0], space, top_level, origin_deviation_a, symmetry, seed }
    }

    fn searched_poses(&self, report: &mut Report) -> Result<Vec<Pose>> {
        let mut random = ChaCha8Rng::seed_from_u64(self.context.options.seed);
        let sample = self.sample(&mut random)?;
        let first = match &self.given {
            Some(given) => {
                FirstMap { map: self.scaled(self.filtered(given), &sample, &mut random)?, symmetry: Symmetry::C1 }
            }
            None => self.attempts().run(&sample, &mut |done| report("Finding a first map", 0.3 * done))?,
        };
        self.aligned_to(first, &mut random, report)
    }

    /// Returns a pose for each row. They are on the axes of the user's symmetry, if there is one.
    fn aligned_to(
        &self,
        FirstMap { map, symmetry }: FirstMap,
        random: &mut ChaCha8Rng,
        report: &mut Report,
    ) -> Result<Vec<Pose>> {
        let (Context { input, rows, .. }, placement) = (self.context, self.placement(&map, symmetry)?);
        let (reference, mut poses) =
            (self.reference(map), vec![Pose::from_euler([0.0; 3], [0.0; 2]); input.halves.len()]);
        let alignment = self.alignment(&reference, symmetry);
        Batches::new(rows.clone(), 0).for_each(self.reader(), |batch| {
            for found in alignment.afresh_on_any_mate(&Vec::from_iter(batch), random)? {
                poses[batch[found.particle].row] = found.pose;
            }
            report("Aligning to the first map", 0.3)
        })?;
        placement.iter().for_each(|placement| placement.move_to_axes(&mut poses));
        Ok(poses)
    }

    /// Finds the user's symmetry in a map that has this one already, unless they are the same.
    fn placement(&self, map: &Volume, imposed: Symmetry) -> Result<Option<Placement>> {
        let Some(given) = self.context.options.symmetry.filter(|it| ![imposed, Symmetry::C1].contains(it)) else {
            return Ok(None);
        };
        let found =
            AxisSearch::in_filtered_map(map, self.space.radius(self.level), self.space.diameter_a).placement_of(given);
        if self.context.input.mask.is_some() && found != Placement::on_own_axes(given) {
            let cause =
                format!("the reference does not lie on RELION's axes for {given}, and the mask fixes its orientation");
            return Err(Error::InvalidInput(format!(
                "{cause}; refine once without the mask, and make it for that map"
            )));
        }
        Ok(Some(found))
    }

    /// Brings the user's reference to the field, with no detail beyond the shared band.
    fn filtered(&self, given: &GivenReference) -> Volume {
        self.in_shared_band(given.spectrum(self.gridding().side, self.space.field.extent_a))
    }

    fn in_shared_band(&self, spectrum: VolumeSpectrum) -> Volume {
        let radius = self.space.radius(self.level);
        let mut map = spectrum.filtered(|it| soft_edge(it - 0.7 * radius, 0.3 * radius)).into_volume();
        zero_solvent(&mut map, self.space.diameter_a);
        in_sphere(map, self.space.diameter_a)
    }

    /// Scales a map to the particles by least squares: first in random poses, where only its spherical average
    /// matches them, and then in the poses that this scale gives.
    fn scaled(&self, mut map: Volume, sample: &[Particle], random: &mut ChaCha8Rng) -> Result<Volume> {
        let batch: Vec<_> = sample.iter().step_by(sample.len().div_ceil(500)).collect();
        let rescale = |map: &mut Volume, trials: Vec<Trial>| {
            let scale =
                trials.iter().map(|it| it.correlation).sum::<f32>() / trials.iter().map(|it| it.power).sum::<f32>();
            map.map(|_, value| value * scale.abs());
        };
        let peak = peak(&map);
        map.map(|_, value| value / peak);
        let at_random =
            |particle: usize| Trial::new(particle, Pose::new(random_rotation(random), batch[particle].listed_origin_a));
        let (starts, reference) = (Vec::from_iter((0..batch.len()).map(at_random)), self.reference(map.clone()));
        let fitter = Fitter {
            device: self.context.devices[0],
            field: &self.space.field,
            reference: &reference,
            origin_deviation_a: self.origin_deviation_a,
        };
        rescale(&mut map, fitter.fit(&batch, &starts, self.space.radius(0), 0)?);
        let reference = self.reference(map.clone());
        rescale(&mut map, self.alignment(&reference, Symmetry::C1).afresh(&batch, random)?);
        Ok(map)
    }
}
