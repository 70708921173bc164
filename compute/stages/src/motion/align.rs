//! Fitting one smooth motion to all tiles and frames at once.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use nilas_kernels::tiles::{CutFrame, Tile, TileCut, TileSpectra, Weights};
use nilas_kernels::{LoadedMovie, Result};

use super::exposure::Exposure;
use super::field::MotionField;
use super::likelihood::Likelihood;
use super::model::{Model, PerAxis};
use super::prior::Shapes;
use super::search::search_drift;
use super::survey::Survey;
use super::tiling::{FINEST_A, Tiling};
use crate::lbfgs::{self, Stop};

/// The band opens by steps, so that each round starts within a fraction of its finest wave of the answer.
const ROUNDS: [(f64, Stop); 5] = [
    (24.0, Stop { evaluations: 6, decrease: 0.5 }),
    (14.0, Stop { evaluations: 6, decrease: 0.5 }),
    (9.0, Stop { evaluations: 6, decrease: 0.5 }),
    (6.5, Stop { evaluations: 5, decrease: 0.5 }),
    (FINEST_A, Stop { evaluations: 12, decrease: 0.1 }),
];
/// Once the specimen has moved by this share of a tile, the tiles are cut afresh to follow it.
const LONGEST_RUN: f64 = 0.1;

/// The motion of a movie of `frame_count` frames, or `None` if its frames share nothing to align them by.
pub fn align(
    loaded: &mut dyn LoadedMovie,
    survey: &Survey,
    tiling: &Tiling,
    exposure: &Exposure,
    frame_count: usize,
) -> Result<Option<MotionField>> {
    if exposure.frames.len() < 2 {
        return Ok(None);
    }
    let whole = [Run { frames: 0..exposure.frames.len(), offset_px: [0; 2] }];
    let mut tiles = Tiles::cut(loaded, survey, tiling, exposure, &whole)?;
    let Some(mut drift) = tiles.search()? else { return Ok(None) };
    let runs = runs(&drift, tiling);
    if runs.len() > 1 {
        drop(tiles);
        tiles = Tiles::cut(loaded, survey, tiling, exposure, &runs)?;
        drift = tiles.search()?.unwrap_or(drift);
    }
    tiles.refine(&drift, frame_count).map(Some)
}

/// Frames whose tiles are cut at the same place.
struct Run {
    frames: Range<usize>,
    offset_px: [i32; 2],
}

fn runs(drift_a: &[[f64; 2]], tiling: &Tiling) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (frame, moved) in drift_a.iter().enumerate() {
        let is_near = |from: [f64; 2]| (moved[0] - from[0]).hypot(moved[1] - from[1]) <= LONGEST_RUN * tiling.side_a();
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

/// The tiles' spectra, seen in Å and in the frame's coordinates.
struct Tiles<'a> {
    spectra: Box<dyn TileSpectra>,
    tiling: &'a Tiling,
    exposure: &'a Exposure,
    offsets_a: Vec<[f64; 2]>,
}

impl<'a> Tiles<'a> {
    fn cut(
        loaded: &mut dyn LoadedMovie,
        survey: &Survey,
        tiling: &'a Tiling,
        exposure: &'a Exposure,
        runs: &[Run],
    ) -> Result<Self> {
        let offsets: Vec<_> = runs.iter().flat_map(|run| run.frames.clone().map(|_| run.offset_px)).collect();
        let cut = TileCut {
            taper: tiling.taper(),
            tiles: tiling
                .corners
                .iter()
                .map(|&corner| Tile { corner, brightness: survey.brightness(corner, tiling.side) })
                .collect(),
            frames: exposure.frames.iter().zip(&offsets).map(|(&index, &offset)| CutFrame { index, offset }).collect(),
            patches: tiling.patches.clone(),
        };
        let mut spectra = loaded.tile_spectra(&survey.repair, &cut)?;
        // The camera's pattern would pull every frame towards no shift. This much less of the frames' mean leaves
        // their noise uncorrelated again.
        for run in runs {
            let share = 1.0 - (1.0 + run.frames.len() as f64 * survey.pattern_share).sqrt().recip();
            spectra.subtract_mean(run.frames.clone(), share as f32)?;
        }
        let offsets_a = offsets.iter().map(|offset| offset.map(|px| f64::from(px) * tiling.pixel_size_a)).collect();
        Ok(Self { spectra, tiling, exposure, offsets_a })
    }

    fn search(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        let beyond_offsets = search_drift(self.spectra.as_mut(), self.tiling, self.exposure)?;
        let add = |(moved, offset): (&[f64; 2], &[f64; 2])| [moved[0] + offset[0], moved[1] + offset[1]];
        Ok(beyond_offsets.map(|path| path.iter().zip(&self.offsets_a).map(add).collect()))
    }

    fn refine(&mut self, drift_a: &[[f64; 2]], frame_count: usize) -> Result<MotionField> {
        let tile_count = self.tiling.corners.len();
        let mut displacements =
            [0, 1].map(|axis| DMatrix::from_fn(drift_a.len(), tile_count, |frame, _| drift_a[frame][axis]));
        let strengths = self.measure(ROUNDS[0].0, &displacements)?.tile_strengths;
        let shapes = Shapes::for_each_length(&self.tiling.centres_a(), &strengths);
        let mut fitted = None;
        for (band_a, stop) in &ROUNDS {
            let likelihood = self.measure(*band_a, &displacements)?;
            let (_, gradient) = self.score(&likelihood.weights, &displacements)?;
            let (model, start) =
                Model::fit(&shapes, &strengths, &self.exposure.elapsed(), &likelihood, &displacements, &gradient);
            let parameters =
                lbfgs::minimise(start, stop, |parameters| self.cost(&model, &likelihood.weights, parameters))?;
            displacements = model.displacements(&parameters);
            fitted = Some((model, parameters));
        }
        let (model, parameters) = fitted.expect("there are rounds");
        Ok(model.field(&parameters, self.tiling, &self.exposure.frames, frame_count))
    }

    fn measure(&mut self, band_a: f64, displacements: &PerAxis) -> Result<Likelihood> {
        let (patch_count, displacements) = (self.tiling.patches_within(band_a), self.in_tile_sides(displacements));
        Likelihood::measure(self.spectra.as_mut(), self.tiling, self.exposure, patch_count, &displacements)
    }

    /// Minus the log posterior, and its gradient.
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
