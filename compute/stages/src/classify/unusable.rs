//! Boxes that show nothing: blank ones, and those with a value that is not finite.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::images::ImageFile;
use nilas_formats::{Image, Result};
use rayon::prelude::*;

use super::particles::{IMAGES_PER_TASK, Particles};

pub(super) fn is_usable(image: &Image) -> bool {
    dispatch!(Level::new(), simd => are_finite(simd, &image.pixels))
        && image.pixels.iter().any(|&value| value != image.pixels[0])
}

/// Whole numbers let the compiler vectorise this. Shifting out the sign leaves the exponent on top, which is all ones
/// unless the value is finite.
#[simd]
fn are_finite<S: Simd>(_: S, values: &[f32]) -> bool {
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.to_bits() << 1);
    }
    largest < f32::INFINITY.to_bits() << 1
}

impl Particles {
    /// Reads every box, and gives the particles whose boxes would stop a classification, in rising order.
    pub fn unusable(&self) -> Result<Vec<usize>> {
        let usable = self.map_usable(0..self.count(), |_| ())?;
        Ok((0..self.count()).filter(|&row| usable[row].is_none()).collect())
    }

    /// Gives what `take` makes of each of these boxes as it is stored, or `None` for one that is unusable.
    pub(crate) fn map_usable<T: Send>(
        &self,
        rows: Range<usize>,
        take: impl Fn(Image) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        let task = |first: usize| {
            let (rows, mut taken) = (Vec::from_iter(first..rows.end.min(first + IMAGES_PER_TASK)), Vec::new());
            for run in rows.chunk_by(|&a, &b| self.set.get(a).stack == self.set.get(b).stack) {
                let file = ImageFile::open(&self.stacks()[self.set.get(run[0]).stack])?;
                for &row in run {
                    taken.push(Some(file.read_image(self.set.get(row).image)?).filter(is_usable).map(&take));
                }
            }
            Ok(taken)
        };
        let taken: Result<Vec<_>> = rows.clone().into_par_iter().step_by(IMAGES_PER_TASK).map(task).collect();
        Ok(taken?.into_iter().flatten().collect())
    }
}
