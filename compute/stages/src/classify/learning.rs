//! Expectation-maximisation on batches.
//!
//! The classes are estimated from the last few batches, and a batch is dropped from those before its particles come
//! round again. So no particle is compared with an average that holds its own noise, which would tie it to its class.

use std::ops::Range;

use nilas_kernels::Device;
use nilas_kernels::steerable::{likeliest, probabilities};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::frame::{Space, WIDEST_LEVEL};
use super::references::{Reference, reference};
use super::search::{self, Search};
use super::tally::Tally;
use super::weighting::Weighted;
use super::{Result, balance};

pub const ROUNDS: usize = 20;
/// The band is at its widest from this round on, and an update starts here.
const OPEN_ROUND: usize = 12;
const CLAMPED_ROUNDS: Range<usize> = 0..10;
/// The rounds after which classes are split. The rest let them settle.
const BALANCED_ROUNDS: Range<usize> = 2..15;
/// The first round on the whole sample.
const LATE_ROUND: usize = 17;
const BATCHES_PER_ROUND: usize = 6;
/// Particles of each class in a round, where there are enough: at first, and at the end.
const EARLY_PER_CLASS: usize = 250;
pub const LATE_PER_CLASS: usize = 1000;
/// The particles in each class at the start.
const SEED_PARTICLES: usize = 30;
/// The deviation of a particle's centre along one axis at the start, in disc radii.
const FIRST_SHIFT_DEVIATION: f32 = 0.12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learning {
    /// The next round.
    pub round: usize,
    /// `[batch][class]`, from the oldest.
    window: Vec<Vec<Tally>>,
    /// The rounds since each class was split.
    ages: Vec<usize>,
    /// Where the next batch starts in the sample.
    cursor: usize,
    pub shift_variance: f32,
    /// Whether small classes may be given up to split large ones, which changes what their numbers mean.
    pub may_balance: bool,
}

impl Learning {
    /// Each class starts as the mean of a few particles as they lie.
    pub fn new(space: &Space, sample: &[Weighted], classes: usize) -> Self {
        let (basis, batches) = (&space.bases[0], BATCHES_PER_ROUND - 1);
        let mut window = vec![vec![Tally::empty(space); classes]; batches];
        let seeds = sample.iter().rev().take(classes * SEED_PARTICLES).enumerate();
        for (index, particle) in seeds {
            let tally = &mut window[index / classes % batches][index % classes];
            tally.add_weights(basis, &particle.ring_weights, 1.0);
            tally.add_coefficients(basis, &basis.project(&particle.spectrum));
        }
        let shift_variance = (FIRST_SHIFT_DEVIATION * space.frame.disc_radius() as f32).powi(2);
        Self { round: 0, window, ages: vec![0; classes], cursor: 0, shift_variance, may_balance: true }
    }

    pub fn is_done(&self) -> bool {
        self.round >= ROUNDS
    }

    /// Goes back far enough for the classes to settle on a new sample.
    pub fn reopen(&mut self) {
        (self.round, self.cursor) = (self.round.min(OPEN_ROUND), 0);
    }

    fn level(&self) -> usize {
        WIDEST_LEVEL * self.round.min(OPEN_ROUND) / OPEN_ROUND
    }

    fn classes(&self) -> usize {
        self.window[0].len()
    }

    /// Each class's share of the last batches.
    pub fn shares(&self) -> Vec<f32> {
        balance::shares(&self.window)
    }

    pub fn references(&self, space: &Space) -> Vec<Reference> {
        let of_class = |class| {
            let tallies: Vec<_> = self.window.iter().map(|batch: &Vec<Tally>| &batch[class]).collect();
            reference(space, self.level(), &tallies, CLAMPED_ROUNDS.contains(&self.round))
        };
        (0..self.classes()).into_par_iter().map(of_class).collect()
    }

    pub fn run_round(&mut self, team: &[&dyn Device], space: &Space, sample: &[Weighted]) -> Result<()> {
        let per_class = if self.round < LATE_ROUND { EARLY_PER_CLASS } else { LATE_PER_CLASS };
        let batch_size = (sample.len().min(per_class * self.classes()) / BATCHES_PER_ROUND).max(1);
        let mut squared_shifts = 0.0;
        for _ in 0..BATCHES_PER_ROUND {
            let batch: Vec<_> = sample.iter().cycle().skip(self.cursor).take(batch_size).collect();
            self.cursor = (self.cursor + batch_size) % sample.len();
            squared_shifts += self.learn_from(team, space, &batch)?;
        }
        // A centre is known to about a step, which keeps the prior from closing on itself.
        let step = search::step(&space.bases[self.level()]);
        self.shift_variance = squared_shifts / (2 * BATCHES_PER_ROUND * batch_size) as f32 + step * step;
        self.ages.iter_mut().for_each(|age| *age += 1);
        if BALANCED_ROUNDS.contains(&self.round) && self.may_balance {
            balance::split_large_classes(space, &mut self.window, &mut self.ages);
        }
        self.round += 1;
        Ok(())
    }

    /// Replaces the oldest batch by this one, and gives the sum of its squared shifts.
    fn learn_from(&mut self, team: &[&dyn Device], space: &Space, batch: &[&Weighted]) -> Result<f32> {
        let references = self.references(space);
        let search = Search { team, space, references: &references, shift_variance: self.shift_variance };
        let (matches, basis) = (search.run(batch, self.level(), true)?, &space.bases[self.level()]);
        let mut tallies = vec![Tally::empty(space); self.classes()];
        let sums = matches.sums.chunks(basis.functions.len());
        tallies.iter_mut().zip(sums).for_each(|(tally, sum)| tally.add_coefficients(basis, sum));
        let mut squared_shifts = 0.0;
        for (particle, candidates) in batch.iter().zip(matches.candidates.chunks(search.candidates())) {
            for (candidate, probability) in candidates.iter().zip(probabilities(candidates)) {
                tallies[candidate.class as usize].add_weights(basis, &particle.ring_weights, probability);
            }
            squared_shifts += likeliest(candidates).centre.iter().map(|part| part * part).sum::<f32>();
        }
        self.window.remove(0);
        self.window.push(tallies);
        Ok(squared_shifts)
    }
}
