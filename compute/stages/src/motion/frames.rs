//! Measures the mean of each frame of a movie, and finds the unusable frames, from a sample of their rows.

use nilas_formats::images::MovieShape;
use nilas_formats::{Movie, Samples};
use nilas_kernels::{LoadedMovie, Result};

use super::MotionSettings;

/// A frame with less than this fraction of the typical counts for its dose had no beam.
const BLANK_FRACTION: f64 = 0.1;
/// A frame with this many times the typical counts is corrupt: fractions of unequal length differ by less.
const FAULTY_RATIO: f64 = 8.0;
/// Over a whole exposure without beam, dark counts and hot pixels make less than this fraction of the pixels non-zero.
/// Even 1 e/Å² on pixels of 0.2 Å gives twice as many.
const DARK_FRACTION: f64 = 0.02;
/// A frame's mean is estimated from about this many rows.
const SAMPLED_ROWS: usize = 64;

/// The frames that cannot be used are counted from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadFrames {
    /// These frames had no beam: they have one value throughout, or far fewer counts than the others.
    pub blank: Vec<usize>,
    /// These frames are corrupt: they have far more counts than the others, or repeat the previous frame.
    pub faulty: Vec<usize>,
}

pub struct FrameSample {
    rows: Movie,
    /// Each frame's level is its mean raw value.
    pub levels: Vec<f64>,
}

impl FrameSample {
    pub fn take(loaded: &mut dyn LoadedMovie, shape: MovieShape) -> Result<Self> {
        let rows = loaded.every_nth_row(0..shape.frames, shape.size.height.div_ceil(SAMPLED_ROWS))?;
        let levels = (0..shape.frames).map(|frame| level(rows.samples(frame))).collect();
        Ok(Self { rows, levels })
    }

    /// Tells whether all the frames together hold no more than a counting camera sees with no beam.
    pub fn is_dark(&self) -> bool {
        let mut lit_share = 0.0;
        self.rows.frames.iter().all(|frame| {
            let samples = frame.bytes().chunks(self.rows.sample_type.bytes());
            let lit = samples.filter(|sample| sample.iter().any(|&byte| byte != 0));
            lit_share += lit.count() as f64 / self.rows.size.area() as f64;
            lit_share < DARK_FRACTION
        })
    }

    /// Finds the blank and the faulty frames. A frame whose sample is flat or repeated is read in full to make sure.
    pub fn bad_frames(&self, loaded: &mut dyn LoadedMovie, settings: &MotionSettings) -> Result<BadFrames> {
        let rates: Vec<_> = self.levels.iter().zip(&settings.frame_doses).map(|(level, dose)| level / dose).collect();
        let mut sorted = rates.clone();
        sorted.sort_by(f64::total_cmp);
        let typical = sorted[(3 * sorted.len() - 2) / 4];
        // If the frames' means were subtracted, their levels say nothing about the beam.
        let are_counts = typical > 0.0 && sorted[0] > -0.01 * typical;
        let mut bad = BadFrames::default();
        for (frame, &rate) in rates.iter().enumerate() {
            if are_counts && rate < BLANK_FRACTION * typical
                || is_flat(&self.rows, frame) && is_flat(&loaded.every_nth_row(frame..frame + 1, 1)?, 0)
            {
                bad.blank.push(frame);
            } else if are_counts && rate > FAULTY_RATIO * typical
                || is_copy(&self.rows, frame) && is_copy(&loaded.every_nth_row(frame - 1..frame + 1, 1)?, 1)
            {
                bad.faulty.push(frame);
            }
        }
        Ok(bad)
    }
}

fn level(samples: Samples) -> f64 {
    fn of_counts<T: Copy + Into<i64>>(samples: &[T]) -> f64 {
        samples.iter().map(|&sample| sample.into()).sum::<i64>() as f64 / samples.len() as f64
    }
    match samples {
        Samples::U8(samples) => of_counts(samples),
        Samples::I8(samples) => of_counts(samples),
        Samples::U16(samples) => of_counts(samples),
        Samples::I16(samples) => of_counts(samples),
        Samples::F32(samples) => {
            let finite = samples.iter().filter(|value| value.is_finite());
            finite.map(|&value| f64::from(value)).sum::<f64>() / samples.len() as f64
        }
    }
}

fn is_flat(movie: &Movie, frame: usize) -> bool {
    let (bytes, step) = (movie.frames[frame].bytes(), movie.sample_type.bytes());
    bytes[step..] == bytes[..bytes.len() - step]
}

fn is_copy(movie: &Movie, frame: usize) -> bool {
    frame > 0 && movie.frames[frame] == movie.frames[frame - 1]
}
