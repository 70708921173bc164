//! A half's reference, and how much of it is signal.
//!
//! The reference holds the noise of the very particles that are compared with it, so each agrees best with it under the
//! optics that are in use, right or wrong. The other half shares only the signal, which tells in each shell how much of
//! that agreement to discount.

use nilas_formats::Volume;

use crate::refine::field::Field;
use crate::refine::gridding::{Gridding, Reference};
use crate::refine::half_maps::{HalfMaps, smoothed};
use crate::volume::VolumeSpectrum;

pub struct OwnReference {
    pub reference: Reference,
    shells: Vec<Shell>,
}

/// These are slopes of regressions on the reference.
#[derive(Clone, Copy, Default)]
pub struct Shell {
    /// The reference times this is the best estimate of the true map.
    pub signal: f32,
    /// The half's particles hold the reference times this, which is their signal and their own noise.
    pub own: f32,
}

impl OwnReference {
    /// Takes the filtered and masked map of one half.
    pub fn new(
        map: Volume,
        max_radius: f32,
        (maps, half): (&HalfMaps, usize),
        field: &Field,
        gridding: Gridding,
    ) -> Self {
        let spectrum = VolumeSpectrum::of(&map);
        let sums = spectrum.shell_sums(|_, at| {
            [&maps.spectra[1 - half], &maps.spectra[half], &spectrum]
                .map(|it| (it.values[at] * spectrum.values[at].conj()).re)
        });
        let slopes = |part: usize| {
            smoothed(&Vec::from_iter(sums.iter().map(|it| if it[2] > 0.0 { it[part] / it[2] } else { 0.0 })))
        };
        let shell = |(signal, own): (f64, f64)| Shell { signal: signal.max(0.0) as f32, own: own as f32 };
        let shells = slopes(0).into_iter().zip(slopes(1)).map(shell).collect();
        Self { reference: gridding.reference(field, map, max_radius), shells }
    }

    pub fn shell(&self, radius: f32) -> Shell {
        self.shells.get(radius.round() as usize).copied().unwrap_or_default()
    }
}
