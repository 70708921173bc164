//! The kernels on the CPU: rayon, rustfft, and SIMD chosen at run time.

pub mod fft;
mod power;

use nilas_formats::{Image, Size};

use crate::{Device, DeviceInfo, DeviceKind, Result};

/// Computes on rayon's current thread pool.
pub struct Cpu {
    info: DeviceInfo,
}

impl Default for Cpu {
    fn default() -> Self {
        let backend = format!("{} threads", rayon::current_num_threads());
        Self {
            info: DeviceInfo {
                id: "cpu".into(),
                name: "CPU".into(),
                kind: DeviceKind::Cpu,
                backend,
                memory_bytes: None,
            },
        }
    }
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn resample(&self, image: &Image, size: Size) -> Result<Image> {
        Ok(fft::Spectrum::of(image).cropped(size).into_image())
    }

    fn mean_power_spectrum(&self, image: &Image, tile: usize, corners: &[[usize; 2]]) -> Result<Image> {
        Ok(power::mean_power_spectrum(image, tile, corners))
    }
}
