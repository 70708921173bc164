//! A first look at a movie: blank frames, bad pixels and the camera's fixed pattern.

use nilas_formats::{Image, Movie, Samples, Size};
use nilas_kernels::{DefectMask, LoadedMovie, Repair};
use rayon::prelude::*;

use super::defects::{fill, find_defects};
use super::pattern::{self, Pattern};
use super::{Detector, FoundDefects, MotionError, MotionSettings};

/// A frame with less than this share of the usual counts for its dose had no beam.
const BLANK_SHARE: f64 = 0.1;
/// One with this many times the usual counts is corrupt: fractions of unequal length differ by less.
const FAULTY_RATIO: f64 = 8.0;
/// Over a whole exposure, dark counts and hot pixels light less than this share of the pixels. Even 1 e/Å² on pixels of
/// 0.2 Å lights twice as many.
const DARK_SHARE: f64 = 0.02;
/// Rows that are read to learn a frame's mean.
const SAMPLED_ROWS: usize = 64;

pub struct Survey {
    /// Of the frames that are used, with defects filled.
    pub sum: Image,
    pub mean_counts: f64,
    pub repair: Repair,
    pub found: FoundDefects,
    pub pattern: Pattern,
}

/// Each frame's mean raw value, from a sample of its rows.
pub fn raw_levels(movie: &Movie) -> Vec<f64> {
    fn sampled<T: Copy + Into<f64>>(samples: &[T], size: Size) -> f64 {
        let rows = samples.chunks(size.width).step_by(size.height.div_ceil(SAMPLED_ROWS));
        let count = rows.len() * size.width;
        rows.flatten().map(|&sample| sample.into()).filter(|value| value.is_finite()).sum::<f64>() / count as f64
    }
    let level = |frame| match movie.samples(frame) {
        Samples::U8(samples) => sampled(samples, movie.size),
        Samples::I8(samples) => sampled(samples, movie.size),
        Samples::U16(samples) => sampled(samples, movie.size),
        Samples::I16(samples) => sampled(samples, movie.size),
        Samples::F32(samples) => sampled(samples, movie.size),
    };
    (0..movie.frames.len()).into_par_iter().map(level).collect()
}

/// Whether all the frames together hold no more than a counting camera sees with no beam.
pub fn is_dark(movie: &Movie) -> bool {
    let (Size { width, height }, sample_bytes) = (movie.size, movie.sample_type.bytes());
    let mut lit_share = 0.0;
    movie.frames.iter().all(|frame| {
        let rows = frame.bytes().chunks(width * sample_bytes).step_by(height.div_ceil(SAMPLED_ROWS));
        let count = rows.len() * width;
        let lit = rows.flat_map(|row| row.chunks(sample_bytes)).filter(|sample| sample.iter().any(|&byte| byte != 0));
        lit_share += lit.count() as f64 / count as f64;
        lit_share < DARK_SHARE
    })
}

/// The frames that are of no use, counted from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadFrames {
    /// With one value throughout, or far fewer counts than the rest: there was no beam.
    pub blank: Vec<usize>,
    /// With far more counts than the rest, or a copy of the frame before.
    pub faulty: Vec<usize>,
}

pub fn bad_frames(movie: &Movie, levels: &[f64], settings: &MotionSettings) -> BadFrames {
    let rates: Vec<_> = levels.iter().zip(&settings.frame_doses).map(|(level, dose)| level / dose).collect();
    let mut sorted = rates.clone();
    sorted.sort_by(f64::total_cmp);
    let usual = sorted[(3 * sorted.len() - 2) / 4];
    // Frames whose mean was taken off say nothing through their level.
    let are_counts = usual > 0.0 && sorted[0] > -0.01 * usual;
    let is_flat = |frame: usize| {
        let (bytes, step) = (movie.frames[frame].bytes(), movie.sample_type.bytes());
        bytes[step..] == bytes[..bytes.len() - step]
    };
    let is_blank = |&frame: &usize| is_flat(frame) || are_counts && rates[frame] < BLANK_SHARE * usual;
    let is_copy = |frame: usize| frame > 0 && movie.frames[frame] == movie.frames[frame - 1];
    let (blank, mut faulty): (Vec<_>, Vec<_>) = (0..rates.len()).partition(is_blank);
    faulty.retain(|&frame| is_copy(frame) || are_counts && rates[frame] > FAULTY_RATIO * usual);
    BadFrames { blank, faulty }
}

impl Survey {
    pub fn new(
        loaded: &mut dyn LoadedMovie,
        size: Size,
        frames: &[usize],
        raw_levels: &[f64],
        detector: &Detector,
        pixel_size_a: f64,
    ) -> Result<Self, MotionError> {
        let mut sum = loaded.sum_frames(frames, 0..size.height)?;
        let mut defects = DefectMask::new(size);
        detector.defects.iter().for_each(|&index| defects.insert(index));
        let found = find_defects(&sum, &mut defects)?;
        let pattern = pattern::measure(loaded, &sum, frames, &defects, pixel_size_a)?;
        let mean_counts = fill(&mut sum, &defects);
        let frame_levels = frame_levels(raw_levels, frames, mean_counts);
        Ok(Self { sum, mean_counts, repair: Repair { defects, frame_levels }, found, pattern })
    }

    /// The mean of a square of the sum, over the mean of it all.
    pub fn brightness(&self, [left, top]: [i32; 2], side: usize) -> f32 {
        let rows = (top as usize..top as usize + side).step_by(8).map(|y| &self.sum.row(y)[left as usize..][..side]);
        let count = rows.len() * side;
        let mean = rows.map(|row| f64::from(row.iter().sum::<f32>())).sum::<f64>() / count as f64;
        if self.mean_counts == 0.0 { 1.0 } else { (mean / self.mean_counts) as f32 }
    }
}

/// Shares the sum's mean among the frames as their raw levels are, or evenly if those are not all positive.
fn frame_levels(raw_levels: &[f64], frames: &[usize], mean_counts: f64) -> Vec<f32> {
    let are_counts = frames.iter().all(|&frame| raw_levels[frame] > 0.0);
    let weight = |frame: usize| if are_counts { raw_levels[frame] } else { 1.0 };
    let total: f64 = frames.iter().map(|&frame| weight(frame)).sum();
    (0..raw_levels.len()).map(|frame| (mean_counts * weight(frame) / total) as f32).collect()
}
