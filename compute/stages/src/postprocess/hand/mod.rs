//! The hand of a map, from the twist of its α-helices.
//!
//! Rods of density are found at a resolution that cannot show a twist, so their choice favours neither hand. Each is
//! then compared with a right-handed and with a left-handed spiral of the α-helix's pitch.

mod copies;
mod rods;

use std::f32::consts::TAU;

use nilas_formats::Volume;
use num_complex::Complex32;
use rayon::prelude::*;

use self::rods::Rod;
use super::Sharpening;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// A coarser map shows nothing of a helix's twist.
const MAX_RESOLUTION_A: f64 = 5.0;
const PITCH_A: f32 = 5.4;
/// The backbone and the side chains' first atoms lie at about this distance from the axis.
const SPIRAL_RADIUS_A: f32 = 2.2;
const TURNS: usize = 3;
const SAMPLES_PER_TURN: usize = 4;
const SAMPLES_PER_RING: usize = 6;
/// Linear interpolation on voxels of this size keeps most of the twist's signal.
const PIXEL_A: f64 = 1.25;
/// The twist shows between these resolutions.
const TWIST_BAND_A: [f64; 2] = [5.6, 3.4];
/// The best rods are tested in groups of these sizes for each copy, as a protein may have few helices or many.
const GROUP_SIZES: [usize; 4] = [8, 16, 32, 96];
/// A hand is claimed at this many standard deviations, which chance gives in a few maps of 100,000.
const MIN_SIGNIFICANCE: f64 = 4.5;
/// Its spiral must also have this many times the other's power, which the slight twist of other folds does not give.
const MIN_POWER_RATIO: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hand {
    Right,
    /// The map is the mirror image of the molecule.
    Left,
    Undetermined,
}

impl Hand {
    pub fn opposite(self) -> Self {
        match self {
            Self::Right => Self::Left,
            Self::Left => Self::Right,
            Self::Undetermined => Self::Undetermined,
        }
    }

    /// Takes the spectrum of the masked map.
    pub(super) fn of(
        map: &VolumeSpectrum,
        sharpening: &Sharpening,
        resolution_a: f64,
        symmetry: Option<Symmetry>,
    ) -> Self {
        if resolution_a > MAX_RESOLUTION_A {
            return Self::Undetermined;
        }
        let coarse = band_passed(map, rods::BAND_A, rods::PIXEL_A, |_| 1.0);
        let rods = rods::find(&coarse);
        let copies = copies::count(&coarse, &rods).max(symmetry.map_or(1, Symmetry::order));
        let fine = band_passed(map, TWIST_BAND_A, PIXEL_A, |frequency| sharpening.weight(frequency, resolution_a));
        let powers: Vec<_> = rods.par_iter().map(|rod| spiral_powers(&fine, rod)).collect();
        let verdicts = GROUP_SIZES.map(|size| judge(&powers[..powers.len().min(size * copies)], copies));
        match [Self::Right, Self::Left].map(|hand| verdicts.contains(&hand)) {
            [true, false] => Self::Right,
            [false, true] => Self::Left,
            _ => Self::Undetermined,
        }
    }
}

/// Keeps the band between two resolutions, with soft edges outside it, on voxels of at most the given size.
fn band_passed(map: &VolumeSpectrum, band_a: [f64; 2], pixel_a: f64, weight: impl Fn(f64) -> f32) -> Volume {
    let [low, high] = band_a.map(|it| (map.extent_a / it) as f32);
    let edges = |radius: f32| soft_edge(low - radius, 0.4 * low) * soft_edge(radius - high, 0.25 * high);
    let gain = |radius: f32| edges(radius) * weight(f64::from(radius) / map.extent_a);
    let mut volume = map.resized(fast_side((map.extent_a / pixel_a) as usize)).filtered(gain).into_volume();
    let scale = volume.voxels.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs())).recip();
    volume.map(|_, value| value * scale);
    volume
}

/// Returns the power of the right-handed and of the left-handed spiral about a rod, whatever their phases.
fn spiral_powers(map: &Volume, rod: &Rod) -> [f64; 2] {
    let ([across, beside], rings) = (rod.normals(), TURNS * SAMPLES_PER_TURN);
    let mut sums = [Complex32::ZERO; 2];
    for (ring, place) in (0..rings).flat_map(|ring| (0..SAMPLES_PER_RING).map(move |place| (ring, place))) {
        let turns = (ring as f32 - 0.5 * (rings - 1) as f32) / SAMPLES_PER_TURN as f32;
        let azimuth = TAU * place as f32 / SAMPLES_PER_RING as f32;
        let outward = across * azimuth.cos() + beside * azimuth.sin();
        let value = map.sample((rod.centre + rod.axis * (turns * PITCH_A) + outward * SPIRAL_RADIUS_A).into());
        sums[0] += value * Complex32::cis(azimuth - TAU * turns);
        sums[1] += value * Complex32::cis(azimuth + TAU * turns);
    }
    sums.map(|sum| f64::from(sum.norm_sqr()))
}

/// Without a twist, the ratio of the two hands' total powers follows an F distribution. Its logarithm then has a
/// variance of about 2 / n, where n counts the independent rods.
fn judge(powers: &[[f64; 2]], copies: usize) -> Hand {
    let total = |of: fn(&[f64; 2]) -> f64| powers.iter().map(of).sum::<f64>();
    let (right, left) = (total(|it| it[0]), total(|it| it[1]));
    // A few strong rods among weak ones count as few.
    let independent = (right + left).powi(2) / total(|it| (it[0] + it[1]).powi(2)) / copies as f64;
    let log_ratio = (right / left).ln();
    let significance = log_ratio.abs() * (0.5 * independent).sqrt();
    log::debug!("{} rods in {copies} copies: right / left = {:.2}, at {significance:.1} σ", powers.len(), right / left);
    match significance >= MIN_SIGNIFICANCE && log_ratio.abs() >= MIN_POWER_RATIO.ln() {
        true if log_ratio > 0.0 => Hand::Right,
        true => Hand::Left,
        false => Hand::Undetermined,
    }
}
