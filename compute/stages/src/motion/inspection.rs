//! Inspects a movie's unaligned sum for bad pixels and the camera's fixed pattern.

use nilas_formats::Size;
use nilas_kernels::image::{BlockStatistics, LoadedImage, STATISTICS_BLOCK, block_counts};
use nilas_kernels::{LoadedMovie, Repair};

use super::defects::find_defects;
use super::pattern::{self, Pattern};
use super::{Detector, FoundDefects, MotionError};

pub struct Inspection {
    pub mean_counts: f64,
    pub repair: Repair,
    pub found: FoundDefects,
    pub pattern: Pattern,
    blocks: Blocks,
}

/// These are the statistics of the good pixels in a sum of this size.
struct Blocks {
    size: Size,
    statistics: Vec<BlockStatistics>,
}

impl Inspection {
    /// Takes the unaligned sum of the frames that are used, and leaves NaN at its bad pixels.
    pub fn new(
        loaded: &mut dyn LoadedMovie,
        sum: &mut dyn LoadedImage,
        frames: &[usize],
        raw_levels: &[f64],
        detector: &Detector,
        pixel_size_a: f64,
    ) -> Result<Self, MotionError> {
        let (found, defects) = find_defects(sum, &detector.defects)?;
        let pattern = pattern::measure(loaded, sum, frames, pixel_size_a)?;
        let blocks = Blocks { size: sum.size(), statistics: sum.measure_blocks()? };
        let mean_counts = blocks.mean([0, 0], blocks.size).unwrap_or(0.0);
        let frame_means = frame_means(raw_levels, frames, mean_counts);
        Ok(Self { mean_counts, repair: Repair { defects, frame_means }, found, pattern, blocks })
    }

    /// Returns the mean of a square of the sum, relative to the mean of the whole sum.
    pub fn brightness(&self, corner: [i32; 2], side: usize) -> f32 {
        let mean = self.blocks.mean(corner.map(|it| it as usize), Size::square(side));
        mean.filter(|_| self.mean_counts != 0.0).map_or(1.0, |mean| (mean / self.mean_counts) as f32)
    }
}

impl Blocks {
    /// Gives the mean of a rectangle, if it has good pixels. Each block counts by how much of it lies inside.
    fn mean(&self, [left, top]: [usize; 2], size: Size) -> Option<f64> {
        let overlaps = |start: usize, end: usize| {
            let inside = move |at: usize| end.min((at + 1) * STATISTICS_BLOCK) - start.max(at * STATISTICS_BLOCK);
            (start / STATISTICS_BLOCK..end.div_ceil(STATISTICS_BLOCK)).map(move |at| (at, inside(at)))
        };
        let (across, mut sum, mut count) = (block_counts(self.size).width, 0.0, 0.0);
        for (row, height) in overlaps(top, top + size.height) {
            for (column, width) in overlaps(left, left + size.width) {
                let (block, area) = (&self.statistics[row * across + column], (width * height) as f64);
                (sum, count) = (sum + area * f64::from(block.sum), count + area * f64::from(block.count));
            }
        }
        (count > 0.0).then(|| sum / count)
    }
}

/// Divides the sum's mean among the frames in proportion to their raw means, or evenly if those are not all positive.
fn frame_means(raw_levels: &[f64], frames: &[usize], mean_counts: f64) -> Vec<f32> {
    let are_counts = frames.iter().all(|&frame| raw_levels[frame] > 0.0);
    let weight = |frame: usize| if are_counts { raw_levels[frame] } else { 1.0 };
    let total: f64 = frames.iter().map(|&frame| weight(frame)).sum();
    (0..raw_levels.len()).map(|frame| (mean_counts * weight(frame) / total) as f32).collect()
}
