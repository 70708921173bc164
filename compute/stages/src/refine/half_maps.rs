//! Two half maps, how far they agree, and the references that are made from them.

use nilas_formats::Volume;
use rayon::prelude::*;

use super::shape::{Outline, zero_solvent};
use crate::threads::map_pair;
use crate::volume::{VolumeSpectrum, Voxels, soft_edge};

/// A map's resolution is where the FSC of its halves falls below this.
pub const FSC_THRESHOLD: f64 = 0.143;

pub struct HalfMaps {
    pub spectra: [VolumeSpectrum; 2],
    pub mask: Volume,
    pub masked: [VolumeSpectrum; 2],
    /// This is the FSC inside the mask, smoothed over three shells.
    pub fsc: Vec<f64>,
}

impl HalfMaps {
    /// The halves hold the frequencies up to this radius. Without a mask, one is made from their mean.
    pub fn new(mut maps: [Volume; 2], max_radius: f32, diameter_a: f64, mask: Option<Volume>) -> Self {
        maps.iter_mut().for_each(|map| zero_solvent(map, diameter_a));
        let spectra = map_pair(maps.each_ref(), VolumeSpectrum::of);
        let mask = mask.unwrap_or_else(|| Outline::of(&mean(&spectra), diameter_a).mask(maps[0].side));
        let masked = map_pair(maps, |map| VolumeSpectrum::of(&map.zip(&mask, |value, mask| value * mask)));
        let mut fsc = masked[0].fsc(&masked[1]);
        fsc.truncate(max_radius as usize + 1);
        fsc[0] = 1.0;
        Self { spectra, mask, masked, fsc: smoothed(&fsc) }
    }

    /// Returns the share of the box that the mask keeps.
    pub fn mask_share(&self) -> f64 {
        self.mask.sums(|_, value| [value])[0] / self.mask.voxels.len() as f64
    }

    /// Returns the radius at which the FSC first falls through the threshold, or else that of the last shell.
    pub fn radius_at(&self, threshold: f64) -> f32 {
        crossing(&self.fsc, threshold)
    }

    /// Returns the filter that brings one half map nearest to the truth, which is the FSC itself.
    pub fn half_filter(&self) -> impl Fn(f32) -> f32 + Sync {
        let end = self.radius_at(0.5 * FSC_THRESHOLD);
        move |radius| {
            let (shell, share) = (radius as usize, radius.fract());
            let at = |shell: usize| self.fsc[shell.min(self.fsc.len() - 1)].max(0.0) as f32;
            (at(shell) + (at(shell + 1) - at(shell)) * share) * soft_edge(radius - end, 1.5)
        }
    }

    /// Returns the mean of the halves, filtered by its own signal-to-noise ratio and not masked.
    pub fn filtered_mean(&self) -> VolumeSpectrum {
        let filter = self.half_filter();
        mean(&self.spectra).filtered(|radius| 2.0 * filter(radius) / (1.0 + filter(radius)))
    }

    /// Returns one half, with the mean of both in its place within a radius.
    pub fn joined(&self, half: usize, joined_radius: f32) -> VolumeSpectrum {
        let (mut spectrum, other) = (self.spectra[half].clone(), &self.spectra[1 - half]);
        let is_joined = |[x, y, z]: [i32; 3]| ((x * x + y * y + z * z) as f32) < joined_radius * joined_radius;
        spectrum.map(|k, value| if is_joined(k) { (value + other.at(k)) / 2.0 } else { value });
        spectrum
    }
}

pub fn mean([first, second]: &[VolumeSpectrum; 2]) -> VolumeSpectrum {
    let pairs = first.values.par_iter().zip(&second.values).with_min_len(1 << 16);
    VolumeSpectrum { values: pairs.map(|(a, b)| (a + b) / 2.0).collect(), ..*first }
}

pub fn smoothed(curve: &[f64]) -> Vec<f64> {
    let last = curve.len() - 1;
    (0..=last).map(|at| (curve[at.saturating_sub(1)] + 2.0 * curve[at] + curve[last.min(at + 1)]) / 4.0).collect()
}

/// Returns where a curve first falls through the threshold, beyond the two innermost shells, which have few voxels.
pub fn crossing(curve: &[f64], threshold: f64) -> f32 {
    let between = |at: usize| at as f64 - ((threshold - curve[at]) / (curve[at - 1] - curve[at])).clamp(0.0, 1.0);
    (3..curve.len()).find(|&at| curve[at] < threshold).map_or((curve.len() - 1) as f64, between) as f32
}
