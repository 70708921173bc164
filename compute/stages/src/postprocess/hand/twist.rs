//! Measures how much the density round a rod twists as a right-handed and as a left-handed α-helix does.
//!
//! A helix's Fourier transform lies on layer lines (Cochran, Crick and Vand 1952). Each is a wave that goes round the
//! axis a whole number of times, and a mirror reverses its sense.

use std::f32::consts::TAU;

use nilas_formats::Volume;
use num_complex::Complex32;
use rayon::prelude::*;

use super::rods::Rod;
use crate::volume::Voxels;

/// The twist shows between these resolutions. Linear interpolation on voxels of this size keeps most of it.
pub const BAND_A: [f64; 2] = [7.0, 3.4];
pub const PIXEL_A: f64 = 1.25;
const PITCH_A: f32 = 5.4;
const RISE_PER_RESIDUE_A: f32 = 1.5;
/// The map is read on this many rings, which span three turns, and at this many places on each.
const RINGS: usize = 12;
const RING_SPACING_A: f32 = PITCH_A / 4.0;
const PLACES: usize = 12;

struct LayerLine {
    /// The wave goes round the axis this many times, and advances along it by this many cycles per Å.
    order: f32,
    frequency: f32,
    /// The wave is strongest at this distance from the axis.
    radius_a: f32,
    /// A line counts for more, the further it stands out from what other folds give.
    weight: f64,
}

/// These are the backbone's spiral, and the ridges that every fourth and every third side chain form.
const LINES: [LayerLine; 3] = [
    LayerLine { order: 1.0, frequency: 1.0 / PITCH_A, radius_a: 2.2, weight: 1.0 },
    LayerLine { order: 4.0, frequency: 4.0 / PITCH_A - 1.0 / RISE_PER_RESIDUE_A, radius_a: 4.2, weight: 0.6 },
    LayerLine { order: 3.0, frequency: 3.0 / PITCH_A - 1.0 / RISE_PER_RESIDUE_A, radius_a: 4.2, weight: 0.5 },
];

/// The weighted lines of one rod are worth this many equal and independent ones.
pub fn independent_lines() -> f64 {
    LINES.iter().map(|line| line.weight).sum::<f64>().powi(2)
        / LINES.iter().map(|line| line.weight.powi(2)).sum::<f64>()
}

/// Returns each rod's right-handed and left-handed power. Each line is scaled by its median over rods and hands.
pub fn powers(map: &Volume, rods: &[Rod]) -> Vec<[f64; 2]> {
    let mut totals = vec![[0.0; 2]; rods.len()];
    for line in LINES.iter().filter(|_| !rods.is_empty()) {
        let samples = line.samples();
        let powers: Vec<_> = rods.par_iter().map(|rod| powers_on(map, rod, &samples)).collect();
        let mut sums: Vec<_> = powers.iter().map(|[right, left]| right + left).collect();
        let scale = line.weight / sums.select_nth_unstable_by(rods.len() / 2, f64::total_cmp).1.max(1e-30);
        totals.as_flattened_mut().iter_mut().zip(powers.as_flattened()).for_each(|(total, it)| *total += scale * it);
    }
    totals
}

/// This is a place in the rod's frame, with the value there of the wave of either hand.
type Sample = ([f32; 3], [Complex32; 2]);

impl LayerLine {
    fn samples(&self) -> Vec<Sample> {
        let sample = |at: usize| {
            let along_a = ((at / PLACES) as f32 - 0.5 * (RINGS - 1) as f32) * RING_SPACING_A;
            let azimuth = TAU * (at % PLACES) as f32 / PLACES as f32;
            let wave = |sense: f32| Complex32::cis(sense * self.order * azimuth - TAU * self.frequency * along_a);
            ([self.radius_a * azimuth.cos(), self.radius_a * azimuth.sin(), along_a], [1.0, -1.0].map(wave))
        };
        (0..RINGS * PLACES).map(sample).collect()
    }
}

fn powers_on(map: &Volume, rod: &Rod, samples: &[Sample]) -> [f64; 2] {
    let ([across, beside], mut sums) = (rod.normals(), [Complex32::ZERO; 2]);
    for &([x, y, z], waves) in samples {
        let value = map.sample((rod.centre + across * x + beside * y + rod.axis * z).into());
        sums = [sums[0] + waves[0] * value, sums[1] + waves[1] * value];
    }
    sums.map(|sum| f64::from(sum.norm_sqr()))
}
