//! The first map: several attempts from no reference, judged on particles that none of them has seen.

use nilas_formats::Volume;
use nilas_kernels::Device;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Result;
use super::descent::{Descent, Pool, log_evidence};
use super::fitting::{Trial, by_particle};
use super::junk::JunkModel;
use super::reader::Particle;
use super::search::SearchSpace;
use crate::map_on_threads;
use crate::symmetry::Symmetry;

/// At most this many particles are used.
pub const MAX_PARTICLES: usize = 4000;
/// One particle in this many is kept back to judge the attempts, up to a number.
pub const JUDGING_SHARE: usize = 6;
pub const MAX_JUDGING: usize = 500;
const PLAIN_ATTEMPTS: usize = 6;
/// Without symmetry, a hollow shell shows too little at low resolution to start from. So these are tried as well.
pub const SHELL_SYMMETRIES: [Symmetry; 3] = [Symmetry::Tetrahedral, Symmetry::Octahedral, Symmetry::Icosahedral];
const SYMMETRIC_ATTEMPTS: usize = 3;
/// Progress is reported after this many steps.
const STEPS_PER_REPORT: usize = 6;

/// A stage is some steps in one band, after which only the best attempts go on.
struct Stage {
    level: usize,
    steps: usize,
    batch: usize,
    /// This many attempts of each symmetry are kept.
    kept: usize,
    /// If the best attempt so far has an imposed symmetry, a copy without it joins this stage.
    relaxes: bool,
}

const STAGES: [Stage; 5] = [
    Stage { level: 0, steps: 18, batch: 160, kept: usize::MAX, relaxes: false },
    Stage { level: 2, steps: 24, batch: 200, kept: 4, relaxes: false },
    Stage { level: 4, steps: 18, batch: 240, kept: 2, relaxes: false },
    Stage { level: 5, steps: 12, batch: 300, kept: 1, relaxes: true },
    Stage { level: 6, steps: 12, batch: 400, kept: 1, relaxes: false },
];
/// From this level on, an attempt without symmetry that scores this well aligns most particles, and the search ends.
const DECISIVE_LEVEL: usize = 4;
const DECISIVE_SCORE: f32 = 12.0;
/// An attempt is given up if its score is below this share of the best, less a margin that matters while all are poor.
const MIN_SHARE_OF_BEST: f32 = 0.5;
const SCORE_MARGIN: f32 = 1.0;

/// These particles are kept back from every attempt.
struct Judges<'a> {
    particles: &'a [&'a Particle],
    as_junk: Vec<f32>,
}

pub struct FirstMap {
    pub map: Volume,
    pub symmetry: Symmetry,
}

#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    pub device: &'a dyn Device,
    pub space: &'a SearchSpace,
    /// No detail beyond this level is used.
    pub top_level: usize,
    pub origin_deviation_a: f32,
    /// The user has given this symmetry.
    pub symmetry: Option<Symmetry>,
    pub seed: u64,
}

