//! What the work on one molecule starts from: its band, a sample of each half, and each half's consensus map.

use nalgebra::{Matrix3, Vector3};
use nilas_formats::Volume;
use nilas_kernels::slices::Point;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::difference_filter::DifferenceFilter;
use super::{Context, Input, Molecule, whitening};
use crate::pose::Pose;
use crate::refine::alignment::Alignment;
use crate::refine::backprojector::{Backprojector, Contribution};
use crate::refine::field::Field;
use crate::refine::fitting::Trial;
use crate::refine::gridding::{Gridding, Reference};
use crate::refine::half_maps::HalfMaps;
use crate::refine::reader::{Particle, Reader};
use crate::refine::search::SearchSpace;
use crate::refine::shape::{DIAMETER_MARGIN, Outline};
use crate::refine::start::{MIN_DIAMETER_PX, shared_level};
use crate::refine::{Member, Result, given};
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

const FIELD_DIAMETERS: f64 = 1.4;
const DAMPING: f32 = 0.05;
/// The prior of an origin has this standard deviation, in diameters.
const ORIGIN_DEVIATION: f64 = 0.1;
/// The scale of a subtracted box has this standard deviation, which is about what the ice's thickness gives.
const SCALE_DEVIATION: f32 = 0.2;

#[derive(Clone, Copy)]
pub struct Effort {
    /// The band ends at this many cycles per diameter.
    band: f64,
    /// A half's sample has as many particles as have this many symmetry mates in all, within the two bounds.
    mates: usize,
    particles: [usize; 2],
    /// The field and the band are those of a molecule this wide, if that is wider.
    min_diameter_a: f64,
}

/// This turns particles into maps and maps into scores, in one band.
pub struct Band<'a> {
    pub context: &'a Context<'a>,
    pub space: SearchSpace,
    pub gridding: Gridding,
    pub max_radius: f32,
    /// Their gains make a fit's sums log likelihoods.
    pub points: Vec<Point>,
}

pub struct Analysis<'a> {
    pub band: Band<'a>,
    pub symmetry: Symmetry,
    /// These are the symmetry's rotations, from the identity on.
    pub mates: Vec<Matrix3<f32>>,
    pub filter: DifferenceFilter,
    pub measured_diameter_a: f64,
}

pub struct Half {
    /// Their rows rise.
    pub particles: Vec<Particle>,
    pub poses: Vec<Pose>,
    /// The first is the sample's map as it is summed. The second is filtered and masked.
    pub unfiltered: Volume,
    pub consensus: Volume,
}

impl Effort {
    pub const QUICK: Self = Self { band: 16.0, mates: 12_000, particles: [800, 3_000], min_diameter_a: 0.0 };

    /// A mask holds fewer unknowns, which leaves room for finer detail. It may reach beyond the molecule.
    pub fn full(input: &Input) -> Self {
        let band = if input.mask.is_some() { 36.0 } else { 22.0 };
        let min_diameter_a = 2.0 * input.mask.map_or(0.0, given::reach_a);
        Self { band, mates: 100_000, particles: [2_500, 25_000], min_diameter_a }
    }

    /// Scores compare between molecules only in one band.
    pub fn in_field_of(self, min_diameter_a: f64) -> Self {
        Self { min_diameter_a, ..self }
    }
}

impl<'a> Band<'a> {
    fn new(context: &'a Context<'a>, diameter_a: f64, effort: Effort) -> Self {
        let (particles, first) = (context.input.particles, context.input.particles.group_of(0));
        let box_a = first.box_px as f64 * first.pixel_size_a;
        let widest_a = diameter_a.max(effort.min_diameter_a.min(box_a));
        let extent_a = (FIELD_DIAMETERS * widest_a).min(box_a);
        let max_radius = (effort.band * extent_a / widest_a).min((0.5 * extent_a / first.pixel_size_a).round() - 1.0);
        let field = Field::new(particles, &context.noise, extent_a, fast_side(2 * max_radius.ceil() as usize + 2));
        let gridding = Gridding::for_band(&field, max_radius as f32, widest_a);
        let (points, max_radius) = (field.fitting_points(max_radius as f32), max_radius as f32);
        Self { context, space: SearchSpace::new(field, diameter_a), gridding, max_radius, points }
    }

