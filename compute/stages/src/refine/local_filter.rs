//! Filters each half map by the signal that the halves share in each place (after Punjani, Zhang and Fleet 2020).
//!
//! Solvent and disordered parts then add no noise to the alignment, and the best-ordered part is not held back to the
//! resolution of the whole.

use nilas_formats::Volume;
use rayon::prelude::*;

use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use crate::threads::map_pair;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// Up to this FSC the signal is so strong that the mask alone serves.
const STRONG_FSC: f64 = 0.9;
/// Beyond that, the spectrum is split into this many overlapping bands.
const BANDS: usize = 5;
/// The last band peaks this far beyond the resolution, for the parts of the molecule that are better than the whole.
const REACH: f32 = 1.05;
/// The signal is averaged in a Gaussian window whose standard deviation is this many of the band's periods. That holds
/// a hundred or more independent values, so chance agreement of the halves hardly shapes the filter.
const WINDOW_PERIODS: f32 = 1.1;

/// Returns both references. Within `joined_radius` they are the mean of the halves, which keeps them from drifting
/// apart.
pub fn references(maps: &HalfMaps, joined_radius: f32) -> [Volume; 2] {
    let last = (REACH * maps.radius_at(FSC_THRESHOLD)).min((maps.fsc.len() - 1) as f32);
    let first = maps.radius_at(STRONG_FSC).max(joined_radius).min(0.7 * last);
    let centre = |band: usize| first * (last / first).powf(band as f32 / BANDS as f32);
    // The differences of these low-pass filters are the bands, so that all of them add up to 1.
    let up_to = |band: usize, radius: f32| soft_edge(radius - centre(band), centre(band + 1) - centre(band));
    let filter = maps.half_filter();
    let mut references = map_pair([0, 1], |half| {
        maps.joined(half, joined_radius).filtered(|it| up_to(0, it) * filter(it)).into_volume()
    });
    for band in 1..=BANDS {
        let in_band = |radius| up_to(band, radius) - up_to(band - 1, radius);
        let halves = map_pair(maps.spectra.each_ref(), |half| half.clone().filtered(in_band).into_volume());
        let gains = wiener_gains(&halves, &maps.mask, centre(band));
        for (reference, half) in references.iter_mut().zip(halves) {
            let voxels = reference.voxels.par_iter_mut().zip(&half.voxels).zip(&gains.voxels);
            voxels.with_min_len(1 << 14).for_each(|((sum, value), gain)| *sum += value * gain);
        }
    }
    references.map(|map| map.zip(&maps.mask, |value, mask| value * mask))
}

/// Returns the share of signal in a half map's power at each voxel, for a band round this radius. The noise is the
/// same everywhere.
fn wiener_gains([first, second]: &[Volume; 2], mask: &Volume, radius: f32) -> Volume {
    let squared_difference = first.zip(second, |a, b| 0.5 * (a - b).powi(2)).zip(mask, |value, mask| value * mask);
    let noise = (squared_difference.sums(|_, value| [value])[0] / mask.sums(|_, value| [value])[0]) as f32;
    let per_cycle = std::f32::consts::TAU * WINDOW_PERIODS / radius;
    let shared =
        VolumeSpectrum::of_resized(&first.zip(second, |a, b| a * b), fast_side((8.0 / per_cycle) as usize + 4));
    let mut gains = shared.filtered(|it| (-0.5 * (it * per_cycle).powi(2)).exp()).resized(first.side).into_volume();
    gains.map(|_, signal| signal.max(0.0) / (signal.max(0.0) + noise).max(f32::MIN_POSITIVE));
    gains
}