impl Attempts<'_> {
    /// `report` is told the fraction done.
    pub fn run(&self, particles: &[Particle], report: &mut dyn FnMut(f64) -> Result<()>) -> Result<FirstMap> {
        let stride = JUDGING_SHARE.max(particles.len() / MAX_JUDGING);
        let part = |judges: bool| {
            Vec::from_iter((0..).zip(particles).filter(|it| (it.0 % stride == 0) == judges).map(|it| it.1))
        };
        let (Self { space, top_level, .. }, mut pool, judges) = (*self, self.pool(part(false)), part(true));
        let origins_a = pool.first_origins_a(self.seed)?;
        let start = |(stream, symmetry)| Descent::new(&pool, &origins_a, symmetry, self.seed, stream);
        let mut attempts = (0..).zip(self.symmetries()).map(start).collect::<Result<Vec<_>>>()?;
        let (total, mut done) = (STAGES.iter().map(|stage| stage.steps).sum::<usize>(), 0);
        for stage in &STAGES {
            if stage.relaxes && attempts[0].symmetry != Symmetry::C1 && self.symmetry.is_none() {
                attempts.push(attempts[0].relaxed());
            }
            let junk = JunkModel::new(space, stage.level.min(top_level), &pool.particles);
            pool.as_junk = junk.log_likelihoods(&pool.particles);
            let judges = Judges { particles: &judges, as_junk: junk.log_likelihoods(&judges) };
            for _ in 0..stage.steps / STEPS_PER_REPORT {
                let advanced = map_on_threads(&attempts, attempts.len(), |attempt| advanced(&pool, attempt, stage));
                attempts = advanced.into_iter().collect::<Result<_>>()?;
                done += STEPS_PER_REPORT;
                report(done as f64 / total as f64)?;
            }
            let score;
            (score, attempts) = self.best_of(&pool, &judges, attempts, stage)?;
            if stage.level >= DECISIVE_LEVEL && score > DECISIVE_SCORE && attempts[0].symmetry == Symmetry::C1 {
                break;
            }
        }
        let Descent { map, symmetry, .. } = attempts.swap_remove(0);
        Ok(FirstMap { map, symmetry })
    }

    pub fn pool<'a>(&'a self, particles: Vec<&'a Particle>) -> Pool<'a> {
        let Self { device, space, top_level, origin_deviation_a, .. } = *self;
        Pool { device, space, particles, top_level, origin_deviation_a, as_junk: Vec::new(), cpu: Default::default() }
    }

    fn symmetries(&self) -> Vec<Symmetry> {
        let imposed = self.symmetry.map_or(SHELL_SYMMETRIES.to_vec(), |given| vec![given]);
        let imposed = imposed.into_iter().filter(|&symmetry| symmetry != Symmetry::C1);
        imposed.flat_map(|it| [it; SYMMETRIC_ATTEMPTS]).chain([Symmetry::C1; PLAIN_ATTEMPTS]).collect()
    }

    /// Returns the best score, and the attempts that go on, the best first.
    fn best_of(
        &self,
        pool: &Pool,
        judges: &Judges,
        attempts: Vec<Descent>,
        stage: &Stage,
    ) -> Result<(f32, Vec<Descent>)> {
        let level = stage.level.min(self.top_level);
        let scores = map_on_threads(&attempts, attempts.len(), |attempt| self.score(pool, judges, attempt, level));
        let mut ranked: Vec<_> = scores.into_iter().collect::<Result<Vec<_>>>()?.into_iter().zip(attempts).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (top, mut kept) = (ranked[0].0, Vec::<Descent>::new());
        for (score, attempt) in ranked {
            log::debug!("first map at level {level}: {} scores {score:.2}", attempt.symmetry);
            if score >= MIN_SHARE_OF_BEST * top - SCORE_MARGIN
                && kept.iter().filter(|it| it.symmetry == attempt.symmetry).count() < stage.kept
            {
                kept.push(attempt);
            }
        }
        Ok((top, kept))
    }

    /// Returns how much likelier the particles that were kept back are with this map than as junk, as a mean logarithm.
    fn score(&self, pool: &Pool, judges: &Judges, attempt: &Descent, level: usize) -> Result<f32> {
        let Judges { particles: judges, as_junk } = judges;
        let (reference, mut random) = (pool.reference(&attempt.map), ChaCha8Rng::seed_from_u64(self.seed));
        // Every attempt is judged on the same grid of directions.
        let search = pool.search(&reference, Symmetry::C1);
        let trials = search.run(judges, &search.locate(judges, &mut random)?, level, 8, &mut random)?;
        // A box that is likelier as junk says no more against a map than that.
        let gain = |trials: &[Trial]| (log_evidence(trials) - as_junk[trials[0].particle]).max(0.0);
        Ok(by_particle(&trials).map(gain).sum::<f32>() / judges.len() as f32)
    }
}

fn advanced(pool: &Pool, attempt: &Descent, stage: &Stage) -> Result<Descent> {
    let mut attempt = attempt.clone();
    (0..STEPS_PER_REPORT).try_for_each(|_| attempt.step(pool, stage.level.min(pool.top_level), stage.batch))?;
    Ok(attempt)
}
