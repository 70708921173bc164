//! Gives up the smallest classes to split the largest, so that none dies out or holds several views.

use super::frame::Space;
use super::tally::Tally;

/// Above 2, so that neither half of a split is smaller than the class that made way for it.
const LARGEST_RATIO: f32 = 2.5;
/// The rounds that the halves of a split get to draw apart.
const SETTLING_ROUNDS: usize = 2;
/// At most one class in this many is given up in a round.
const CLASSES_PER_SPLIT: usize = 8;

/// `window` is `[batch][class]`, and `ages` has the rounds since each class was split.
pub fn split_large_classes(space: &Space, window: &mut [Vec<Tally>], ages: &mut [usize]) {
    let shares = shares(window);
    let mut settled: Vec<_> = (0..ages.len()).filter(|&class| ages[class] >= SETTLING_ROUNDS).collect();
    settled.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
    let pairs = settled.iter().zip(settled.iter().rev()).take(ages.len().div_ceil(CLASSES_PER_SPLIT));
    for (&small, &large) in pairs.take_while(|&(&small, &large)| LARGEST_RATIO * shares[small] < shares[large]) {
        // The halves differ by their noise at first, and the particles that follow widen any true difference.
        for (index, batch) in window.iter_mut().enumerate() {
            batch[small] = Tally::empty(space);
            if index % 2 == 1 {
                batch.swap(small, large);
            }
        }
        (ages[small], ages[large]) = (0, 0);
    }
}

/// Each class's share of the particles.
pub fn shares(window: &[Vec<Tally>]) -> Vec<f32> {
    let counts: Vec<f32> =
        (0..window[0].len()).map(|class| window.iter().map(|batch| batch[class].count).sum()).collect();
    let total: f32 = counts.iter().sum();
    counts.iter().map(|count| count / total).collect()
}
