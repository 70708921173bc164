//! One attempt at a first map, from no reference: online expectation–maximisation on small batches of particles.

use nilas_formats::Volume;
use nilas_kernels::Device;
use nilas_kernels::cpu::Cpu;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Result;
use super::backprojector::{Backprojector, Contribution};
use super::fitting::{Trial, best, by_particle};
use super::grid_sums::GridSums;
use super::gridding::{Gridding, Reference};
use super::half_maps::HalfMaps;
use super::reader::Particle;
use super::search::{Search, SearchSpace, random_rotation};
use super::shape::{Outline, in_sphere, zero_solvent};
use crate::pose::Pose;
use crate::quantile::quantile;
use crate::symmetry::Symmetry;
use crate::threads::{in_pool, map_pair};
use crate::volume::{VolumeSpectrum, Voxels, soft_edge};

/// A particle is added in this many of its likeliest directions.
const CANDIDATES: usize = 6;
const MIN_WEIGHT: f32 = 0.05;
/// This share of each batch, which is likeliest to be junk, is left out. Junk would otherwise take some directions for
/// itself and distort the map.
const TRIMMED: f32 = 0.25;
/// From this level on the map is masked, so that it does not grow the particles' neighbours.
const MASKED_LEVEL: usize = 3;
/// The sums reach this many levels beyond the search, so that the next stage finds its band filled.
const SUMMED_LEVELS_AHEAD: usize = 2;
/// Earlier batches count this much less after each step.
const FADING: f32 = 0.7;
/// The first map is made of this many particles in random poses. So few leave it lumpy enough to tell views apart.
const FIRST_PARTICLES: usize = 24;
/// The sums are of few particles, so they are divided with more damping than a refinement's.
const DAMPING: f32 = 0.2;

/// Every attempt works on these particles.
pub struct Pool<'a> {
    pub device: &'a dyn Device,
    pub space: &'a SearchSpace,
    pub particles: Vec<&'a Particle>,
    /// The maps hold the frequencies of this level.
    pub top_level: usize,
    pub origin_deviation_a: f32,
    /// These are the particles' log likelihoods as junk, in the band that is being searched.
    pub as_junk: Vec<f32>,

    pub cpu: Cpu,
}

#[derive(Clone)]
pub struct Descent {
    pub symmetry: Symmetry,
    pub map: Volume,
    /// Alternate particles of the pool go to these two, whose agreement gives the map's filter.
    sums: Option<[GridSums; 2]>,
    /// These are the particles' origins when they were last seen.
    origins_a: Vec<[f32; 2]>,
    random: ChaCha8Rng,
}

impl Pool<'_> {
    pub fn max_radius(&self) -> f32 {
        self.space.radius(self.top_level)
    }

    /// Without symmetry the sums are so small that a GPU's round trip would take longer than the CPU's work.
    fn backprojector(&self, symmetry: Symmetry) -> Backprojector<'_> {
        let device = if symmetry == Symmetry::C1 { &self.cpu } else { self.device };
        Backprojector::new(device, &self.space.field, self.gridding(), self.max_radius(), symmetry)
    }

    pub fn gridding(&self) -> Gridding {
        Gridding::for_band(&self.space.field, self.max_radius(), self.space.diameter_a)
    }

    pub fn reference(&self, map: &Volume) -> Reference {
        in_pool(|| self.gridding().reference(&self.space.field, map.clone(), self.max_radius()))
    }

    /// Returns a smooth map of these particles in random orientations.
    fn random_map(
        &self,
        chosen: &[usize],
        origins_a: &[[f32; 2]],
        random: &mut ChaCha8Rng,
        symmetry: Symmetry,
    ) -> Result<Volume> {
        let radius = self.space.radius(0);
        let mut at_random = |&particle: &usize| Contribution {
            particle,
            pose: Pose::new(random_rotation(random), origins_a[particle]),
            weight: 1.0,
        };
        let added = Vec::from_iter(chosen.iter().map(&mut at_random));
        let smooth = VolumeSpectrum::of(&self.backprojector(symmetry).map_of(&self.particles, &added, DAMPING)?)
            .filtered(|it| soft_edge(it - 0.6 * radius, 0.8 * radius));
        Ok(positive(smooth.into_volume(), self.space.diameter_a))
    }

    /// Returns a map to start from.
    pub fn lumpy_map(&self, origins_a: &[[f32; 2]], random: &mut ChaCha8Rng, symmetry: Symmetry) -> Result<Volume> {
        let count = self.particles.len();
        let mut chosen = rand::seq::index::sample(random, count, FIRST_PARTICLES.min(count)).into_vec();
        chosen.sort_unstable();
        self.random_map(&chosen, origins_a, random, symmetry)
    }

    /// Centres each particle on the round mean of all.
    pub fn first_origins_a(&self, seed: u64) -> Result<Vec<[f32; 2]>> {
        let (listed, mut random) =
            (Vec::from_iter(self.particles.iter().map(|it| it.listed_origin_a)), ChaCha8Rng::seed_from_u64(seed));
        let mean = self.random_map(&Vec::from_iter(0..listed.len()), &listed, &mut random, Symmetry::Octahedral)?;
        self.search(&self.reference(&mean), Symmetry::Icosahedral).locate(&self.particles, &mut random)
    }

    pub fn search<'a>(&'a self, reference: &'a Reference, symmetry: Symmetry) -> Search<'a> {
        let Self { device, space, origin_deviation_a, .. } = *self;
        Search { device, space, reference, symmetry, origin_deviation_a, temperature: 1.0 }
    }
}