    pub fn reader(&self) -> Reader<'_> {
        let Context { device, input, noise, .. } = self.context;
        Reader { device: *device, particles: input.particles, noise, field: &self.space.field }
    }

    pub fn map(&self, batch: &[Particle], added: &[Contribution], symmetry: Symmetry) -> Result<Volume> {
        let (field, Context { device, watch, .. }) = (&self.space.field, self.context);
        watch.checkpoint()?;
        let sums = Backprojector::new(*device, field, self.gridding, self.max_radius, symmetry);
        sums.map_of(&Vec::from_iter(batch), added, DAMPING)
    }

    pub fn reference(&self, map: Volume) -> Reference {
        self.gridding.reference(&self.space.field, map, self.max_radius)
    }

    pub fn alignment<'b>(&'b self, reference: &'b Reference, symmetry: Symmetry) -> Alignment<'b> {
        let origin_deviation_a = (ORIGIN_DEVIATION * self.space.diameter_a) as f32;
        Alignment { device: self.context.device, space: &self.space, reference, symmetry, origin_deviation_a }
    }

    /// With no steps, the poses are only scored.
    pub fn fit(&self, reference: &Reference, batch: &[Particle], trials: &[Trial], steps: usize) -> Result<Vec<Trial>> {
        self.context.watch.checkpoint()?;
        self.alignment(reference, Symmetry::C1).fitter().fit_on(&self.points, &Vec::from_iter(batch), trials, steps)
    }

    /// A whole molecule has a free scale, so that thin and thick ice do not pass for two states. The part that a
    /// subtraction leaves has not, or it could not be told from its absence.
    pub fn has_free_scale(&self) -> bool {
        !self.context.input.particles.set.is_subtracted()
    }

    fn scale_precision(&self) -> f32 {
        if self.has_free_scale() { 0.0 } else { SCALE_DEVIATION.powi(-2) }
    }

    /// Returns the factor on the map that fits a trial best.
    pub fn scale(&self, trial: &Trial) -> f32 {
        (trial.correlation + self.scale_precision()) / (trial.power + self.scale_precision()).max(f32::MIN_POSITIVE)
    }

    /// Returns a trial's log likelihood at its best positive scale.
    pub fn score(&self, trial: &Trial) -> f32 {
        0.5 * (self.scale(trial).max(0.0) * (trial.correlation + self.scale_precision()) - self.scale_precision())
    }

    /// One half passes on to the other only what lies within this radius, as in a refinement.
    pub fn shared_radius(&self) -> f32 {
        let level = shared_level(self.space.diameter_a, self.context.input.particles.group_of(0).pixel_size_a);
        self.space.radius(level).min(0.6 * self.max_radius)
    }

    /// Leaves of a map what may pass from one half to the other.
    pub fn shared(&self, map: &Volume) -> Volume {
        let radius = self.shared_radius();
        VolumeSpectrum::of(map).filtered(|it| soft_edge(it - 0.7 * radius, 0.3 * radius)).into_volume()
    }

    /// The consensus of the half is still to be filtered.
    fn sample(
        &self,
        molecule: &Molecule,
        half: u8,
        Effort { mates, particles: [least, most], .. }: Effort,
    ) -> Result<Half> {
        let own: Vec<&Member> = molecule.members.iter().filter(|member| member.half == half).collect();
        let count = (mates / molecule.symmetry.order()).clamp(least, most).min(own.len());
        let mut random = ChaCha8Rng::seed_from_u64(self.context.input.seed);
        let mut chosen = rand::seq::index::sample(&mut random, own.len(), count).into_vec();
        chosen.sort_unstable();
        let (rows, poses): (Vec<_>, Vec<_>) = chosen.into_iter().map(|at| (own[at].row, own[at].pose)).unzip();
        let particles = self.reader().read(&rows)?;
        let added = poses.iter().enumerate().map(|(particle, &pose)| Contribution { particle, pose, weight: 1.0 });
        let unfiltered = self.map(&particles, &Vec::from_iter(added), molecule.symmetry)?;
        Ok(Half { particles, poses, consensus: unfiltered.clone(), unfiltered })
    }
}

impl<'a> Analysis<'a> {
    pub fn new(context: &'a Context<'a>, molecule: &Molecule, effort: Effort) -> Result<(Self, [Half; 2])> {
        let &Molecule { symmetry, diameter_a, .. } = molecule;
        let mut band = Band::new(context, diameter_a, effort);
        let mut halves = [band.sample(molecule, 0, effort)?, band.sample(molecule, 1, effort)?];
        let unfiltered = halves.each_ref().map(|half| half.unfiltered.clone());
        let maps = HalfMaps::new(unfiltered, band.max_radius, diameter_a, None);
        let given = context.input.mask.map(|it| given::mask(it, maps.mask.side, maps.mask.pixel_size_a, symmetry));
        let mask = given.unwrap_or_else(|| maps.mask.clone());
        let whole_mask = mask.zip(&maps.mask, f32::max);
        for (half, spectrum) in halves.iter_mut().zip(&maps.spectra) {
            let filtered = spectrum.clone().filtered(maps.half_filter()).into_volume();
            half.consensus = filtered.zip(&whole_mask, |value, mask| value * mask);
        }
        whitening::whiten(&mut band, &halves[0], &maps.mask)?;
        let counts = halves.each_ref().map(|half| half.particles.len() * symmetry.order());
        let filter = DifferenceFilter::new(&maps, counts, mask, band.max_radius);
        let outline_a = DIAMETER_MARGIN * Outline::of(&maps.filtered_mean(), diameter_a).diameter_a(Vector3::zeros());
        let least_a = MIN_DIAMETER_PX * context.input.particles.group_of(0).pixel_size_a;
        let measured_diameter_a = outline_a.max(least_a).min(diameter_a);
        Ok((Self { band, symmetry, mates: symmetry.rotations(), filter, measured_diameter_a }, halves))
    }

    /// Gives the mates that a state tells apart, which is one if it has the symmetry.
    pub fn mates_of(&self, is_symmetric: bool) -> &[Matrix3<f32>] {
        if is_symmetric { &self.mates[..1] } else { &self.mates }
    }

    pub fn symmetry_of(&self, is_symmetric: bool) -> Symmetry {
        if is_symmetric { self.symmetry } else { Symmetry::C1 }
    }

    /// Gives each pose, with the index of its particle, on each of those mates.
    pub fn trials(&self, poses: impl IntoIterator<Item = (usize, Pose)>, is_symmetric: bool) -> Vec<Trial> {
        let on_mates = |(at, pose)| self.mates_of(is_symmetric).iter().map(move |it| Trial::new(at, turned(pose, it)));
        poses.into_iter().flat_map(on_mates).collect()
    }
}

pub fn turned(pose: Pose, mate: &Matrix3<f32>) -> Pose {
    Pose::new(pose.rotation() * mate, pose.origin_a)
}
