//! A motion as a vector of parameters, scaled so that the posterior's curvature is close to the identity.

use nalgebra::{DMatrix, DVector};

use super::field::{LocalMotionMode, MotionField};
use super::likelihood::Likelihood;
use super::prior::{Basis, SpatialBasis, drift_basis, local_motion_prior};
use super::tiling::Tiling;

/// Nodes of the stored field lie this far apart, in tile sides.
const NODE_SPACING_TILES: f64 = 0.75;
/// Modes of local motion whose root mean square is below this are dropped.
const MIN_MODE_RMS_A: f64 = 0.01;

/// This holds a quantity by frame (rows) and tile (columns), for x and for y.
pub type PerAxis = [DMatrix<f64>; 2];

/// In the motion model, each axis has its drift parameters first, and then one parameter of local motion for each pair
/// of a temporal and a spatial basis function.
pub struct Model {
    drift: Basis,
    spatial: SpatialBasis,
    temporal: Basis,
    /// Each scale is the posterior standard deviation of a coefficient of one axis.
    scales: DVector<f64>,
}

impl Model {
    /// Chooses the priors, with one of these correlation lengths, and returns the model with the parameters that are
    /// optimal if the likelihood is quadratic.
    /// Returns `None` if the likelihood is not finite or a factorisation fails.
    pub fn fit(
        lengths_a: &[f64],
        centres_a: &[[f64; 2]],
        elapsed: &[f64],
        likelihood: &Likelihood,
        displacements: &PerAxis,
        gradient: &PerAxis,
    ) -> Option<(Self, DVector<f64>)> {
        let (curvature, strengths) = (&likelihood.curvature, &likelihood.tile_strengths);
        if !curvature.iter().chain(strengths).chain(gradient.iter().flatten()).all(|value| value.is_finite()) {
            return None;
        }
        let information =
            [0, 1].map(|axis| curvature * &displacements[axis] * DMatrix::from_diagonal(strengths) + &gradient[axis]);
        let of_all_tiles = DMatrix::from_columns(&information.each_ref().map(|axis| axis.column_sum()));
        let (drift, (spatial, temporal)) = rayon::join(
            || drift_basis(elapsed, &(curvature * strengths.sum()), &of_all_tiles),
            || {
                local_motion_prior(
                    SpatialBasis::for_each_length(lengths_a, centres_a, strengths),
                    elapsed,
                    curvature,
                    &information,
                )
            },
        );
        let drift = drift?;
        let local = &temporal.curvatures * spatial.at_tiles.curvatures.transpose();
        let scales = drift.curvatures.iter().chain(&local).map(|curvature| (1.0 + curvature).sqrt().recip());
        let scales = DVector::from_vec(scales.collect());
        let model = Self { drift, spatial, temporal, scales };
        let parameters = model.pull_back(&information);
        Some((model, parameters))
    }

    pub fn correlation_length_a(&self) -> f64 {
        self.spatial.length_a
    }

    /// Returns the displacement of every tile in every frame, in Å.
    pub fn displacements(&self, parameters: &DVector<f64>) -> PerAxis {
        [0, 1].map(|axis| {
            let (drift, local) = self.split(parameters, axis);
            let mut displacements = local * self.spatial.at_tiles.functions.transpose();
            displacements.column_iter_mut().for_each(|mut tile| tile += &drift);
            displacements
        })
    }

    /// Converts a gradient with respect to the displacements into one with respect to the parameters.
    pub fn pull_back(&self, gradient: &PerAxis) -> DVector<f64> {
        let of_axis = |gradient: &DMatrix<f64>| {
            let drift = self.drift.functions.tr_mul(&gradient.column_sum());
            let local = self.temporal.functions.tr_mul(gradient) * &self.spatial.at_tiles.functions;
            drift.iter().chain(&local).zip(&self.scales).map(|(slope, scale)| slope * scale).collect::<Vec<_>>()
        };
        DVector::from_vec(gradient.iter().flat_map(of_axis).collect())
    }

    /// Returns the negative log prior, and its gradient.
    pub fn penalty(&self, parameters: &DVector<f64>) -> (f64, DVector<f64>) {
        let gradient = parameters.map_with_location(|at, _, value| value * self.scales[at % self.scales.len()].powi(2));
        (0.5 * gradient.dot(parameters), gradient)
    }

    /// Returns the field over the whole frame, for a movie of `frame_count` frames of which `frames` were fitted.
    pub fn field(
        &self,
        parameters: &DVector<f64>,
        tiling: &Tiling,
        frames: &[usize],
        frame_count: usize,
    ) -> MotionField {
        let extent = [tiling.frame.width, tiling.frame.height].map(|pixels| pixels as f64 * tiling.pixel_size_a);
        let nodes = extent.map(|length| (length / (NODE_SPACING_TILES * tiling.side_a())).ceil() as usize + 1);
        let place = |axis: usize, node: usize| extent[axis] * node as f64 / (nodes[axis] - 1) as f64;
        let points: Vec<_> =
            (0..nodes[0] * nodes[1]).map(|at| [place(0, at % nodes[0]), place(1, at / nodes[0])]).collect();
        let spatial = self.spatial.at(&points).transpose();
        let [(drift_x, x), (drift_y, y)] = [0, 1].map(|axis| self.split(parameters, axis));
        let mut drift_a = vec![None; frame_count];
        for (at, &frame) in frames.iter().enumerate() {
            drift_a[frame] = Some([drift_x[at] as f32, drift_y[at] as f32]);
        }
        MotionField { drift_a, nodes, modes: modes(&[x * &spatial, y * &spatial], frames, frame_count) }
    }

    /// Returns one axis's drift in each frame, and its coefficient of each spatial basis function in each frame.
    fn split(&self, parameters: &DVector<f64>, axis: usize) -> (DVector<f64>, DMatrix<f64>) {
        let coefficients = parameters.rows(axis * self.scales.len(), self.scales.len()).component_mul(&self.scales);
        let (drift, local) = coefficients.as_slice().split_at(self.drift.functions.ncols());
        let local =
            DMatrix::from_column_slice(self.temporal.functions.ncols(), self.spatial.at_tiles.functions.ncols(), local);
        (&self.drift.functions * DVector::from_column_slice(drift), &self.temporal.functions * local)
    }
}

/// Decomposes local motion, given by frame and node, into its principal components, the largest first.
fn modes([x, y]: &PerAxis, frames: &[usize], frame_count: usize) -> Vec<LocalMotionMode> {
    let eigen = (x * x.transpose() + y * y.transpose()).symmetric_eigen();
    let mut kept: Vec<_> =
        (0..frames.len()).filter(|&at| eigen.eigenvalues[at] > MIN_MODE_RMS_A.powi(2) * x.len() as f64).collect();
    kept.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let mode = |at: usize| {
        // The factors over time are scaled to peak at 1, which leaves the map in Å.
        let unit = eigen.eigenvectors.column(at);
        let peak = unit[unit.iamax()];
        let mut course = vec![0.0; frame_count];
        frames.iter().zip(&unit).skip(1).for_each(|(&frame, amount)| course[frame] = (amount / peak) as f32);
        let (x, y) = (x.tr_mul(&unit) * peak, y.tr_mul(&unit) * peak);
        LocalMotionMode { course, map_a: x.iter().zip(&y).map(|(&x, &y)| [x as f32, y as f32]).collect() }
    };
    kept.into_iter().map(mode).collect()
}
