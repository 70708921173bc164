//! Motion correction: from a movie to its aligned, dose-weighted sum.

mod field;

use std::ops::Range;
use std::sync::Arc;

pub use field::{BendingMode, MotionField, PolynomialMotion};
use nilas_formats::Image;

use crate::Micrograph;

/// The pixel size of the half sums and previews.
pub const PREVIEW_PIXEL_SIZE_A: f64 = 3.0;

#[derive(Clone, Debug)]
pub struct MotionSettings {
    /// Of the movie.
    pub pixel_size_a: f64,
    pub voltage_kv: f64,
    /// In e/Å², one for every frame of the movie.
    pub frame_doses: Vec<f64>,
    /// In e/Å², before frame 0.
    pub pre_exposure: f64,
    /// The frames to align and sum, counted from 0.
    pub frames: Range<usize>,
    /// At least 1, and need not be whole.
    pub bin: f64,
    /// Whether to make [`Corrected::full_size_halves`].
    pub full_size_halves: bool,
}

/// What is known of the camera beforehand. Both parts are at the movie's size.
#[derive(Clone, Debug, Default)]
pub struct Detector {
    /// To multiply by, and finite. A device keeps its copy for as long as it is given the same `Arc`.
    pub gain: Option<Arc<Image>>,
    /// The indices (`y * width + x`) of pixels known to be bad, those of zero gain among them.
    pub defects: Vec<usize>,
}

/// The bad pixels and lines that the movie itself showed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FoundDefects {
    /// Hot or dead, as (x, y).
    pub pixels: Vec<[usize; 2]>,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Corrected {
    /// The dose-weighted sum, binned, with even sides.
    pub micrograph: Micrograph,
    /// The aligned sum without dose weights, for the CTF fit; at a pixel size of its own.
    pub unweighted: Micrograph,
    /// The dose-weighted sums of the odd and the even frames at [`PREVIEW_PIXEL_SIZE_A`]. They add up to the micrograph.
    pub halves: [Micrograph; 2],
    /// The same at the micrograph's size.
    pub full_size_halves: Option<[Image; 2]>,
    /// The sum before alignment, at the size of the halves.
    pub unaligned: Micrograph,
    pub field: MotionField,
    pub defects: FoundDefects,
    /// Frames with no beam, counted from 0. They are left out.
    pub blank_frames: Vec<usize>,
    /// The mean of the summed frames, which is electrons a pixel for a counting camera.
    pub mean_counts: f64,
    /// False if the frames share nothing to align them by, as in an empty hole. They are then summed as they are.
    pub aligned: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum MotionError {
    /// Every frame is blank. The movie is sound, but there is nothing to make of it.
    #[error("no signal")]
    NoSignal,
    /// The movie and the settings do not fit together, or the movie holds values that are not numbers.
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Device(#[from] nilas_kernels::Error),
}
