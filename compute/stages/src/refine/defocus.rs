//! Each particle's own defocus, which differs from its micrograph's by its height in the ice.
//!
//! The slope of a particle's log likelihood with its defocus is mostly noise. So it is measured twice, in two halves of
//! the Fourier plane, and what those share over all particles tells how far the heights really spread. Each change is
//! shrunk by that, to nothing where the data show no spread.

use std::f32::consts::PI;

use nilas_kernels::slices::Point;

use super::Result;
use super::fitting::{Fitter, Trial};
use super::reader::Particle;
use crate::classify::Particles;

/// Only the frequencies beyond this share of the fitted band are used. Lower ones say next to nothing about defocus.
const INNER_SHARE: f32 = 0.45;
/// The halves of the plane must correlate by this many standard errors.
const MIN_ERRORS: f64 = 3.0;
/// The slope is linear in the change only while the phase at the band's end moves by less than about this.
const MAX_PHASE_RAD: f32 = 1.5;

/// These are the derivatives of one particle's log likelihood by its defocus in Å.
pub struct Slope {
    row: usize,
    /// There is one slope from each half of the Fourier plane.
    halves: [f32; 2],
    curvature: f32,
    max_change_a: f32,
}

/// Tells whether the stacks still have the CTF that the microscope gave them.
pub fn can_be_refined(particles: &Particles) -> bool {
    particles.groups.iter().all(|group| group.optics.is_some() && !group.is_premultiplied && !group.is_phase_flipped)
}

/// The batch must have been read in quadrature, that is with the derivative of its CTF by the phase.
pub fn slopes(fitter: &Fitter, particles: &Particles, batch: &[&Particle], poses: &[Trial]) -> Result<Vec<Slope>> {
    let (max_radius, area_a2) = (fitter.reference.max_radius, fitter.field.extent_a.powi(2) as f32);
    let of_half = |sign: f32| {
        let weighted = |Point { frequency: [kx, ky], value_gain, weight_gain }| {
            let is_used = kx.hypot(ky) > INNER_SHARE * max_radius && sign * (kx - ky.abs() + 0.5) > 0.0;
            let square = if is_used { (kx * kx + ky * ky) / area_a2 } else { 0.0 };
            Point { frequency: [kx, ky], value_gain: value_gain * square, weight_gain: weight_gain * square * square }
        };
        let points: Vec<_> = fitter.field.fitting_points(max_radius).into_iter().map(weighted).collect();
        fitter.fit_on(&points, batch, poses, 0)
    };
    let slope = |(first, second): (Trial, Trial)| {
        let row = batch[first.particle].row;
        // The CTF's phase changes by π·λ·k² for each Å of defocus.
        let factor = PI * particles.group_of(row).optics.map_or(0.0, |optics| optics.wavelength_a() as f32);
        let (halves, curvature) =
            ([first, second].map(|it| factor * it.correlation), factor * factor * (first.power + second.power));
        Slope { row, halves, curvature, max_change_a: MAX_PHASE_RAD * area_a2 / (factor * max_radius * max_radius) }
    };
    Ok(of_half(1.0)?.into_iter().zip(of_half(-1.0)?).map(slope).collect())
}

/// Returns the likeliest change of defocus for each of this many rows, or `None` if the slopes show only noise.
pub fn changes_a(slopes: &[Slope], rows: usize) -> Option<Vec<f32>> {
    let mean = |term: fn(&Slope) -> f32| slopes.iter().map(|it| f64::from(term(it))).sum::<f64>() / slopes.len() as f64;
    let (shared, total) =
        (4.0 * mean(|it| it.halves[0] * it.halves[1]), mean(|it| (it.halves[0] + it.halves[1]).powi(2)));
    let (curvature, error) = (mean(|it| it.curvature), 2.0 * total / (slopes.len() as f64).sqrt());
    log::debug!(
        "the defocus spreads by {:.0} Å, which is {:.1} errors",
        shared.max(0.0).sqrt() / curvature,
        shared / error
    );
    (shared > MIN_ERRORS * error).then(|| {
        let (gain, mut changes_a) = ((shared / (total * curvature)) as f32, vec![0.0; rows]);
        for Slope { row, halves: [first, second], max_change_a, .. } in slopes {
            changes_a[*row] = (gain * (first + second)).clamp(-max_change_a, *max_change_a);
        }
        changes_a
    })
}