impl Descent {
    pub fn new(pool: &Pool, origins_a: &[[f32; 2]], symmetry: Symmetry, seed: u64, stream: u64) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream);
        let map = pool.lumpy_map(origins_a, &mut random, symmetry)?;
        Ok(Self { symmetry, map, sums: None, origins_a: origins_a.to_vec(), random })
    }

    /// Returns a copy that goes on without the symmetry, and so can find out that it is broken.
    pub fn relaxed(&self) -> Self {
        Self { symmetry: Symmetry::C1, sums: None, ..self.clone() }
    }

    /// Aligns a random batch of this size in a level's band, and updates the map.
    pub fn step(&mut self, pool: &Pool, level: usize, size: usize) -> Result<()> {
        let count = pool.particles.len();
        let chosen = rand::seq::index::sample(&mut self.random, count, size.min(count)).into_vec();
        let (batch, reference) =
            (Vec::from_iter(chosen.iter().map(|&at| pool.particles[at])), pool.reference(&self.map));
        let search = pool.search(&reference, self.symmetry);
        let origins_a = Vec::from_iter(chosen.iter().map(|&at| self.origins_a[at]));
        let trials = search.run(&batch, &origins_a, level, CANDIDATES, &mut self.random)?;
        by_particle(&trials).map(best).for_each(|it| self.origins_a[chosen[it.particle]] = it.pose.origin_a);
        let margin = |trials: &[Trial]| log_evidence(trials) - pool.as_junk[chosen[trials[0].particle]];
        let least = quantile(&mut Vec::from_iter(by_particle(&trials).map(margin)), TRIMMED);
        let added: Vec<_> = by_particle(&trials).filter(|it| margin(it) >= least).flat_map(by_probability).collect();
        let sum = |half: usize| {
            let max_radius = pool.space.radius(pool.top_level.min(level + SUMMED_LEVELS_AHEAD));
            let mut sums = pool.backprojector(self.symmetry).up_to(max_radius);
            sums.add(&batch, &Vec::from_iter(added.iter().copied().filter(|it| chosen[it.particle] % 2 == half)))?;
            sums.into_sums()
        };
        let mut sums = [sum(0)?, sum(1)?];
        sums.iter_mut().zip(self.sums.iter().flatten()).for_each(|(sums, earlier)| sums.add(earlier, FADING));
        (self.map, self.sums) = (in_pool(|| filtered_map(pool, &sums, level)), Some(sums));
        Ok(())
    }
}

fn filtered_map(pool: &Pool, sums: &[GridSums; 2], level: usize) -> Volume {
    let (maps, diameter_a) = (map_pair(sums.each_ref(), |sums| sums.map(DAMPING)), pool.space.diameter_a);
    let sphere = in_sphere(Volume::from_fn(maps[0].side, maps[0].pixel_size_a, |_| 1.0), diameter_a);
    let mean = HalfMaps::new(maps, pool.max_radius(), diameter_a, Some(sphere)).filtered_mean();
    let outline = (level >= MASKED_LEVEL).then(|| Outline::of(&mean, diameter_a).mask(mean.side));
    let map = positive(mean.into_volume(), diameter_a);
    outline.map(|mask| map.zip(&mask, |value, mask| value * mask)).unwrap_or(map)
}

/// Returns the logarithm of the sum of the trials' likelihoods.
pub fn log_evidence(trials: &[Trial]) -> f32 {
    let top = best(trials).score;
    top + trials.iter().map(|it| (it.score - top).exp()).sum::<f32>().ln()
}

/// Weights one particle's poses by their posterior probabilities, and leaves out the negligible ones.
fn by_probability(trials: &[Trial]) -> impl Iterator<Item = Contribution> {
    let total = log_evidence(trials);
    let weighted = move |it: &Trial| Contribution {
        particle: it.particle,
        pose: it.pose,
        weight: (it.score - total).exp().min(1.0),
    };
    trials.iter().map(weighted).filter(|it| it.weight > MIN_WEIGHT)
}

/// Protein is denser than ice, so what lies below the solvent's level is noise.
fn positive(mut map: Volume, diameter_a: f64) -> Volume {
    zero_solvent(&mut map, diameter_a);

    map.map(|_, value| value.max(0.0));
    in_sphere(map, diameter_a)
}
