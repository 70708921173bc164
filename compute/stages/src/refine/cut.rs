//! How the particles' boxes are brought to a field.
//!
//! Defocus spreads fine detail far from the molecule, and multiplying by the CTF gathers it again. In a box that is
//! taken as periodic, that also gathers noise from the opposite edge, where the detail has left the box. So a tight box
//! is padded first. Afterwards only the window round the molecule is needed.

use nilas_kernels::cpu::fft::largest_prime_factor;
use nilas_kernels::sampling::Cut;
use rayon::prelude::*;

use crate::classify::{Group, Particles};

/// A box whose length is within this fraction of the field's is sampled as it is, and its slices are stretched to fit.
const SAME_EXTENT: f64 = 0.005;
/// The padding holds the spread of detail up to this fraction of Nyquist, for a molecule whose radius is this fraction
/// of the field.
const PADDED_BAND: f64 = 0.7;
const MOLECULE_RADIUS: f64 = 0.35;
/// Less padding than the first factor is not worth its time, and more than the second gains nothing.
const PADDING: [f64; 2] = [1.05, 1.5];

/// Returns the cut of each optics group. All are padded for the largest defocus, so that a GPU transforms them together.
pub fn cuts(particles: &Particles, field_extent_a: f64, field_side: usize) -> Vec<Cut> {
    let defocus_a = |row| {
        let listed = particles.set.get(row);
        listed.defocus_u_a.abs().max(listed.defocus_v_a.abs())
    };
    let largest_a = (0..particles.count()).into_par_iter().map(defocus_a).reduce(|| 0.0, f32::max);
    particles.groups.iter().map(|group| cut(group, largest_a.into(), field_extent_a, field_side)).collect()
}

fn cut(group: &Group, defocus_a: f64, field_extent_a: f64, field_side: usize) -> Cut {
    let (box_side, pixel_size_a, field_pixel_a) =
        (group.box_px, group.pixel_size_a, field_extent_a / field_side as f64);
    let (box_a, finest_a) = (box_side as f64 * pixel_size_a, 2.0 * field_pixel_a.max(pixel_size_a / PADDED_BAND));
    let reach_a = MOLECULE_RADIUS * field_extent_a.min(box_a) + spread_a(group, defocus_a, finest_a);
    let padding = Some(0.5 + reach_a / box_a).filter(|&it| it > PADDING[0]).map_or(1.0, |it| it.min(PADDING[1]));
    let whole = Cut { box_side, pixel_size_a, padded_side: box_side, resampled_side: None, field_side };
    if padding == 1.0 && (box_a / field_extent_a - 1.0).abs() < SAME_EXTENT {
        return whole;
    }
    let resampled =
        |padded: usize| ((padded as f64 * pixel_size_a / field_pixel_a).round() as usize).max(field_side / 8);
    let least = (padding * box_side as f64) as usize;
    let slowness = |&side: &usize| largest_prime_factor(side).max(largest_prime_factor(resampled(side))).max(7);
    let padded_side = (least..=least + least / 8).min_by_key(slowness).expect("the range holds its start");
    Cut { padded_side, resampled_side: Some(resampled(padded_side)), ..whole }
}

/// Returns how far defocus has moved detail of this period, unless the stack's maker has moved it back.
fn spread_a(group: &Group, defocus_a: f64, period_a: f64) -> f64 {
    let optics = group.optics.filter(|_| !group.is_premultiplied && !group.is_phase_flipped);
    optics.map_or(0.0, |optics| optics.wavelength_a() * defocus_a / period_a)
}
