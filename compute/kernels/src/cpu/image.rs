//! Runs the kernels of a single image.

use std::borrow::Cow;
use std::ops::Range;

use nilas_formats::{Image, Size};
use rayon::prelude::*;

use super::fft::{RealFft, Spectrum};
use super::{blocks, boxes, outliers, power};
use crate::Result;
use crate::image::{BlockStatistics, LoadedImage, Outliers};
use crate::power::{Bins, TilePower};

pub struct CpuImage<'a>(pub Cow<'a, Image>);

impl CpuImage<'_> {
    pub fn owning(image: Image) -> Box<dyn LoadedImage> {
        Box::new(CpuImage(Cow::Owned(image)))
    }
}

impl LoadedImage for CpuImage<'_> {
    fn size(&self) -> Size {
        self.0.size
    }

    fn into_image(self: Box<Self>) -> Result<Image> {
        Ok(self.0.into_owned())
    }

    fn read_in_parts(&self, take: &mut dyn FnMut(&[f32])) -> Result<()> {
        take(&self.0.pixels);
        Ok(())
    }

    fn pixels_at(&self, indices: &[usize]) -> Result<Vec<f32>> {
        Ok(indices.iter().map(|&index| self.0.pixels[index]).collect())
    }

    fn set_pixels(&mut self, pixels: &[(usize, f32)]) -> Result<()> {
        let image = self.0.to_mut();
        pixels.iter().for_each(|&(index, value)| image.pixels[index] = value);
        Ok(())
    }

    fn measure_blocks(&self) -> Result<Vec<BlockStatistics>> {
        Ok(blocks::measure_blocks(&self.0))
    }

    fn find_outliers(&self, ranges: &[[f32; 2]]) -> Result<Outliers> {
        Ok(outliers::find_outliers(&self.0, ranges))
    }

    fn checkerboard(&self, rows: Range<usize>, cell: usize) -> Result<Vec<f32>> {
        let (image, strips) = (&*self.0, (0..rows.len() / (2 * cell)).into_par_iter());
        Ok(strips.flat_map_iter(|strip| checkerboard(image, rows.start + 2 * cell * strip, cell)).collect())
    }

    fn resample(self: Box<Self>, size: Size) -> Result<Image> {
        let values = vec![Default::default(); (size.width / 2 + 1) * self.0.size.height];
        let mut kept = Spectrum { size: self.0.size, values };
        RealFft::new(self.0.size).forward(&self.0.pixels, &mut kept.values);
        Ok(kept.cropped(size).into_image())
    }

    fn cut_boxes(&self, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>> {
        Ok(boxes::cut_boxes(&self.0, corners, side, cropped_side))
    }

    fn tile_power(&self, tile: usize, corners: &[[usize; 2]], bins: &Bins) -> Result<TilePower> {
        Ok(power::tile_power(&self.0, tile, corners, bins))
    }
}

/// Returns the coefficients along a strip two cells high.
fn checkerboard(image: &Image, top: usize, cell: usize) -> Vec<f32> {
    let mut upper_less_lower = vec![0.0; image.size.width];
    for y in top..top + cell {
        for ((sum, upper), lower) in upper_less_lower.iter_mut().zip(image.row(y)).zip(image.row(y + cell)) {
            *sum += upper - lower;
        }
    }
    let left_less_right = |pair: &[f32]| pair[..cell].iter().sum::<f32>() - pair[cell..].iter().sum::<f32>();
    upper_less_lower.chunks_exact(2 * cell).map(left_less_right).collect()
}
