//! Denoising by a small U-Net, which starts from weights learned on the simulator and adapts to the user's own data.
//!
//! Every image is first brought to one scale (`whitening`), on which the `model` works. It learns (`training`) from
//! simulated scenes and their clean images (`starting`), or from noisy images alone (`adapting`).

mod adapting;
mod cells;
mod model;
mod shading;
mod spectra;
mod starting;
mod tiles;
mod training;
mod whitening;

pub use adapting::{ADAPTING_INPUTS, adapt, default_steps};
pub use model::{Model, ModelError};
use nilas_kernels::{Device, Result};
pub use starting::{Curriculum, train_starting_model};
pub use training::Progress;

use self::whitening::Whitened;
use crate::Micrograph;

/// What is denoised, at about 3 Å a pixel. Its offset and scale do not matter.
#[derive(Clone, Debug)]
pub enum Source {
    /// The sums of the odd and the even frames, of one size and on one scale.
    Halves([Micrograph; 2]),
    /// A finished micrograph.
    Whole(Micrograph),
}

/// The specimen as the microscope showed it, CTF and all, less broad shading. The unit is the standard deviation of the
/// source's noise.
pub fn denoise(device: &dyn Device, model: &Model, source: &Source) -> Result<Micrograph> {
    let (Source::Halves([Micrograph { pixel_size_a, .. }, _]) | Source::Whole(Micrograph { pixel_size_a, .. })) =
        source;
    let whitened = Whitened::of(device, source)?;
    let image = tiles::apply(model.load(device)?.as_mut(), &whitened.image, tiles::LARGEST_TILE)?;
    Ok(Micrograph { image, pixel_size_a: *pixel_size_a })
}
