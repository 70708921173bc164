//! Finds tiles that show something fixed to the camera, such as the edge of the beam. Its contrast would outweigh the
//! specimen's and bias the fit towards no motion, so these tiles are left out, and the prior bridges the gap.

use nilas_kernels::Result;
use nilas_kernels::tiles::{LANES, PatchPower, TileSpectra, Weights};

use super::search::BAND_A;
use super::tiling::Tiling;
use crate::quantile::median;

/// A tile whose signal is this many times the median has something besides ice and particles in it.
const OUTLIER_RATIO: f32 = 2.0;
/// A tile counts as illuminated if it has this fraction of the brightest tile's counts. Darker tiles are left out of
/// the median.
const MIN_BRIGHTNESS: f32 = 0.2;

/// Returns the strength of each tile's alignment signal at these displacements: the power common to its frames,
/// weighted by k².
pub fn signal_strengths(
    spectra: &mut dyn TileSpectra,
    tiling: &Tiling,
    displacements: &[[f32; 2]],
) -> Result<Vec<f32>> {
    let (patch_count, frame_count) = (tiling.patches_within(BAND_A), displacements.len() / tiling.corners.len());
    let weights = Weights { damage: vec![1.0; patch_count * frame_count], likelihood: vec![[0.0; LANES]; patch_count] };
    let squares =
        |patch| tiling.usable_radii(patch).map(|radius| radius.map_or(0.0, |radius| (radius * radius) as f32));
    let squared_radii: Vec<_> = (0..patch_count).map(squares).collect();
    Ok(spectra
        .power(&weights, displacements)?
        .chunks(patch_count)
        .map(|tile| shared_power(tile, &squared_radii))
        .collect())
}

/// Returns the power that is common to a tile's frames, with a weight for each coefficient.
pub fn shared_power(tile: &[PatchPower], weights: &[[f32; LANES]]) -> f32 {
    let lanes = tile.iter().zip(weights).fold([0.0; LANES], |sums, (power, weights)| {
        std::array::from_fn(|lane| sums[lane] + weights[lane] * (power.coherent[lane] - power.incoherent[lane]))
    });
    lanes.iter().sum()
}

/// This holds the strength of each tile's alignment signal when the frames are not shifted.
pub struct UnshiftedSignal {
    signal_strengths: Vec<f32>,
    /// The beam reaches these tiles.
    lit: Vec<usize>,
    max_ordinary: f32,
}

impl UnshiftedSignal {
    pub fn new(signal_strengths: Vec<f32>, brightness: &[f32]) -> Self {
        let brightest = brightness.iter().copied().fold(f32::MIN, f32::max);
        let is_lit = |&tile: &usize| brightest <= 0.0 || brightness[tile] >= MIN_BRIGHTNESS * brightest;
        let lit: Vec<_> = (0..signal_strengths.len()).filter(is_lit).collect();
        let max_ordinary =
            OUTLIER_RATIO * median(&mut lit.iter().map(|&tile| signal_strengths[tile]).collect::<Vec<_>>()).max(0.0);
        Self { signal_strengths, lit, max_ordinary }
    }

    /// Returns the illuminated tiles without an unusually strong signal, which can be trusted to show the drift.
    pub fn ordinary_tiles(&self) -> Vec<usize> {
        self.lit.iter().copied().filter(|&tile| self.signal_strengths[tile] <= self.max_ordinary).collect()
    }

    /// Removes the tiles whose signal is unusually strong, and stronger without shifts than along the drift. Carbon and
    /// frost move with the specimen, so their tiles stay.
    pub fn without_fixed_tiles(&self, tiling: &Tiling, along_drift: &[f32]) -> Tiling {
        let moves = |&tile: &usize| self.signal_strengths[tile] <= self.max_ordinary.max(along_drift[tile]);
        Tiling {
            corners: (0..self.signal_strengths.len()).filter(moves).map(|tile| tiling.corners[tile]).collect(),
            ..tiling.clone()
        }
    }
}
