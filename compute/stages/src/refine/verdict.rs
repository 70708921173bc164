//! Decides whether the converged half maps show a molecule at all.

use std::ops::Range;

use nalgebra::{Matrix3, Vector3};

use super::{Member, lack_of_particles};

use super::half_maps::{FSC_THRESHOLD, HalfMaps, crossing, smoothed};
use super::self_correlation::subtract_spherical_average;
use super::state::State;
use crate::symmetry::Symmetry;
use crate::threads::map_pair;
use crate::volume::{VolumeSpectrum, Voxels};

/// The halves must agree this many times as far as the band that they started from together.
pub const MIN_REACH: f32 = 1.3;

/// The test of unaligned detail starts this many shells beyond the aligned band, as cutting a box mixes neighbouring
/// shells, and goes this many times as far. A narrow band suits weak data, and a wide one high symmetry.
const GAP: f32 = 1.5;
const TESTED_REACHES: [f32; 2] = [1.3, 1.7];
/// The halves' correlation there must be this many standard errors.
const MIN_ERRORS: f64 = 4.0;
/// With very many particles even a faint leak from the aligned band is significant. True detail has at least this share
/// of the power at that band's end.
const MIN_POWER_SHARE: f64 = 0.005;
/// The views of a map that is seen from one side lie within this angle of one axis, all but this share and this number.
const CONE_DEG: f32 = 35.0;
const MIN_SHARE_OUTSIDE: f64 = 0.03;
const MIN_COUNT_OUTSIDE: usize = 2000;

/// Returns the reason why there is no map, if there is none.
pub fn reason_for_no_map(maps: &HalfMaps, state: &State, members: &[Member]) -> Option<String> {
    let too_few =
        || lack_of_particles(members.iter().map(|it| it.half)).map(|cause| format!("without the junk, {cause}"));
    lack_of_detail(maps, state).or_else(too_few).or_else(|| lack_of_views(members, state.applied_symmetry()))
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

/// Noise that has been aligned to one map agrees between the halves within that map's band, and a little beyond it
/// after many iterations. So the halves must agree well beyond the shared band, and must once have done so in a band
/// that no alignment had seen.
pub fn lack_of_detail(maps: &HalfMaps, state: &State) -> Option<String> {
    let ([first, second], shared) = (detail_beyond(maps, state.shared_radius), state.shared_radius as usize);
    let mut fsc = first.fsc(&second)[..maps.fsc.len()].to_vec();
    fsc.iter_mut().take(shared + 1).for_each(|it| *it = 1.0);
    (!state.has_shown_detail || crossing(&smoothed(&fsc), FSC_THRESHOLD) < MIN_REACH * state.shared_radius).then(|| {
        let needed_a = state.extent_a / f64::from(MIN_REACH * state.shared_radius);
        format!(
            "the two halves do not agree on detail of {needed_a:.0} Å, and coarser agreement can arise from noise; there \
             may be too few particles, or they may be junk or a mixture"
        )
    })
}

/// Tells whether the halves agree just beyond the band that any pose has been fitted in. No number of noise images can
/// give that.
pub fn shows_unaligned_detail(maps: &HalfMaps, state: &State) -> bool {
    let (aligned, first) = (state.aligned_radius, (state.aligned_radius + GAP) as usize + 1);
    if first + 1 >= maps.fsc.len() {
        return false;
    }
    let [aligned_cross, ..] =
        mean_products(&detail_beyond(maps, 0.0), (aligned / MIN_REACH) as usize..aligned as usize);
    let unaligned = detail_beyond(maps, aligned + GAP);
    TESTED_REACHES.iter().any(|reach| {
        let [cross, power, count] =
            mean_products(&unaligned, first..maps.fsc.len().min((reach * aligned + GAP) as usize + 1));
        // Fisher's transformation of a correlation has a standard error of one over the root of the count.
        let errors =
            (cross / power).atanh() * (count * maps.mask_share() / state.applied_symmetry().order() as f64).sqrt();
        log::debug!("unaligned detail stands {errors:.1} errors high, at {:.3} of the aligned", cross / aligned_cross);
        errors > MIN_ERRORS && cross > MIN_POWER_SHARE * aligned_cross
    })
}

/// Returns the halves beyond a radius, masked, and less their spherical averages, in which round blobs agree too.
fn detail_beyond(maps: &HalfMaps, radius: f32) -> [VolumeSpectrum; 2] {
    map_pair(maps.spectra.each_ref(), |spectrum| {
        let mut map = spectrum.clone().filtered(|it| f32::from(it > radius)).into_volume();
        subtract_spherical_average(&mut map, Vector3::zeros());
        VolumeSpectrum::of(&map.zip(&maps.mask, |value, mask| value * mask))
    })
}

/// Returns the mean product of two spectra in some shells, their mean power, and the number of coefficients.
fn mean_products([first, second]: &[VolumeSpectrum; 2], shells: Range<usize>) -> [f64; 3] {
    let sums = first.shell_sums(|_, at| {
        let (a, b) = (first.values[at], second.values[at]);
        [(a * b.conj()).re, (a.norm_sqr() + b.norm_sqr()) / 2.0, 1.0]
    });
    let [cross, power, count] = [0, 1, 2].map(|part| sums[shells.clone()].iter().map(|it| it[part]).sum::<f64>());
    [cross / count, power / count, count]
}
