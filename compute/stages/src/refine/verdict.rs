//! Decides whether the converged half maps show a molecule at all.

use nalgebra::{Matrix3, Vector3};

use super::Member;

use super::half_maps::{FSC_THRESHOLD, HalfMaps, crossing, smoothed};
use super::self_correlation::subtract_spherical_average;
use super::state::State;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels};

/// The halves must agree this many times as far as the band that they started from together.
pub const MIN_REACH: f32 = 1.3;

/// The views of a map that is seen from one side lie within this angle of one axis, all but this share and this number.
const CONE_DEG: f32 = 35.0;
const MIN_SHARE_OUTSIDE: f64 = 0.03;
const MIN_COUNT_OUTSIDE: usize = 2000;

/// Returns the reason why there is no map, if there is none.
pub fn reason_for_no_map(maps: &HalfMaps, state: &State, members: &[Member]) -> Option<String> {
    lack_of_detail(maps, state).or_else(|| lack_of_views(members, state.applied_symmetry()))
}

fn lack_of_views(members: &[Member], symmetry: Symmetry) -> Option<String> {
    let views = || members.iter().map(|member| Vector3::from(member.pose.rows[2]).cast::<f64>());
    let spread = views().map(|view| view * view.transpose()).sum::<Matrix3<f64>>().symmetric_eigen();
    let axis = spread.eigenvectors.column(spread.eigenvalues.imax()).into_owned();
    let is_outside = |view: &Vector3<f64>| view.dot(&axis).abs() < CONE_DEG.to_radians().cos().into();
    // A symmetry can turn one view into several.
    let is_alone = !symmetry.rotations().iter().any(|rotation| is_outside(&(rotation.cast() * axis)));
    let needed = MIN_COUNT_OUTSIDE.min((MIN_SHARE_OUTSIDE * members.len() as f64) as usize);
    (is_alone && views().filter(is_outside).count() < needed).then(|| {
        "nearly all particles are seen from one side, which leaves the third dimension unknown; a tilted specimen would give \
         other views"
            .to_owned()
    })
}

/// Noise that has been aligned to one map agrees between the halves within that map's band, and round blobs agree in
/// their spherical average. So only detail that is neither of these counts.
fn lack_of_detail(maps: &HalfMaps, state: &State) -> Option<String> {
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
