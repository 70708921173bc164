//! Fitting one smooth motion to all tiles and frames at once.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use nilas_kernels::tiles::{Tile, TileFrame, TileLayout, TileSpectra, Weights};
use nilas_kernels::{LoadedMovie, Result};

use super::MotionError;
use super::exposure::Exposure;
use super::field::MotionField;
use super::fixed_tiles::{UnshiftedSignal, signal_strengths};
use super::inspection::Inspection;
use super::likelihood::Likelihood;
use super::model::{Model, PerAxis};
use super::prior::CORRELATION_LENGTHS_A;
use super::search::search_drift;
use super::tiling::{FINEST_A, Tiling};
use crate::lbfgs::{self, StopCriteria};

/// Each refinement stage has a resolution limit in Å and its stop criteria. The limit is raised in steps, so that each
/// stage starts within a fraction of its shortest wavelength of the answer.
const STAGES: [(f64, StopCriteria); 5] = [
    (24.0, StopCriteria { max_evaluations: 6, min_decrease: 0.5 }),
    (14.0, StopCriteria { max_evaluations: 6, min_decrease: 0.5 }),
    (9.0, StopCriteria { max_evaluations: 6, min_decrease: 0.5 }),
    (6.5, StopCriteria { max_evaluations: 5, min_decrease: 0.5 }),
    (FINEST_A, StopCriteria { max_evaluations: 12, min_decrease: 0.1 }),
];
/// The correlation length of the local motion is chosen only in these stages, as that takes long. It starts as the
/// middle one.
const CHOOSING_STAGES: [usize; 2] = [1, STAGES.len() - 1];
/// Once the specimen has moved by this fraction of a tile, the tiles are cut again at the new position.
const MAX_DRIFT_IN_RUN: f64 = 0.1;

/// Each frame's displacement is in Å.
type Drift = Vec<[f64; 2]>;

/// Fits the motion of a movie of `frame_count` frames. Returns `None` if the frames have no common signal to align by.
pub fn align(
    loaded: &mut dyn LoadedMovie,
    inspection: &Inspection,
    tiling: &Tiling,
    exposure: &Exposure,
    frame_count: usize,
) -> std::result::Result<Option<MotionField>, MotionError> {
    if exposure.frames.len() < 2 {
        return Ok(None);
    }
    let whole = [Run { frames: 0..exposure.frames.len(), offset_px: [0; 2] }];
    let mut tiles = Tiles::cut(loaded, inspection, tiling, exposure, &whole)?;
    let Some((mut drift, moving)) = tiles.first_search()? else { return Ok(None) };
    let runs = runs(&drift, tiling);
    if runs.len() > 1 || moving.corners != tiling.corners {
        drop(tiles);
        tiles = Tiles::cut(loaded, inspection, &moving, exposure, &runs)?;
        drift = tiles.search(&tiles.all())?.unwrap_or(drift);
    }
    let failure =
        || MotionError::InvalidInput("no motion fits its frames; check the dose, the pixel size and the gain".into());
    tiles.refine(&drift, frame_count)?.ok_or_else(failure).map(Some)
}

/// A run consists of consecutive frames whose tiles are cut at the same offset.
struct Run {
    frames: Range<usize>,
    offset_px: [i32; 2],
}

fn runs(drift_a: &[[f64; 2]], tiling: &Tiling) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (frame, moved) in drift_a.iter().enumerate() {
        let is_near =
            |from: [f64; 2]| (moved[0] - from[0]).hypot(moved[1] - from[1]) <= MAX_DRIFT_IN_RUN * tiling.side_a();
        match runs.last_mut() {
            Some(run) if is_near(drift_a[run.frames.start]) => run.frames.end += 1,
            _ => runs.push(Run {
                frames: frame..frame + 1,
                offset_px: moved.map(|part| (part / tiling.pixel_size_a).round() as i32),
            }),
        }
    }
    runs
}

/// The tiles' spectra stay on the device, behind methods that take displacements in Å and in the frame's coordinates.
struct Tiles<'a> {
    spectra: Box<dyn TileSpectra>,
    tiling: &'a Tiling,
    exposure: &'a Exposure,
    offsets_a: Vec<[f64; 2]>,
    brightness: Vec<f32>,
}

impl<'a> Tiles<'a> {
    fn cut(
        loaded: &mut dyn LoadedMovie,
        inspection: &Inspection,
        tiling: &'a Tiling,
        exposure: &'a Exposure,
        runs: &[Run],
    ) -> Result<Self> {
        let offsets: Vec<_> = runs.iter().flat_map(|run| run.frames.clone().map(|_| run.offset_px)).collect();
        let cut = TileLayout {
            taper: tiling.taper(),
            tiles: tiling
                .corners
                .iter()
                .map(|&corner| Tile { corner, brightness: inspection.brightness(corner, tiling.side) })
                .collect(),
            frames: exposure.frames.iter().zip(&offsets).map(|(&index, &offset)| TileFrame { index, offset }).collect(),
            patches: tiling.patches.clone(),
        };
        let mut spectra = loaded.tile_spectra(&inspection.repair, &cut)?;
        // The camera's fixed pattern would pull every frame towards zero shift. Subtracting this fraction of the
        // frames' mean makes their noise uncorrelated again.
        for run in runs {
            let fraction = 1.0 - (1.0 + run.frames.len() as f64 * inspection.pattern.relative_power).sqrt().recip();
            spectra.subtract_mean(run.frames.clone(), fraction as f32)?;
        }
        let offsets_a = offsets.iter().map(|offset| offset.map(|px| f64::from(px) * tiling.pixel_size_a)).collect();
        Ok(Self {
            spectra,
            tiling,
            exposure,
            offsets_a,
            brightness: cut.tiles.iter().map(|tile| tile.brightness).collect(),
        })
    }

