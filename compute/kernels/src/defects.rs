//! Records which pixels are bad, and chooses a good neighbour, called the donor, to replace each one.

use std::ops::Range;

use nilas_formats::Size;
use nilas_shaders::constants::{DONOR_RADIUS, DONOR_TRIES};

/// The mask of bad pixels has one bit for each pixel at index `y * width + x`.
#[derive(Clone, Debug, PartialEq)]
pub struct DefectMask {
    size: Size,
    words: Vec<u32>,
}

impl DefectMask {
    pub fn new(size: Size) -> Self {
        Self { size, words: vec![0; size.area().div_ceil(32)] }
    }

    pub(crate) fn of_words(size: Size, words: Vec<u32>) -> Self {
        Self { size, words }
    }

    /// Lists the bad pixels in ascending order.
    pub fn indices(&self) -> Vec<usize> {
        let mut indices = Vec::new();
        self.for_each_in(0..self.size.area(), |index| indices.push(index));
        indices
    }

    pub fn insert(&mut self, index: usize) {
        self.words[index / 32] |= 1 << (index % 32);
    }

    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        self.words[index / 32] >> (index % 32) & 1 == 1
    }

    /// Calls `visit` with each bad index in the range, in order.
    #[inline]
    pub fn for_each_in(&self, indices: Range<usize>, mut visit: impl FnMut(usize)) {
        for at in indices.start / 32..indices.end.div_ceil(32) {
            let mut word = self.words[at];
            while word != 0 {
                let index = at * 32 + word.trailing_zeros() as usize;
                if indices.contains(&index) {
                    visit(index);
                }
                word &= word - 1;
            }
        }
    }

    /// Chooses a good pixel near a bad one, pseudo-randomly so that it differs from frame to frame. This is the CPU
    /// twin of `repaired` in `frames.wgsl`.
    pub fn donor(&self, index: usize, frame: usize) -> Option<usize> {
        let Size { width, height } = self.size;
        let mut state = hash(index as u32).wrapping_add(frame as u32);
        (0..DONOR_TRIES).find_map(|attempt| {
            state = hash(state);
            let radius = if attempt < DONOR_TRIES / 2 { DONOR_RADIUS / 2 } else { DONOR_RADIUS };
            let near = |centre: usize, bits: u32| (centre + bits as usize % (2 * radius + 1)).checked_sub(radius);
            let (x, y) = (near(index % width, state & 0xffff)?, near(index / width, state >> 16)?);
            (x < width && y < height && !self.contains(y * width + x)).then_some(y * width + x)
        })
    }

    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }
}

/// Hashes a number in two steps, each of which multiplies by 2³² over the golden ratio and mixes the high bits into the
/// low ones.
fn hash(value: u32) -> u32 {
    let once = value.wrapping_add(1).wrapping_mul(0x9e37_79b9);
    let twice = (once ^ once >> 15).wrapping_mul(0x9e37_79b9);
    twice ^ twice >> 13
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn donors_are_good_near_and_varied() {
        let mut mask = DefectMask::new(Size::new(20, 10));
        (0..10).for_each(|y| mask.insert(y * 20));
        let mut donors: Vec<_> = (0..40).map(|frame| mask.donor(100, frame).unwrap()).collect();
        assert!(donors.iter().all(|&at| (1..=4).contains(&(at % 20)) && (at / 20).abs_diff(5) <= 4));
        donors.sort_unstable();
        donors.dedup();
        assert!(donors.len() >= 8);
    }

    #[test]
    fn a_pixel_deep_in_a_dead_area_has_no_donor() {
        let mut mask = DefectMask::new(Size::new(20, 10));
        (0..200).filter(|index| index % 20 < 10).for_each(|index| mask.insert(index));
        assert_eq!(mask.donor(5 * 20 + 2, 0), None);
    }
}
