//! From counts to the electron events of an EER file.

use nilas_formats::Movie;
use nilas_formats::images::eer::{Compression, Event, encode_frame};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

/// One bit of a word marks each raw frame that a pixel has used.
pub(super) const MAX_RAW_FRAMES_PER_FRAME: usize = u64::BITS as usize;

/// Deals the counts of each frame out among its raw frames, and encodes those.
pub(super) fn raw_frames(movie: &Movie, per_frame: usize, compression: Compression, key: u64) -> Vec<Vec<u8>> {
    let frames = movie.frames.par_iter().enumerate();
    let encoded = frames.map_init(
        || vec![Vec::new(); per_frame],
        |hands, (index, frame)| {
            deal(frame.bytes(), hands, &mut Xoshiro256PlusPlus::seed_from_u64(key ^ index as u64));
            hands.iter_mut().map(|hand| encode_frame(movie.size, compression, hand.drain(..))).collect::<Vec<_>>()
        },
    );
    encoded.flatten_iter().collect()
}

/// A raw frame takes one electron a pixel at most, so a count above the number of hands loses the rest.
fn deal(counts: &[u8], hands: &mut [Vec<Event>], rng: &mut impl Rng) {
    for (pixel, &count) in (0..).zip(counts) {
        let (mut left, mut used) = (usize::from(count).min(hands.len()), 0_u64);
        while left > 0 {
            let bits = rng.next_u64();
            let hand = (((bits >> 32) * hands.len() as u64) >> 32) as usize;
            if used & 1 << hand == 0 {
                hands[hand].push(Event { pixel, quarter_x: bits as u8 & 3, quarter_y: (bits >> 2) as u8 & 3 });
                (left, used) = (left - 1, used | 1 << hand);
            }
        }
    }
}
