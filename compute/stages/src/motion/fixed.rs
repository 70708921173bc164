//! Tiles that show something fixed to the camera, such as the edge of the beam. Its contrast would outvote the
//! specimen's and hold the fit still, so they are left out, and the prior bridges the gap.

use nilas_kernels::Result;
use nilas_kernels::tiles::{LANES, PatchPower, TileSpectra, Weights};

use super::limits::median;
use super::search::BAND_A;
use super::tiling::Tiling;

/// A tile that pulls this many times harder than most has something besides ice and particles in it.
const CONSPICUOUS: f32 = 2.0;
/// Of the brightest tile. Darker ones say nothing of what is ordinary.
const LIT_SHARE: f32 = 0.2;

/// How hard each tile holds the frames to these displacements: the power that they share, times k².
pub fn pulls(spectra: &mut dyn TileSpectra, tiling: &Tiling, displacements: &[[f32; 2]]) -> Result<Vec<f32>> {
    let (patch_count, frame_count) = (tiling.patches_within(BAND_A), displacements.len() / tiling.corners.len());
    let weights = Weights { damage: vec![1.0; patch_count * frame_count], likelihood: vec![[0.0; LANES]; patch_count] };
    let squares =
        |patch| tiling.usable_radii(patch).map(|radius| radius.map_or(0.0, |radius| (radius * radius) as f32));
    let levers: Vec<_> = (0..patch_count).map(squares).collect();
    Ok(spectra.power(&weights, displacements)?.chunks(patch_count).map(|tile| shared_power(tile, &levers)).collect())
}

/// The power that a tile's frames share, with a weight for each coefficient.
pub fn shared_power(tile: &[PatchPower], weights: &[[f32; LANES]]) -> f32 {
    let lanes = tile.iter().zip(weights).fold([0.0; LANES], |sums, (power, weights)| {
        std::array::from_fn(|lane| sums[lane] + weights[lane] * (power.coherent[lane] - power.incoherent[lane]))
    });
    lanes.iter().sum()
}

/// The tiles' pulls with the frames as they came.
pub struct AtRest {
    pulls: Vec<f32>,
    /// The tiles that the beam reaches.
    lit: Vec<usize>,
    most_ordinary: f32,
}

impl AtRest {
    pub fn new(pulls: Vec<f32>, brightness: &[f32]) -> Self {
        let brightest = brightness.iter().copied().fold(f32::MIN, f32::max);
        let is_lit = |&tile: &usize| brightest <= 0.0 || brightness[tile] >= LIT_SHARE * brightest;
        let lit: Vec<_> = (0..pulls.len()).filter(is_lit).collect();
        let most_ordinary = CONSPICUOUS * median(&mut lit.iter().map(|&tile| pulls[tile]).collect::<Vec<_>>()).max(0.0);
        Self { pulls, lit, most_ordinary }
    }

    /// The tiles that can be trusted to show the drift.
    pub fn ordinary_tiles(&self) -> Vec<usize> {
        self.lit.iter().copied().filter(|&tile| self.pulls[tile] <= self.most_ordinary).collect()
    }

    /// The tiling less the conspicuous tiles that are sharpest at rest. Carbon and frost move with the specimen.
    pub fn without_fixed_tiles(&self, tiling: &Tiling, along_drift: &[f32]) -> Tiling {
        let moves = |&tile: &usize| self.pulls[tile] <= self.most_ordinary.max(along_drift[tile]);
        Tiling {
            corners: (0..self.pulls.len()).filter(moves).map(|tile| tiling.corners[tile]).collect(),
            ..tiling.clone()
        }
    }
}
