//! The priors on the motion: Gaussian processes whose scales are estimated from each movie.
//!
//! Near the answer the log likelihood of displacements `s` along one axis is `s·B - ½ s·(C ⊗ H) s`, with `C` the
//! tiles' strengths and `H` the frames' curvature. Every basis here is white under its prior and diagonal under
//! `C` or `H`, so the evidence for a prior is a plain sum, and the optimiser starts with the right step lengths.

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

/// These correlation lengths of the local motion are tried.
pub const CORRELATION_LENGTHS_A: [f64; 5] = [500.0, 800.0, 1250.0, 2000.0, 3200.0];
/// These roughnesses are tried. They say how far local motion may deviate in time from an initial burst plus a steady
/// creep.
const ROUGHNESSES: [f64; 3] = [0.04, 0.15, 0.6];
/// The initial burst of motion may decay over these doses in e/Å², each of which has a weight.
const BURSTS: [(f64, f64); 3] = [(1.5, 0.4), (4.0, 0.8), (12.0, 0.8)];
const SINE_TERMS: usize = 12;
/// The smooth part of the whole-frame drift has this prior scale.
const DRIFT_A: f64 = 15.0;
/// The stage's jitter follows Student's t distribution with this many degrees of freedom. So few allow a jump of any
/// length.
const JITTER_DEGREES_OF_FREEDOM: f64 = 3.0;
const MIN_JITTER_A: f64 = 0.02;

/// This holds basis functions as the columns of a matrix, and the curvature of the log likelihood along each.
#[derive(Clone)]
pub struct Basis {
    pub functions: DMatrix<f64>,
    pub curvatures: DVector<f64>,
}

impl Basis {
    /// Returns a basis for the prior covariance `factor · factorᵀ`, rotated so that `curvature` is diagonal in it.
    fn diagonalising(factor: &DMatrix<f64>, curvature: &DMatrix<f64>) -> Self {
        let eigen = factor.tr_mul(&(curvature * factor)).symmetric_eigen();
        Self { functions: factor * eigen.eigenvectors, curvatures: eigen.eigenvalues.map(|value| value.max(0.0)) }
    }
}

/// Returns smooth functions of time as columns, all zero in the first frame and of order one in the last.
fn temporal_functions(elapsed: &[f64], roughness: f64) -> DMatrix<f64> {
    let total = elapsed[elapsed.len() - 1];
    DMatrix::from_fn(elapsed.len(), 1 + BURSTS.len() + SINE_TERMS, |frame, term| {
        let dose = elapsed[frame];
        if term == 0 {
            dose / total
        } else if let Some((decay, weight)) = BURSTS.get(term - 1) {
            weight * -(-dose / decay).exp_m1()
        } else {
            // Time is stretched at the start, when the ice moves most.
            let (order, time) = ((term - BURSTS.len()) as f64, (dose / total).powf(0.7));
            roughness * (PI * order * time).sin() / order.powf(1.5)
        }
    })
}

/// Returns the basis of the whole-frame drift: a smooth trajectory, plus a jitter in each step whose size is estimated.
///
/// `curvature` and `information` (`B`, by frame and axis) are those of all the tiles together.
pub fn drift_basis(elapsed: &[f64], curvature: &DMatrix<f64>, information: &DMatrix<f64>) -> Option<Basis> {
    let steps = elapsed.len() - 1;
    let walk = DMatrix::from_fn(steps + 1, steps, |frame, step| if step < frame { 1.0 } else { 0.0 });
    let smooth = temporal_functions(elapsed, ROUGHNESSES[0]) * DRIFT_A;
    let smooth_steps = smooth.rows(1, steps) - smooth.rows(0, steps);
    let smooth_covariance = &smooth_steps * smooth_steps.transpose();
    let noise = inverse(walk.transpose() * curvature * &walk + DMatrix::identity(steps, steps) * 1e-6)?;
    let observed = &noise * walk.tr_mul(information);
    let jitter = jitter_variances(&(&smooth_covariance + noise), &observed)?;
    let covariance = smooth_covariance + DMatrix::from_diagonal(&jitter);
    Some(Basis::diagonalising(&(walk * covariance.cholesky()?.l()), curvature))
}

/// Estimates the jitter's variance in each step by expectation-maximisation, given `observed` steps that have the
/// covariance `other` as well.
fn jitter_variances(other: &DMatrix<f64>, observed: &DMatrix<f64>) -> Option<DVector<f64>> {
    let mut common = 0.25;
    let mut variances = DVector::from_element(observed.nrows(), common);
    for _ in 0..12 {
        let precision = inverse(other + DMatrix::from_diagonal(&variances))?;
        let weighted_steps = &precision * observed;
        let (mut spread, mut determined) = (0.0, 0.0);
        for (step, variance) in variances.iter_mut().enumerate() {
            let (square, known) =
                (weighted_steps.row(step).norm_squared() * variance.powi(2), *variance * precision[(step, step)]);
            *variance = (JITTER_DEGREES_OF_FREEDOM * common + square + 2.0 * *variance * (1.0 - known))
                / (JITTER_DEGREES_OF_FREEDOM + 2.0);
            (spread, determined) = (spread + square / *variance, determined + 2.0 * known);
        }
        // MacKay's update, which unlike plain EM also falls quickly when there is no jitter.
        let next = (common * spread / determined).clamp(MIN_JITTER_A.powi(2), 1e4);
        variances *= next / common;
        common = next;
    }
    Some(variances)
}

fn inverse(matrix: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let ridge = DMatrix::identity(matrix.nrows(), matrix.ncols()) * (1e-12 * matrix.trace());
    Some((matrix + ridge).cholesky()?.inverse())
}

