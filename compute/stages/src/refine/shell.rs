//! A first map of a hollow, symmetric shell whose particles are too weak to be aligned one by one.
//!
//! Each particle counts in every pose by its probability, so that noise locks in no start. From almost any start that
//! leads either to the molecule or to its negative, which has holes for bumps and nearly the same power spectrum. So
//! each attempt goes on both as it is and with its contrast about the spherical average reversed.

use nalgebra::Vector3;
use nilas_formats::Volume;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::Result;
use super::backprojector::Backprojector;
use super::descent::Pool;
use super::first_map::{Attempts, FirstMap, JUDGING_SHARE, MAX_JUDGING, SHELL_SYMMETRIES};
use super::reader::Particle;
use super::search::{Expectation, RESIDUAL_GAIN};
use super::self_correlation::subtract_spherical_average;
use super::shape::{in_sphere, zero_solvent};
use crate::map_on_threads;
use crate::symmetry::Symmetry;
use crate::threads::in_pool;
use crate::volume::Voxels;

/// A stage is some iterations on this many particles, after which only the best attempts go on.
struct Stage {
    level: usize,
    iterations: usize,
    batch: usize,
    kept: usize,
}

/// The reversed attempts join after the first stage.
const STAGES: [Stage; 3] = [
    Stage { level: 6, iterations: 10, batch: 500, kept: usize::MAX },
    Stage { level: 7, iterations: 16, batch: 700, kept: 2 },
    Stage { level: SHELL_LEVEL, iterations: 12, batch: 1000, kept: 1 },
];
/// A shell's views differ most in its helices, so the search goes to this level.
pub const SHELL_LEVEL: usize = 8;
/// The steps of the iteration are short where the particles are weak, so each repeats this share of the last.
const MOMENTUM: f32 = 0.85;
/// The first round sharpens the spherical average, and each of the others centres the particles on the last one's.
const CENTRING_ROUNDS: usize = 3;
const DAMPING: f32 = 0.05;

#[derive(Clone)]
struct Attempt {
    symmetry: Symmetry,
    map: Volume,
    /// This is the map before the last iteration.
    before: Volume,
    random: ChaCha8Rng,
}

struct ShellSearch<'a> {
    pool: Pool<'a>,
    origins_a: Vec<[f32; 2]>,
}

impl Attempts<'_> {
    /// Gives `None` if the user has ruled out any symmetry. `report` is told the fraction done.
    pub fn find_shell(
        &self,
        particles: &[Particle],
        report: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<Option<FirstMap>> {
        let symmetries = self.symmetry.map_or(SHELL_SYMMETRIES.to_vec(), |given| vec![given]);
        if symmetries == [Symmetry::C1] {
            return Ok(None);
        }
        let mut shuffled: Vec<_> = particles.iter().collect();
        shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(self.seed));
        let (search, mut done) = (ShellSearch::new(self.pool(shuffled), self.seed)?, 0);
        let start = |(stream, symmetry)| search.start(symmetry, self.seed, stream);
        let mut attempts = (0..).zip(symmetries).map(start).collect::<Result<Vec<_>>>()?;
        for (index, stage) in STAGES.iter().enumerate() {
            for _ in 0..stage.iterations {
                let momentum = if index == 0 { 0.0 } else { MOMENTUM };
                let advanced = map_on_threads(&attempts, attempts.len(), |it| search.advanced(it, stage, momentum));
                attempts = advanced.into_iter().collect::<Result<_>>()?;
                done += 1;
                report(done as f64 / STAGES.iter().map(|it| it.iterations).sum::<usize>() as f64)?;
            }
            attempts = match index {
                0 => attempts.into_iter().flat_map(|it| [it.reversed(), it]).collect(),
                _ => search.best_of(attempts, stage)?,
            };
        }
        let Attempt { map, symmetry, .. } = attempts.swap_remove(0);
        Ok(Some(FirstMap { map, symmetry }))
    }
}

impl Attempt {
    fn reversed(&self) -> Self {
        let map = self.map.zip(&spherical_average(&self.map), |value, mean| 2.0 * mean - value);
        Self { before: map.clone(), map, ..self.clone() }
    }
}

