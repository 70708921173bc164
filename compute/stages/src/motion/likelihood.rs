//! The likelihood of a motion, with the spectra of signal and noise measured on the movie itself.
//!
//! Frame `t` of a tile holds `d_t(k) S(k) exp(-2πi k·s_t)` plus noise of power `N(k)`, where `d` is the damage and
//! `S` is Gaussian with power `P(k)`. With `S` integrated out, the log likelihood is `Σ_k w |Σ_t d_t X_t exp(2πi k·s_t)|²`
//! with `w = P / (N (N + P Σ d²))`. `P` is measured in thin rings, so it follows the CTF without a fit.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};
use nilas_kernels::tiles::{LANES, PatchPower, TileSpectra, Weights};

use super::exposure::Exposure;
use super::fixed_tiles::shared_power;
use super::tiling::{Tiling, patch_radius};

const RINGS_PER_CYCLE: f64 = 2.0;

pub struct Likelihood {
    pub weights: Weights,
    /// The expected curvature of an average tile's log likelihood along one axis is a frame-by-frame matrix, in 1/Å².
    pub curvature: DMatrix<f64>,
    /// Each tile's curvature is given relative to the average.
    pub tile_strengths: DVector<f64>,
}

/// The sums run over a ring's coefficients in all tiles.
#[derive(Clone, Copy, Default)]
struct Ring {
    /// The power that pairs of frames share is summed beside its expectation for `P` = 1.
    shared: f64,
    pairs: f64,
    /// The frames' own power is summed beside its expectations for `N` = 1 and for `P` = 1.
    own: f64,
    squares: f64,
    fourths: f64,
}

impl Ring {
    fn add(&mut self, other: &Self, fraction: f64) {
        self.shared += fraction * other.shared;
        self.pairs += fraction * other.pairs;
        self.own += fraction * other.own;
        self.squares += fraction * other.squares;
        self.fourths += fraction * other.fourths;
    }

    /// Estimates `P` and `N`. A signal that is within its own error is shrunk, so that noise is not aligned to noise.
    fn signal_and_noise(&self) -> Option<[f64; 2]> {
        let signal = (self.shared / self.pairs).max(0.0);
        let noise = ((self.own - signal * self.fourths) / self.squares).max(0.01 * self.own / self.squares);
        let variance = noise * noise / self.pairs;
        (signal > 0.0 && noise > 0.0).then(|| [signal.powi(3) / (signal * signal + variance), noise])
    }
}

impl Likelihood {
    /// Measures signal and noise in the first `patch_count` Fourier patches, with the frames aligned by
    /// `displacements`.
    pub fn measure(
        spectra: &mut dyn TileSpectra,
        tiling: &Tiling,
        exposure: &Exposure,
        patch_count: usize,
        displacements: &[[f32; 2]],
    ) -> nilas_kernels::Result<Self> {
        let survival =
            |&patch| exposure.survival(patch_radius(patch) / tiling.side_a()).map(|fraction| fraction as f32);
        let damage: Vec<_> = tiling.patches[..patch_count].iter().flat_map(survival).collect();
        let squares =
            DMatrix::from_iterator(exposure.frames.len(), patch_count, damage.iter().map(|&d| f64::from(d * d)));
        let mut weights = Weights { damage, likelihood: vec![[0.0; LANES]; patch_count] };
        let powers = spectra.power(&weights, displacements)?;
        let rings = rings(&powers, tiling, &squares);
        // These are each coefficient's contribution to the curvature per unit of `P`, and each patch's total.
        let (mut sensitivities, mut stiffness) = (vec![[0.0; LANES]; patch_count], DVector::zeros(patch_count));
        let independent = tiling.independent_fraction();
        for (patch, &frames) in squares.row_sum().iter().enumerate() {
            for (lane, radius) in tiling.usable_radii(patch).into_iter().enumerate() {
                let Some((radius, [signal, noise])) = radius.and_then(|radius| Some((radius, rings[ring_of(radius)]?)))
                else {
                    continue;
                };
                let weight = independent * signal / (noise * (noise + signal * frames));
                let sensitivity = weight * (TAU * radius / tiling.side_a()).powi(2);
                (weights.likelihood[patch][lane], sensitivities[patch][lane]) = (weight as f32, sensitivity as f32);
                stiffness[patch] += sensitivity * signal;
            }
        }
        Ok(Self {
            weights,
            curvature: curvature(&squares, &stiffness),
            tile_strengths: tile_strengths(&powers, &sensitivities),
        })
    }
}

fn ring_of(radius: f64) -> usize {
    (radius * RINGS_PER_CYCLE).round() as usize
}

/// Returns `P` and `N` in each ring, where there is any signal. `squares` holds `d²` by frame and patch.
fn rings(powers: &[PatchPower], tiling: &Tiling, squares: &DMatrix<f64>) -> Vec<Option<[f64; 2]>> {
    let (patch_count, tile_count) = (squares.ncols(), tiling.corners.len() as f64);
    let mut totals = vec![[[0.0_f32; LANES]; 2]; patch_count];
    for tile in powers.chunks(patch_count) {
        for ([shared, own], power) in totals.iter_mut().zip(tile) {
            *shared = std::array::from_fn(|lane| shared[lane] + power.coherent[lane] - power.incoherent[lane]);
            *own = std::array::from_fn(|lane| own[lane] + power.incoherent[lane]);
        }
    }
    let mut rings = vec![Ring::default(); ring_of(tiling.side as f64)];
    for (patch, [shared, own]) in totals.iter().enumerate() {
        let (sum, fourths) = (squares.column(patch).sum(), squares.column(patch).norm_squared());
        let expected = Ring { pairs: sum * sum - fourths, squares: sum, fourths, ..Ring::default() };
        for (lane, radius) in tiling.usable_radii(patch).into_iter().enumerate() {
            let Some(radius) = radius else { continue };
            let ring = &mut rings[ring_of(radius)];
            ring.add(&expected, tile_count);
            ring.add(&Ring { shared: shared[lane].into(), own: own[lane].into(), ..Ring::default() }, 1.0);
        }
    }
    let smoothed = |at: usize| {
        let mut ring = rings[at];
        [at.wrapping_sub(1), at + 1].iter().filter_map(|&near| rings.get(near)).for_each(|near| ring.add(near, 0.5));
        ring.signal_and_noise()
    };
    (0..rings.len()).map(smoothed).collect()
}

/// Builds the curvature matrix, in which every pair of frames t and u is coupled by `Σ_patch stiffness · d_t² d_u²`.
fn curvature(squares: &DMatrix<f64>, stiffness: &DVector<f64>) -> DMatrix<f64> {
    let scaled =
        DMatrix::from_fn(squares.nrows(), squares.ncols(), |frame, patch| squares[(frame, patch)] * stiffness[patch]);
    let couplings = scaled * squares.transpose();
    DMatrix::from_diagonal(&couplings.column_sum()) - couplings
}

/// Returns each tile's curvature relative to the average. It has a floor, because a weak tile's estimate is mostly
/// noise.
fn tile_strengths(powers: &[PatchPower], sensitivities: &[[f32; LANES]]) -> DVector<f64> {
    let strengths = DVector::from_vec(
        powers.chunks(sensitivities.len()).map(|tile| shared_power(tile, sensitivities).into()).collect::<Vec<f64>>(),
    );
    let mean = strengths.mean();
    strengths.map(|strength| if mean > 0.0 { (strength / mean).max(0.1) } else { 1.0 })
}
