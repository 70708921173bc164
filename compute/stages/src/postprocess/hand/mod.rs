//! The hand of a map, from the twist of its α-helices.
//!
//! Rods of density are found and ranked by measures that a mirror leaves unchanged, so their choice favours neither
//! hand. The best are then tested for twisting more one way than the other.

mod copies;
mod rods;
mod twist;

use nilas_formats::Volume;

use self::rods::Rod;
use super::Sharpening;
use crate::symmetry::Symmetry;
use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// A coarser map shows too little of a helix's twist.
const MAX_RESOLUTION_A: f64 = 5.5;
/// The best rods are tested in groups of these sizes for each copy, as a protein may have few helices or many.
const GROUP_SIZES: [usize; 4] = [8, 16, 32, 64];
/// The grids have no more voxels along an edge than this or than the map has, which bounds the memory.
const MAX_SIDE: usize = 512;
/// No more rods than this are tested in all.
const MAX_RODS: usize = 4000;
/// A hand is claimed at this many standard deviations, as they are estimated. The true deviation of maps with no
/// twist is 0.6 to 0.9 of the estimate, so chance reaches this in about one map of 10,000.
const MIN_SIGNIFICANCE: f64 = 3.5;
/// It must also have this many times the other's power, so that a slight twist of other folds cannot add up to a claim.
const MIN_POWER_RATIO: f64 = 1.6;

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
        let weight = |frequency| sharpening.weight(frequency, resolution_a);
        let coarse = band_passed(map, rods::BAND_A, rods::PIXEL_A, weight);
        let (rods, powers) = best_rods(&coarse, &band_passed(map, twist::BAND_A, twist::PIXEL_A, weight));
        let copies = copies::count(&coarse, &rods).max(symmetry.map_or(1, Symmetry::order));
        let verdicts = GROUP_SIZES.map(|size| judge(&powers[..powers.len().min(size * copies)], copies));
        match [Self::Right, Self::Left].map(|hand| verdicts.contains(&hand)) {
            [true, false] => Self::Right,
            [false, true] => Self::Left,
            _ => Self::Undetermined,
        }
    }
}

/// Keeps the band between two resolutions, with soft edges outside it, on voxels of about the given size.
fn band_passed(map: &VolumeSpectrum, band_a: [f64; 2], pixel_a: f64, weight: impl Fn(f64) -> f32) -> Volume {
    let [low, high] = band_a.map(|it| (map.extent_a / it) as f32);
    let edges = |radius: f32| soft_edge(low - radius, 0.4 * low) * soft_edge(radius - high, 0.25 * high);
    let gain = |radius: f32| edges(radius) * weight(f64::from(radius) / map.extent_a);
    let side = fast_side((map.extent_a / pixel_a) as usize + 1).min(MAX_SIDE.max(map.side));
    let mut volume = map.resized(side).filtered(gain).into_volume();
    let scale = volume.voxels.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs())).recip();
    volume.map(|_, value| value * scale);
    volume
}

/// Returns separate rods, the most like a helix of either hand first, and their right-handed and left-handed powers.
fn best_rods(coarse: &Volume, fine: &Volume) -> (Vec<Rod>, Vec<[f64; 2]>) {
    let (found, contrasts): (Vec<_>, Vec<_>) = rods::find(coarse).into_iter().unzip();
    let (powers, mut ranking) = (twist::powers(fine, &found), Vec::from_iter(0..found.len()));
    let likeness = |at: usize| f64::from(contrasts[at]) * (powers[at][0] + powers[at][1]);
    ranking.sort_by(|&a, &b| likeness(b).total_cmp(&likeness(a)));
    let mut kept: Vec<usize> = Vec::new();
    for at in ranking {
        if kept.len() < MAX_RODS && !kept.iter().any(|&other| found[other].overlaps(&found[at])) {
            kept.push(at);
        }
    }
    kept.into_iter().map(|at| (found[at], powers[at])).unzip()
}

/// Without a twist, the ratio of the two hands' total powers follows an F distribution. Its logarithm then has a
/// variance of about 2 / n, where n counts the independent waves of one hand.
fn judge(powers: &[[f64; 2]], copies: usize) -> Hand {
    let total = |of: fn(&[f64; 2]) -> f64| powers.iter().map(of).sum::<f64>();
    let (right, left) = (total(|it| it[0]), total(|it| it[1]));
    // A few strong rods among weak ones count as few.
    let independent_rods = (right + left).powi(2) / total(|it| (it[0] + it[1]).powi(2)) / copies as f64;
    let log_ratio = (right / left).ln();
    let significance = log_ratio.abs() * (0.5 * independent_rods * twist::independent_lines()).sqrt();
    log::debug!("{} rods in {copies} copies: right / left = {:.2}, at {significance:.2} σ", powers.len(), right / left);
    match significance >= MIN_SIGNIFICANCE && log_ratio.abs() >= MIN_POWER_RATIO.ln() {
        true if log_ratio > 0.0 => Hand::Right,
        true => Hand::Left,
        false => Hand::Undetermined,
    }
}