    fn all(&self) -> Vec<usize> {
        (0..self.tiling.corners.len()).collect()
    }

    /// Searches for the whole-frame drift, and returns it with the tiles that move with the specimen.
    fn first_search(&mut self) -> Result<Option<(Drift, Tiling)>> {
        let unshifted =
            UnshiftedSignal::new(self.signal_strengths(&vec![[0.0; 2]; self.exposure.frames.len()])?, &self.brightness);
        let Some(drift) = self.search(&unshifted.ordinary_tiles())? else {
            // The tiles with unusually strong signal may be the only ones with any.
            return Ok(self.search(&self.all())?.map(|drift| (drift, self.tiling.clone())));
        };
        let moving = unshifted.without_fixed_tiles(self.tiling, &self.signal_strengths(&drift)?);
        Ok(Some((drift, moving)))
    }

    fn search(&mut self, tiles: &[usize]) -> Result<Option<Drift>> {
        if tiles.is_empty() {
            return Ok(None);
        }
        let beyond_offsets = search_drift(self.spectra.as_mut(), self.tiling, self.exposure, tiles)?;
        let add = |(moved, offset): (&[f64; 2], &[f64; 2])| [moved[0] + offset[0], moved[1] + offset[1]];
        Ok(beyond_offsets.map(|path| path.iter().zip(&self.offsets_a).map(add).collect()))
    }

    fn signal_strengths(&mut self, drift_a: &[[f64; 2]]) -> Result<Vec<f32>> {
        let displacements = self.in_tile_sides(&self.rigid(drift_a));
        signal_strengths(self.spectra.as_mut(), self.tiling, &displacements)
    }

    fn rigid(&self, drift_a: &[[f64; 2]]) -> PerAxis {
        [0, 1].map(|axis| DMatrix::from_fn(drift_a.len(), self.tiling.corners.len(), |frame, _| drift_a[frame][axis]))
    }

    /// Refines the drift into a field with local motion. Returns `None` if the fit fails numerically, or strays more
    /// than half a tile from the drift, which is more than ice ever deforms.
    fn refine(&mut self, drift_a: &[[f64; 2]], frame_count: usize) -> Result<Option<MotionField>> {
        let rigid = self.rigid(drift_a);
        let (mut displacements, mut fitted) = (rigid.clone(), None);
        let mut length_a = [CORRELATION_LENGTHS_A[CORRELATION_LENGTHS_A.len() / 2]];
        for (stage, (band_a, stop)) in STAGES.iter().enumerate() {
            let lengths_a = if CHOOSING_STAGES.contains(&stage) { &CORRELATION_LENGTHS_A[..] } else { &length_a };
            let likelihood = self.measure(*band_a, &displacements)?;
            let (_, gradient) = self.score(&likelihood.weights, &displacements)?;
            let (centres_a, elapsed) = (self.tiling.centres_a(), self.exposure.elapsed());
            let Some((model, start)) =
                Model::fit(lengths_a, &centres_a, &elapsed, &likelihood, &displacements, &gradient)
            else {
                return Ok(None);
            };
            let parameters =
                lbfgs::minimise(start, stop, |parameters| self.cost(&model, &likelihood.weights, parameters))?;
            (displacements, length_a) = (model.displacements(&parameters), [model.correlation_length_a()]);
            let is_near = |(fitted, searched): (&f64, &f64)| (fitted - searched).abs() < self.tiling.side_a() / 2.0;
            if !displacements.iter().flatten().zip(rigid.iter().flatten()).all(is_near) {
                return Ok(None);
            }
            fitted = Some((model, parameters));
        }
        Ok(fitted.map(|(model, parameters)| model.field(&parameters, self.tiling, &self.exposure.frames, frame_count)))
    }

    fn measure(&mut self, band_a: f64, displacements: &PerAxis) -> Result<Likelihood> {
        let (patch_count, displacements) = (self.tiling.patches_within(band_a), self.in_tile_sides(displacements));
        Likelihood::measure(self.spectra.as_mut(), self.tiling, self.exposure, patch_count, &displacements)
    }

    /// Returns the negative log posterior, and its gradient.
    fn cost(&mut self, model: &Model, weights: &Weights, parameters: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let (score, gradient) = self.score(weights, &model.displacements(parameters))?;
        let (penalty, penalty_gradient) = model.penalty(parameters);
        Ok((penalty - score, penalty_gradient - model.pull_back(&gradient)))
    }

    fn score(&mut self, weights: &Weights, displacements: &PerAxis) -> Result<(f64, PerAxis)> {
        let score = self.spectra.score(weights, &self.in_tile_sides(displacements))?;
        let ((frames, tiles), side_a) = (displacements[0].shape(), self.tiling.side_a());
        let per_a = |axis: usize| score.gradient.iter().map(move |slope| f64::from(slope[axis]) / side_a);
        Ok((score.value, [0, 1].map(|axis| DMatrix::from_iterator(frames, tiles, per_a(axis)))))
    }

    fn in_tile_sides(&self, [x, y]: &PerAxis) -> Vec<[f32; 2]> {
        let convert = |((x, y), offset): ((&f64, &f64), &[f64; 2])| {
            [x - offset[0], y - offset[1]].map(|part| (part / self.tiling.side_a()) as f32)
        };
        x.iter().zip(y).zip(self.offsets_a.iter().cycle()).map(convert).collect()
    }
}
