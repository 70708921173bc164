//! An image with its scale.

use nilas_formats::{Image, Size};
use nilas_kernels::Device;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Micrograph {
    pub image: Image,
    pub pixel_size_a: f64,
}

impl Micrograph {
    /// The same field of view with pixels of about `pixel_size_a`, or as it is if they are that coarse already.
    pub fn coarsened(&self, device: &dyn Device, pixel_size_a: f64) -> nilas_kernels::Result<Self> {
        let size = coarser_size(self.image.size, pixel_size_a / self.pixel_size_a);
        let pixel_size_a = self.pixel_size_a * self.image.size.width as f64 / size.width as f64;
        Ok(Self { image: device.resample(&self.image, size)?, pixel_size_a })
    }
}

/// The even size nearest to `size / factor`, never larger than `size`.
pub(crate) fn coarser_size(size: Size, factor: f64) -> Size {
    let shrink = |length: usize| (2 * (length as f64 / factor / 2.0).round().max(1.0) as usize).min(length);
    Size::new(shrink(size.width), shrink(size.height))
}
