//! Defines an image that stays on a device, and the kernels that run on it there.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nilas_formats::{Image, Size};
pub use nilas_shaders::constants::STATISTICS_BLOCK;

use crate::power::{Bins, TilePower};
use crate::{DefectMask, Result};

/// A call takes a list of at most this many pixels.
pub const MAX_LISTED: usize = 1 << 20;

/// A pixel that is not finite is left out of the statistics, so NaN can mark a bad one.
pub trait LoadedImage: Send {
    fn size(&self) -> Size;

    fn into_image(self: Box<Self>) -> Result<Image>;

    /// Hands over all pixels in order, in some parts, which spares a copy of them on the host.
    fn read_in_parts(&self, take: &mut dyn FnMut(&[f32])) -> Result<()>;

    /// Returns the pixels with these indices, which are `y * width + x`.
    fn pixels_at(&self, indices: &[usize]) -> Result<Vec<f32>>;

    /// Gives the pixel with each index its value. No index may have two values.
    fn set_pixels(&mut self, pixels: &[(usize, f32)]) -> Result<()>;

    /// Measures each block, row by row. The last along an axis overlaps the one before it, so that it has its full
    /// number of pixels, and the image must be no smaller than one.
    fn measure_blocks(&self) -> Result<Vec<BlockStatistics>>;

    /// Finds the pixels outside their block's range, and sums the rows and columns. The ranges give the lowest and the
    /// highest normal value of each block, row by row.
    fn find_outliers(&self, ranges: &[[f32; 2]]) -> Result<Outliers>;

    /// Divides these rows into squares of 2 × 2 cells of this many pixels a side, and returns one diagonal less the
    /// other for each whole square, row by row. The rows must take well under 128 MiB.
    fn checkerboard(&self, rows: Range<usize>, cell: usize) -> Result<Vec<f32>>;

    /// Fourier-crops the image to a size no larger than its own. Pixel 0 stays in place and the mean value is kept.
    fn resample(self: Box<Self>, size: Size) -> Result<Image>;

    /// Cuts square boxes at these corners (x, y), and Fourier-crops each to `cropped_side`, which must not exceed
    /// `side`. The image's edge pixels are repeated beyond its edges.
    fn cut_boxes(&self, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>>;

    /// Sums the power spectra of the square tiles of side `tile` at these corners (x, y), and also sums each tile's
    /// power into bins.
    fn tile_power(&self, tile: usize, corners: &[[usize; 2]], bins: &Bins) -> Result<TilePower>;
}

/// This describes one block of an image. Its first three values are medians over the block's columns, so a cluster of
/// bad pixels cannot move them. They are 0 if no column has two pixels.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct BlockStatistics {
    /// These are the medians of the columns' means, of their variances, and of their means' distances from the first.
    pub median: f32,
    pub noise: f32,
    pub spread: f32,
    pub sum: f32,
    pub count: f32,
    /// This many of the pixels are not zero.
    pub lit: f32,
}

pub struct Outliers {
    /// These pixels lie outside their ranges, or are not finite.
    pub pixels: DefectMask,
    pub rows: Vec<LineSum>,
    pub columns: Vec<LineSum>,
}

/// This holds the sum and the number of the pixels in a row or column. Each is clamped to the top of its range, so that
/// one hot pixel cannot make its whole line look bad, while a hot line still stands out.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct LineSum {
    pub sum: f32,
    pub count: f32,
}

/// Returns how many blocks an image has along each axis.
pub fn block_counts(size: Size) -> Size {
    Size::new(size.width.div_ceil(STATISTICS_BLOCK), size.height.div_ceil(STATISTICS_BLOCK))
}

impl LineSum {
    pub fn mean(&self) -> Option<f32> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }

    #[inline]
    pub(crate) fn add(&mut self, sum: f32, count: f32) {
        (self.sum, self.count) = (self.sum + sum, self.count + count);
    }

    /// Adds up the columns' sums in several bands of rows.
    pub(crate) fn of_columns<'a>(bands: impl Iterator<Item = &'a [Self]>, width: usize) -> Vec<Self> {
        let mut columns = vec![Self::default(); width];
        for band in bands {
            columns.iter_mut().zip(band).for_each(|(column, part)| column.add(part.sum, part.count));
        }
        columns
    }
}