impl<'a> ShellSearch<'a> {
    /// Centres the particles on their spherical average, which a shell allows to about a tenth of the resolution.
    fn new(pool: Pool<'a>, seed: u64) -> Result<Self> {
        let mut search = Self { origins_a: pool.first_origins_a(seed)?, pool };
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut map =
            spherical_average(&search.pool.lumpy_map(&search.origins_a, &mut random, Symmetry::Icosahedral)?);
        let all = Vec::from_iter(0..search.pool.particles.len());
        for round in 0..CENTRING_ROUNDS {
            let expectation = search.expect(&map, Symmetry::Icosahedral, (&all, STAGES[0].level), &mut random)?;
            map = spherical_average(&search.maximise(&map, &expectation, Symmetry::Icosahedral)?);
            if round > 0 {
                search.origins_a = expectation.origins_a;
            }
        }
        Ok(search)
    }

    fn start(&self, symmetry: Symmetry, seed: u64, stream: u64) -> Result<Attempt> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream);
        let map = self.pool.lumpy_map(&self.origins_a, &mut random, symmetry)?;
        Ok(Attempt { symmetry, before: map.clone(), map, random })
    }

    fn expect(
        &self,
        map: &Volume,
        symmetry: Symmetry,
        (chosen, level): (&[usize], usize),
        random: &mut ChaCha8Rng,
    ) -> Result<Expectation> {
        let (pool, reference) = (&self.pool, self.pool.reference(map));
        let (batch, origins_a): (Vec<_>, Vec<_>) =
            chosen.iter().map(|&at| (pool.particles[at], self.origins_a[at])).unzip();
        pool.search(&reference, symmetry).expect(&batch, &origins_a, level.min(pool.top_level), random)
    }

    /// The map is neither filtered nor kept positive, as either would starve the faint detail that has to grow.
    fn maximise(&self, map: &Volume, expectation: &Expectation, symmetry: Symmetry) -> Result<Volume> {
        let (pool, field) = (&self.pool, &self.pool.space.field);
        in_pool(|| {
            let sums = Backprojector::new(&pool.cpu, field, pool.gridding(), pool.max_radius(), symmetry);
            let change = sums.map_of(&Vec::from_iter(&expectation.residuals), &expectation.contributions, DAMPING)?;
            let mut map = map.zip(&change, |value, change| value + change / RESIDUAL_GAIN);
            zero_solvent(&mut map, pool.space.diameter_a);
            Ok(in_sphere(map, pool.space.diameter_a))
        })
    }

    fn advanced(&self, attempt: &Attempt, stage: &Stage, momentum: f32) -> Result<Attempt> {
        let (&Attempt { symmetry, ref map, ref before, .. }, mut random) = (attempt, attempt.random.clone());
        let count = self.training_count();
        let chosen = rand::seq::index::sample(&mut random, count, stage.batch.min(count)).into_vec();
        let ahead = map.zip(before, |now, before| now + momentum * (now - before));
        let expectation = self.expect(&ahead, symmetry, (&chosen, stage.level), &mut random)?;
        Ok(Attempt { symmetry, map: self.maximise(&ahead, &expectation, symmetry)?, before: map.clone(), random })
    }

    fn best_of(&self, attempts: Vec<Attempt>, stage: &Stage) -> Result<Vec<Attempt>> {
        let scores = map_on_threads(&attempts, attempts.len(), |attempt| self.score(attempt, stage.level));
        let mut ranked: Vec<_> = scores.into_iter().collect::<Result<Vec<_>>>()?.into_iter().zip(attempts).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.iter().for_each(|(score, attempt)| log::debug!("a shell in {} scores {score:.2}", attempt.symmetry));
        Ok(ranked.into_iter().take(stage.kept).map(|(_, attempt)| attempt).collect())
    }

    /// Returns the judges' mean log likelihood.
    fn score(&self, Attempt { symmetry, map, random, .. }: &Attempt, level: usize) -> Result<f32> {
        let evidence = self.expect(map, *symmetry, (&self.judges(), level), &mut random.clone())?.log_evidence;
        Ok(evidence.iter().sum::<f32>() / evidence.len() as f32)
    }

    /// These particles are kept back from every attempt.
    fn judges(&self) -> Vec<usize> {
        (self.training_count()..self.pool.particles.len()).collect()
    }

    fn training_count(&self) -> usize {
        self.pool.particles.len() - (self.pool.particles.len() / JUDGING_SHARE).min(MAX_JUDGING)
    }
}

fn spherical_average(map: &Volume) -> Volume {
    let mut detail = map.clone();
    subtract_spherical_average(&mut detail, Vector3::zeros());
    map.zip(&detail, |value, detail| value - detail)
}
