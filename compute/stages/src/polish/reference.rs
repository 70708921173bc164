//! What each particle should look like: a slice of its own half's map, through its CTF.

use nilas_formats::Volume;
use nilas_kernels::slices::{Grid, Projector};
use nilas_kernels::tiles::{LANES, Patch, PatchCorner, lane_frequency};
use nilas_kernels::transfer::Transfer;

use super::MovieParticle;
use crate::postprocess::Fsc;
use crate::refine::gridding::Gridding;
use crate::volume::{VolumeSpectrum, Voxels};

/// The motion is fitted up to this share of the frequencies that the map resolves. The rest are left to judge it by.
const FITTED_SHARE: f64 = 0.85;
/// Finer detail is gone after the first few frames, and would narrow the range of shifts that is searched.
const FINEST_FITTED_A: f64 = 3.0;
/// Coarser detail says little of a particle's position, and much of its neighbours.
const COARSEST_A: f64 = 25.0;
const FITTED_BANDS: usize = 5;
/// One more band serves the frame weights alone. It ends at the resolution, or at this many times the fit's limit.
const MAX_LAST_BAND: f64 = 1.3;
/// A band consists of whole patches, whose corners lie up to this many cycles beyond it.
const PATCH_REACH: f32 = 3.0;
const MIN_FSC: f64 = 0.05;

pub struct Reference {
    /// The halves are masked, and multiplied by their FSC, which brings them nearest to the truth.
    projectors: [Projector; 2],
    /// A frequency in 1/Å times this is in the projectors' voxels.
    voxels_a: f32,
    /// The bands lie between these frequencies, in 1/Å. The last band is beyond the fit's limit.
    pub edges_per_a: Vec<f64>,
    fsc: Fsc,
    /// This is the sum of the mask over that of its square.
    mask_softness: f64,
}

pub fn fit_limit_per_a(fsc: &Fsc) -> f64 {
    (FITTED_SHARE / fsc.resolution_a()).min(FINEST_FITTED_A.recip())
}

fn correlation_at(fsc: &Fsc, shell: f64) -> f64 {
    let at = |shell: usize| fsc.corrected[shell.min(fsc.corrected.len() - 1)];
    (at(shell as usize) * (1.0 - shell.fract()) + at(shell as usize + 1) * shell.fract()).clamp(MIN_FSC, 1.0)
}

impl Reference {
    pub fn new(halves: &[Volume; 2], mask: &Volume, fsc: &Fsc, diameter_a: f64) -> Self {
        let (limit, extent_a) = (fit_limit_per_a(fsc), halves[0].extent_a());
        let (first, last) =
            (COARSEST_A.recip().min(limit / 3.0), fsc.resolution_a().recip().min(MAX_LAST_BAND * limit));
        let fitted = (0..=FITTED_BANDS).map(|edge| first + (limit - first) * edge as f64 / FITTED_BANDS as f64);
        let gridding = Gridding::for_radius((last * extent_a) as f32 + PATCH_REACH, extent_a, diameter_a);
        let projector = |half: &Volume| {
            let masked = VolumeSpectrum::of_resized(&half.zip(mask, |value, weight| value * weight), gridding.side);
            let filtered = masked.filtered(|shell| correlation_at(fsc, shell.into()) as f32).into_volume();
            gridding.projector(filtered, Grid { radius: gridding.padded_side / 2 })
        };
        let [sum, squares] = mask.sums(|_, weight| [weight, weight * weight]);
        Self {
            projectors: halves.each_ref().map(projector),
            voxels_a: extent_a as f32 * gridding.oversampling(),
            edges_per_a: fitted.chain([last]).collect(),
            fsc: fsc.clone(),
            mask_softness: sum / squares,
        }
    }

    pub fn fit_limit_per_a(&self) -> f64 {
        self.edges_per_a[FITTED_BANDS]
    }

    /// A half map holds each of its particles' own noise. This gives how much a particle correlates with that, relative
    /// to its correlation with the signal, at a frequency in 1/Å.
    pub fn own_noise_share(&self, frequency: f64) -> f64 {
        let correlation = correlation_at(&self.fsc, frequency * self.fsc.extent_a);
        self.mask_softness * (1.0 - correlation) / correlation
    }

    /// Gives a patch of the spectrum of a box of this length, with bright protein at its pixel 0.
    pub fn patch(&self, particle: &MovieParticle, transfer: &Transfer, corner: PatchCorner, box_a: f32) -> Patch {
        let (projector, [x, y, _]) = (&self.projectors[usize::from(particle.half)], particle.pose.rows);
        let (mut patch, mut inside) = (Patch::default(), [None; LANES]);
        for (lane, inside) in inside.iter_mut().enumerate() {
            let [kx, ky] = lane_frequency(corner, lane).map(|cycles| cycles as f32 / box_a);
            let [u, v] = transfer.magnification().map(|row| (row[0] * kx + row[1] * ky) * self.voxels_a);
            if u * u + v * v < (projector.grid.radius as f32).powi(2) {
                let frequency = [0, 1, 2].map(|at| u * x[at] + v * y[at]);
                projector.prefetch(frequency);
                *inside = Some((frequency, transfer.at(kx, ky).0.conj()));
            }
        }
        for (lane, inside) in inside.into_iter().enumerate() {
            let value = inside.map(|(frequency, factor)| projector.at(frequency) * factor).unwrap_or_default();
            (patch.re[lane], patch.im[lane]) = (value.re, value.im);
        }
        patch
    }
}
