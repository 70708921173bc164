//! Decides whether the converged half maps show a molecule at all.

use nalgebra::Vector3;

use super::half_maps::{FSC_THRESHOLD, HalfMaps, crossing, smoothed};
use super::self_correlation::subtract_spherical_average;
use super::state::State;
use crate::volume::{VolumeSpectrum, Voxels};

/// The halves must agree this many times as far as the band that they started from together.
const MIN_REACH: f32 = 1.3;

/// Returns the reason why there is no map, if there is none.
///
/// Noise that has been aligned to one map agrees between the halves within that map's band, and round blobs agree in
/// their spherical average. So only detail that is neither of these counts.
pub fn reason_for_no_map(maps: &HalfMaps, state: &State) -> Option<String> {
    let [first, second] = maps.spectra.clone().map(|spectrum| {
        let mut map = spectrum.into_volume();
        subtract_spherical_average(&mut map, Vector3::zeros());
        VolumeSpectrum::of(&map.zip(&maps.mask, |value, mask| value * mask))
    });
    let (mut fsc, shared) = (smoothed(&first.fsc(&second)[..maps.fsc.len()]), state.shared_radius as usize);
    log::debug!("without the spherical average, the FSC is {fsc:.2?}; {shared} shells are shared");
    fsc.iter_mut().take(shared).for_each(|it| *it = 1.0);
    (crossing(&fsc, FSC_THRESHOLD) < MIN_REACH * state.shared_radius).then(|| {
        let needed_a = state.extent_a / f64::from(MIN_REACH * state.shared_radius);
        format!(
            "the two halves do not agree on detail of {needed_a:.0} Å, and coarser agreement can arise from noise; there \
             may be too few particles, or they may be junk or a mixture"
        )
    })
}
