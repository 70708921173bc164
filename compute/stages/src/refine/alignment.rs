//! Finds each particle's best pose against one reference, by joining the global search and the local one.

use nilas_kernels::Device;
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::Result;
use super::fitting::{FITTING_STEPS, Fitter, Trial, best, by_particle};
use super::gridding::Reference;
use super::reader::Particle;
use super::search::{LEVELS, Search, SearchSpace};
use crate::pose::Pose;
use crate::symmetry::Symmetry;

/// This many of a particle's best directions on the grid are fitted.
const CANDIDATES: usize = 8;
const TEMPERATURE: f32 = 2.0;
/// Without symmetry, the global search goes to this level. One more level costs about twice as much, and is added for
/// each factor of three in the symmetry's order.
const USUAL_LEVEL: usize = 6;
/// The fitted band widens by this factor at a time, so that each fit starts within reach of its peak.
const BAND_GROWTH: f32 = 1.7;
/// A candidate whose log likelihood lies this far below the best is dropped before the band widens.
const NEGLIGIBLE: f32 = 12.0;

/// A lost particle is sought at this level with this many probes along each side, which reaches a quarter of the
/// diameter from the pick. The prior's deviation is in diameters.
const FAR_LEVEL: usize = 3;
const FAR_PROBES: usize = 3;
const FAR_DEVIATION: f64 = 0.15;

pub struct Alignment<'a> {
    pub device: &'a dyn Device,
    pub space: &'a SearchSpace,
    pub reference: &'a Reference,
    pub symmetry: Symmetry,
    pub origin_deviation_a: f32,
}

impl Alignment<'_> {
    /// Aligns particles of which nothing is known.
    pub fn afresh(&self, batch: &[&Particle], random: &mut impl Rng) -> Result<Vec<Trial>> {
        let origins_a = self.search().locate(batch, random)?;
        Ok(by_particle(&self.candidates(batch, &origins_a, random)?).map(best).collect())
    }

    /// Does the same, and spreads the particles over the symmetry's copies, so that they also make a map without it.
    pub fn afresh_on_any_mate(&self, batch: &[&Particle], random: &mut impl Rng) -> Result<Vec<Trial>> {
        let (mut found, mates) = (self.afresh(batch, random)?, self.symmetry.rotations());
        for Trial { pose, .. } in &mut found {
            *pose = Pose::new(pose.rotation() * mates[random.random_range(0..mates.len())], pose.origin_a);
        }
        Ok(found)
    }

    /// Moves each pose to the nearest peak.
    pub fn locally(&self, batch: &[&Particle], poses: &[Pose]) -> Result<Vec<Trial>> {
        self.coarse_to_fine(batch, poses, self.reference.max_radius)
    }

    /// Does the same for poses that are right only up to this radius.
    pub fn coarse_to_fine(&self, batch: &[&Particle], poses: &[Pose], radius: f32) -> Result<Vec<Trial>> {
        let starts = poses.iter().enumerate().map(|(particle, &pose)| Trial::new(particle, pose));
        self.fitted_from(batch, starts.collect(), radius)
    }

    /// Searches all directions again, and keeps the present pose unless another is better. The particles with the
    /// indices in `lost` may be far off centre, and are searched for in the whole middle of their boxes.
    pub fn globally(
        &self,
        batch: &[&Particle],
        poses: &[Pose],
        lost: &[usize],
        random: &mut impl Rng,
    ) -> Result<Vec<Trial>> {
        let (mut chosen, mates) = (self.locally(batch, poses)?, self.symmetry.rotations());
        let mut starts: Vec<_> = poses.iter().map(|pose| pose.origin_a).enumerate().collect();
        starts.extend(self.far_origins_a(batch, lost, random)?);
        let (searched, origins_a): (Vec<_>, Vec<_>) =
            starts.iter().map(|&(particle, origin_a)| (batch[particle], origin_a)).unzip();
        for found in self.candidates(&searched, &origins_a, random)? {
            // Of the symmetry's copies, the nearest is taken. So the poses still tell unequal subunits apart.
            let (particle, copies) = (starts[found.particle].0, mates.iter().map(|mate| found.pose.rotation() * mate));
            let present = chosen[particle].pose.rotation();
            let nearest =
                copies.max_by(|a, b| a.dot(&present).total_cmp(&b.dot(&present))).expect("a group has its identity");
            chosen[particle] =
                best(&[chosen[particle], Trial { particle, pose: Pose::new(nearest, found.pose.origin_a), ..found }]);
        }
        Ok(chosen)
    }

    fn far_origins_a(
        &self,
        batch: &[&Particle],
        lost: &[usize],
        random: &mut impl Rng,
    ) -> Result<Vec<(usize, [f32; 2])>> {
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let search = Search { origin_deviation_a: (FAR_DEVIATION * self.space.diameter_a) as f32, ..self.search() };
        let level = self.space.level_within(self.reference.max_radius).min(FAR_LEVEL);
        let found = search.likeliest_origins_a::<2>(
            &Vec::from_iter(lost.iter().map(|&at| batch[at])),
            level,
            FAR_PROBES,
            random,
        )?;
        Ok(lost.iter().zip(found).flat_map(|(&particle, origins_a)| origins_a.map(|it| (particle, it))).collect())
    }

    fn candidates(&self, batch: &[&Particle], origins_a: &[[f32; 2]], random: &mut impl Rng) -> Result<Vec<Trial>> {
        let affordable = (USUAL_LEVEL + self.symmetry.order().ilog(3) as usize).min(LEVELS - 1);
        let level = self.space.level_within(self.reference.max_radius).min(affordable);
        let trials = self.search().run(batch, origins_a, level, CANDIDATES, random)?;
        self.fitted_from(batch, trials, self.space.radius(level))
    }

    /// Fits the trials in a band that widens from this radius, and drops those that fall behind.
    fn fitted_from(&self, batch: &[&Particle], mut trials: Vec<Trial>, mut radius: f32) -> Result<Vec<Trial>> {
        loop {
            let fitted = self.fitter().fit(batch, &trials, radius, FITTING_STEPS)?;
            let of_each = Vec::from_iter(by_particle(&fitted)).into_par_iter().with_min_len(512);
            trials = of_each.flat_map_iter(|it| self.contenders(it, radius)).collect();
            if radius >= self.reference.max_radius {
                return Ok(trials);
            }
            radius *= BAND_GROWTH;
        }
    }

    /// Returns those of one particle's trials that may yet win, without those that have run to the same peak.
    fn contenders(&self, trials: &[Trial], radius: f32) -> Vec<Trial> {
        if trials.len() == 1 {
            return trials.to_vec();
        }
        let (mut ranked, mut kept) = (trials.to_vec(), Vec::<Trial>::new());
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        let peak_width_rad = (self.space.field.extent_a / self.space.diameter_a) as f32 / radius;
        for trial in ranked.iter().take_while(|it| it.score >= ranked[0].score - NEGLIGIBLE) {
            let is_apart = |it: &Trial| {
                crate::pose::angle_between_rad(&it.pose.rotation(), &trial.pose.rotation()) > peak_width_rad
            };
            if kept.iter().all(is_apart) {
                kept.push(*trial);
            }
        }
        kept
    }

    fn search(&self) -> Search<'_> {
        let Self { device, space, reference, symmetry, origin_deviation_a } = *self;
        Search { device, space, reference, symmetry, origin_deviation_a, temperature: TEMPERATURE }
    }

    pub fn fitter(&self) -> Fitter<'_> {
        let Self { device, space, reference, origin_deviation_a, .. } = *self;
        Fitter { device, field: &space.field, reference, origin_deviation_a }
    }
}
