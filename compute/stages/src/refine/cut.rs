//! How a particle's box is brought to a field.
//!
//! Defocus spreads fine detail far from the molecule, and multiplying by the CTF gathers it again. In a box that is
//! taken as periodic, that also gathers noise from the opposite edge, where the detail has left the box. So a tight box
//! is padded first. Afterwards only the window round the molecule is needed.

use nilas_kernels::cpu::fft::largest_prime_factor;

use crate::classify::Particles;

/// A box whose length is within this fraction of the field's is sampled as it is, and its slices are stretched to fit.
const SAME_EXTENT: f64 = 0.005;
/// The padding holds the spread of detail up to this fraction of Nyquist, for a molecule whose radius is this fraction
/// of the field.
const PADDED_BAND: f64 = 0.7;
const MOLECULE_RADIUS: f64 = 0.35;
/// Less padding than the first factor is not worth its time, and more than the second gains nothing.
const PADDING: [f64; 2] = [1.05, 1.5];

pub struct Cut {
    pub padded_side: usize,
    /// The padded box is resampled to this many pixels, of which the field keeps its own number. With `None` the box is
    /// the field already.
    pub resampled_side: Option<usize>,
    pub extent_a: f32,
}

impl Cut {
    pub fn new(particles: &Particles, row: usize, field_extent_a: f64, field_side: usize) -> Self {
        let (group, field_pixel_a) = (particles.group_of(row), field_extent_a / field_side as f64);
        let box_a = group.box_px as f64 * group.pixel_size_a;
        let finest_a = 2.0 * field_pixel_a.max(group.pixel_size_a / PADDED_BAND);
        let reach_a = MOLECULE_RADIUS * field_extent_a.min(box_a) + spread_a(particles, row, finest_a);
        let padding = Some(0.5 + reach_a / box_a).filter(|&it| it > PADDING[0]).map_or(1.0, |it| it.min(PADDING[1]));
        if padding == 1.0 && (box_a / field_extent_a - 1.0).abs() < SAME_EXTENT {
            return Self { padded_side: group.box_px, resampled_side: None, extent_a: box_a as f32 };
        }
        let resampled =
            |padded: usize| ((padded as f64 * group.pixel_size_a / field_pixel_a).round() as usize).max(field_side / 8);
        let least = (padding * group.box_px as f64) as usize;
        let slowness = |&side: &usize| largest_prime_factor(side).max(largest_prime_factor(resampled(side))).max(7);
        let padded_side = (least..=least + least / 8).min_by_key(slowness).expect("the range holds its start");
        let extent_a = (field_side * padded_side) as f64 * group.pixel_size_a / resampled(padded_side) as f64;
        Self { padded_side, resampled_side: Some(resampled(padded_side)), extent_a: extent_a as f32 }
    }
}

/// Returns how far defocus has moved detail of this period, unless the stack's maker has moved it back.
fn spread_a(particles: &Particles, row: usize, period_a: f64) -> f64 {
    let (group, listed) = (particles.group_of(row), particles.set.get(row));
    let optics = group.optics.filter(|_| !group.is_premultiplied && !group.is_phase_flipped);
    optics.map_or(0.0, |optics| {
        optics.wavelength_a() * f64::from(listed.defocus_u_a.abs().max(listed.defocus_v_a.abs())) / period_a
    })
}