/// This is the spatial basis of the local motion for one correlation length. Each function has a mean of zero over the
/// tiles, as the mean belongs to the whole-frame drift.
pub struct SpatialBasis {
    pub length_a: f64,
    centres_a: Vec<[f64; 2]>,
    /// The basis functions at any point are its covariances with the tiles, times this matrix, minus `means`.
    from_covariances: DMatrix<f64>,
    means: DMatrix<f64>,
    pub at_tiles: Basis,
}

impl SpatialBasis {
    pub fn for_each_length(lengths_a: &[f64], centres_a: &[[f64; 2]], strengths: &DVector<f64>) -> Vec<Self> {
        lengths_a.par_iter().map(|&length_a| Self::new(length_a, centres_a, strengths)).collect()
    }

    fn new(length_a: f64, centres_a: &[[f64; 2]], strengths: &DVector<f64>) -> Self {
        let (count, fractions) = (centres_a.len(), strengths / strengths.sum());
        let centring =
            DMatrix::from_fn(count, count, |a, b| (f64::from(u8::from(a == b)) - fractions[a]) * strengths[b].sqrt());
        let covariances = covariances(length_a, centres_a, centres_a);
        let eigen = (centring.transpose() * &covariances * &centring).symmetric_eigen();
        let kept: Vec<_> = (0..count).filter(|&at| eigen.eigenvalues[at] > 1e-6).collect();
        let curvatures = eigen.eigenvalues.select_rows(&kept);
        let scales = DMatrix::from_diagonal(&curvatures.map(|value| value.sqrt().recip()));
        let from_covariances = centring * eigen.eigenvectors.select_columns(&kept) * scales;
        let uncentred = covariances * &from_covariances;
        let means = DMatrix::from_row_slice(1, count, fractions.as_slice()) * &uncentred;
        let at_tiles = Basis { functions: uncentred - DMatrix::repeat(count, 1, 1.0) * &means, curvatures };
        Self { length_a, centres_a: centres_a.to_vec(), from_covariances, means, at_tiles }
    }

    /// Evaluates the basis functions, as columns with a row for each point.
    pub fn at(&self, points_a: &[[f64; 2]]) -> DMatrix<f64> {
        let uncentred = covariances(self.length_a, points_a, &self.centres_a) * &self.from_covariances;
        uncentred - DMatrix::repeat(points_a.len(), 1, 1.0) * &self.means
    }
}

/// Returns the spatial covariance of local motion: a Gaussian of this length, plus a wider one for doming and a weak
/// narrower one for fine detail.
fn covariances(length_a: f64, rows: &[[f64; 2]], columns: &[[f64; 2]]) -> DMatrix<f64> {
    DMatrix::from_fn(rows.len(), columns.len(), |row, column| {
        let square = (0..2).map(|axis| ((rows[row][axis] - columns[column][axis]) / length_a).powi(2)).sum::<f64>();
        (-0.5 * square).exp() + 4.0 * (-0.5 * square / 9.0).exp() + 0.002 * (-0.5 * square * 9.0).exp()
    })
}

/// Chooses the spatial and the temporal basis, scaled to Å, that best explain `information` (`B`, by frame and tile,
/// for each axis).
pub fn local_motion_prior(
    mut choices: Vec<SpatialBasis>,
    elapsed: &[f64],
    curvature: &DMatrix<f64>,
    information: &[DMatrix<f64>; 2],
) -> (SpatialBasis, Basis) {
    let bases = ROUGHNESSES.map(|roughness| Basis::diagonalising(&temporal_functions(elapsed, roughness), curvature));
    let candidates: Vec<_> =
        choices.iter().flat_map(|spatial| bases.iter().map(move |temporal| (spatial, temporal))).collect();
    let scales: Vec<_> =
        candidates.par_iter().map(|(spatial, temporal)| best_scale(&spatial.at_tiles, temporal, information)).collect();
    let best = (0..scales.len()).max_by(|&a, &b| scales[a].1.total_cmp(&scales[b].1)).expect("there are candidates");
    let (spatial, temporal, scale) =
        (choices.swap_remove(best / bases.len()), &bases[best % bases.len()], scales[best].0);
    (spatial, Basis { functions: &temporal.functions * scale, curvatures: &temporal.curvatures * (scale * scale) })
}

/// Finds the scale of the local motion, in Å, that has the highest evidence, and returns it with that log evidence.
fn best_scale(spatial: &Basis, temporal: &Basis, information: &[DMatrix<f64>; 2]) -> (f64, f64) {
    let [x, y] = information.each_ref().map(|axis| temporal.functions.tr_mul(axis) * &spatial.functions);
    let squares = x.zip_map(&y, |x, y| x * x + y * y);
    let curvatures = &temporal.curvatures * spatial.curvatures.transpose();
    let evidence = |scale: f64| {
        // One logarithm of a product of several gains takes the place of each one's.
        let of_run = |(squares, curvatures): (&[f64], &[f64])| {
            let gains = curvatures.iter().map(|curvature| 1.0 + scale * scale * curvature);
            let explained: f64 = squares.iter().zip(gains.clone()).map(|(square, gain)| square / gain).sum();
            0.5 * scale * scale * explained - gains.product::<f64>().ln()
        };
        squares.as_slice().chunks(8).zip(curvatures.as_slice().chunks(8)).map(of_run).sum::<f64>()
    };
    let scales = (0..22).map(|step| 0.02 * 1.4_f64.powi(step));
    scales.map(|scale| (scale, evidence(scale))).max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are scales")
}
