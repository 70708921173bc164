//! The likelihood of a defocus, and the climb to its nearest peak.
//!
//! The model is `ln(power) = background(k) + depth(k)·sin²χ(kx, ky) + noise`. The depth of the rings is a broken line
//! that is never negative. Fitting it gives each ring the weight that its signal deserves, and none where rings end.

use std::f64::consts::PI;

use nalgebra::{Matrix4, SMatrix, SVector, Vector4};

use super::background::{Background, Backgrounds, Shells};
use super::polar::{PolarSpectrum, Shell};
use crate::optics::{Ctf, Defocus, Optics};

/// The corners of the depth's broken line, in 1/Å.
const KNOTS: [f64; 10] = [0.02, 0.04, 0.065, 0.095, 0.13, 0.17, 0.22, 0.27, 0.31, 0.35];
const DEPTHS: usize = KNOTS.len();
/// Each depth is shrunk by this many standard errors, so that noise alone seldom makes one.
const SHRINKAGE: f64 = 0.7;
/// The prior standard deviation of a depth. It only matters where the data say nothing.
const DEPTH_SCALE: f64 = 3.0;
const DEPTH_SWEEPS: usize = 30;
/// The climb ends when a step would gain less evidence than this: the peak is then a hundredth of a standard error away.
const CONVERGED_GAIN: f64 = 1e-4;

/// The curves whose products are summed in each shell: 1, the data, sin²χ and its slopes along the four parameters.
const CURVES: usize = 7;
const ONE: usize = 0;
const DATA: usize = 1;
const RINGS: usize = 2;
const SLOPES: usize = 3;
type Moments = SMatrix<f64, CURVES, CURVES>;
type Depths = SVector<f64, DEPTHS>;

/// The parameters on which χ depends linearly: mean defocus and the cos 2θ and sin 2θ parts of (U − V)/2, all in Å,
/// and the phase shift in radians.
#[derive(Clone, Copy, Debug, Default)]
pub struct Focus(pub Vector4<f64>);

impl Focus {
    pub fn mean_a(&self) -> f64 {
        self.0.x
    }

    /// From 0 to π, as the rings repeat beyond that.
    pub fn phase_shift(&self) -> f64 {
        self.0.w.rem_euclid(PI)
    }

    pub fn defocus(&self) -> Defocus {
        let half_difference = self.0.y.hypot(self.0.z);
        Defocus {
            u_a: self.0.x + half_difference,
            v_a: self.0.x - half_difference,
            angle_deg: self.0.z.atan2(self.0.y).to_degrees() / 2.0,
            phase_shift_deg: self.phase_shift().to_degrees(),
        }
    }

    pub fn without_astigmatism(&self) -> Self {
        Self(Vector4::new(self.0.x, 0.0, 0.0, self.0.w))
    }

    /// The difference in defocus, rms over azimuth.
    pub fn distance_a(&self, other: &Self) -> f64 {
        let difference = self.0 - other.0;
        rms_over_azimuth(difference.component_mul(&difference))
    }
}

fn rms_over_azimuth(squares: Vector4<f64>) -> f64 {
    (squares.x + (squares.y + squares.z) / 2.0).sqrt()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Fixed,
    Free,
}

#[derive(Clone, Debug)]
pub struct Solution {
    pub focus: Focus,
    pub phase: Phase,
    /// 2·ln of the likelihood over that of a spectrum without rings.
    pub evidence: f64,
    /// The standard error of the defocus, rms over azimuth.
    pub error_a: f64,
    depths: Depths,
    /// The Gauss–Newton step to the peak, and the evidence that it should gain.
    step: Vector4<f64>,
    expected_gain: f64,
}

impl Solution {
    pub fn significance(&self) -> f64 {
        self.evidence.max(0.0).sqrt()
    }

    /// From trough to crest of the rings at this frequency, in ln(power).
    pub fn depth_at(&self, frequency: f64) -> f64 {
        knot_shares(frequency).dot(&self.depths)
    }
}

/// How much each knot's depth counts at a frequency.
fn knot_shares(frequency: f64) -> Depths {
    let upper = KNOTS.partition_point(|&knot| knot < frequency).clamp(1, DEPTHS - 1);
    let share = ((frequency - KNOTS[upper - 1]) / (KNOTS[upper] - KNOTS[upper - 1])).clamp(0.0, 1.0);
    let mut shares = Depths::zeros();
    (shares[upper - 1], shares[upper]) = (1.0 - share, share);
    shares
}

pub struct RingModel<'a> {
    pub polar: &'a PolarSpectrum,
    pub optics: Optics,
    pub backgrounds: Backgrounds,
    /// For each shell.
    shares: Vec<Depths>,
    /// The evidence that each unit of each depth must pay for.
    tolls: Depths,
    cost_without_rings: f64,
}

impl<'a> RingModel<'a> {
    pub fn new(polar: &'a PolarSpectrum, optics: Optics) -> Self {
        let weights: Vec<_> = polar.shells.iter().map(Shell::weight).collect();
        let shares: Vec<_> = polar.shells.iter().map(|shell| knot_shares(shell.frequency)).collect();
        // The variance of sin² is 1/8.
        let information: Depths = shares.iter().zip(&weights).map(|(s, w)| s.component_mul(s) * (w / 8.0)).sum();
        let tolls = information.map(|information| SHRINKAGE * information.sqrt());
        let backgrounds =
            Backgrounds::new(Shells { first_frequency: polar.shells[0].frequency, spacing: polar.spacing, weights });
        let sums: Vec<_> = polar.shells.iter().map(Shell::weighted_sum).collect();
        let cost_without_rings = backgrounds.likeliest(&sums).cost(&sums);
        Self { polar, optics, backgrounds, shares, tolls, cost_without_rings }
    }

    pub fn ctf(&self, focus: &Focus) -> Ctf {
        Ctf::new(&self.optics, &focus.defocus())
    }

    /// The best depths and background for this focus.
    pub fn evaluate(&self, focus: Focus, phase: Phase) -> Solution {
        let moments = self.moments(&focus);
        let depths = self.fit_depths(&moments, self.backgrounds.typical());
        self.settle(focus, phase, &moments, &depths)
    }

    /// Climbs from a solution towards its peak, in at most this many trials.
    pub fn refine(&self, mut best: Solution, trials: usize) -> Solution {
        let mut stride = 1.0;
        for _ in 0..trials {
            if stride * best.expected_gain < CONVERGED_GAIN {
                break;
            }
            let focus = Focus(best.focus.0 + best.step * stride);
            let trial = self.settle(focus, best.phase, &self.moments(&focus), &best.depths);
            if trial.evidence > best.evidence {
                (best, stride) = (trial, 1.0);
            } else {
                stride /= 4.0;
            }
        }
        best
    }

    /// Fits the background's roughness to what `earlier` depths leave, and then the depths anew.
    fn settle(&self, focus: Focus, phase: Phase, moments: &[Moments], earlier: &Depths) -> Solution {
        let background = self.backgrounds.likeliest(&self.residual_sums(moments, earlier));
        let depths = self.fit_depths(moments, &background);
        let explained = |(m, shares): (&Moments, &Depths)| {
            let depth = shares.dot(&depths);
            depth * (2.0 * m[(DATA, RINGS)] - depth * m[(RINGS, RINGS)])
        };
        let cost = background.cost(&self.residual_sums(moments, &depths))
            - moments.iter().zip(&self.shares).map(explained).sum::<f64>()
            + 2.0 * self.tolls.dot(&depths)
            + depths.norm_squared() / DEPTH_SCALE.powi(2);
        let (gradient, covariance) = self.slope(moments, &background, &depths, phase);
        let step = covariance * gradient;
        let (evidence, error_a) = (self.cost_without_rings - cost, rms_over_azimuth(covariance.diagonal()));
        Solution { focus, phase, evidence, error_a, depths, step, expected_gain: step.dot(&gradient) }
    }

    fn moments(&self, focus: &Focus) -> Vec<Moments> {
        let (ctf, radians_per_a) = (self.ctf(focus), (PI * self.optics.wavelength_a()) as f32);
        let of_shell = |shell: &Shell| {
            let mut moments = Moments::zeros();
            for cell in &shell.cells {
                let (kx, ky) = (cell.kx, cell.ky);
                let (sin, cos) = (2.0 * ctf.phase(kx, ky)).sin_cos();
                let [mean, along, across] =
                    [kx * kx + ky * ky, kx * kx - ky * ky, 2.0 * kx * ky].map(|term| term * radians_per_a * sin);
                let curves = [1.0, cell.log_power, 0.5 - 0.5 * cos, mean, along, across, sin].map(f64::from);
                for (column, &value) in moments.data.0.iter_mut().zip(&curves) {
                    let weighted = value * f64::from(cell.weight);
                    column.iter_mut().zip(&curves).for_each(|(sum, other)| *sum += weighted * other);
                }
            }
            moments
        };
        self.polar.shells.iter().map(of_shell).collect()
    }

    /// The weighted sum in each shell of the data less the rings.
    fn residual_sums(&self, moments: &[Moments], depths: &Depths) -> Vec<f64> {
        moments.iter().zip(&self.shares).map(|(m, s)| m[(ONE, DATA)] - s.dot(depths) * m[(ONE, RINGS)]).collect()
    }

    /// Non-negative least squares, one depth at a time.
    fn fit_depths(&self, moments: &[Moments], background: &Background) -> Depths {
        let mut matrix = SMatrix::<f64, DEPTHS, DEPTHS>::identity() / DEPTH_SCALE.powi(2);
        let mut target = -self.tolls;
        let shells = || moments.iter().zip(&self.shares);
        let rings = background.absorbed(shells().map(|(m, shares)| shares * m[(ONE, RINGS)]));
        let data = background.absorbed(moments.iter().map(|m| [m[(ONE, DATA)]].into()));
        for ((m, shares), (rings, data)) in shells().zip(rings.zip(data)) {
            matrix.ger(m[(RINGS, RINGS)], shares, shares, 1.0);
            matrix.ger(-1.0, &rings, &rings, 1.0);
            target += shares * m[(DATA, RINGS)] - rings * data.x;
        }
        let mut depths = Depths::zeros();
        for knot in (0..DEPTHS).cycle().take(DEPTH_SWEEPS * DEPTHS) {
            let change = (target[knot] - matrix.column(knot).dot(&depths)) / matrix[(knot, knot)];
            depths[knot] = (depths[knot] + change).max(0.0);
        }
        depths
    }

    /// Half the gradient of the evidence, and the covariance of the parameters.
    fn slope(
        &self,
        moments: &[Moments],
        background: &Background,
        depths: &Depths,
        phase: Phase,
    ) -> (Vector4<f64>, Matrix4<f64>) {
        // A vague prior keeps the matrix invertible where there are no rings.
        let mut information = Matrix4::from_diagonal(&Vector4::new(1e-8, 1e-8, 1e-8, 1.0));
        let mut gradient = Vector4::zeros();
        let with = |m: &Moments, curve: usize| m.fixed_view::<4, 1>(SLOPES, curve).into_owned();
        let shells = || moments.iter().zip(self.shares.iter().map(|shares| shares.dot(depths)));
        let slopes = background.absorbed(shells().map(|(m, depth)| with(m, ONE) * depth));
        let residuals = background.absorbed(self.residual_sums(moments, depths).into_iter().map(|sum| [sum].into()));
        for ((m, depth), (slopes, residual)) in shells().zip(slopes.zip(residuals)) {
            information += m.fixed_view::<4, 4>(SLOPES, SLOPES) * depth.powi(2) - slopes * slopes.transpose();
            gradient += (with(m, DATA) - with(m, RINGS) * depth) * depth - slopes * residual.x;
        }
        if phase == Phase::Fixed {
            information.set_row(3, &Vector4::w().transpose());
            information.set_column(3, &Vector4::w());
            gradient.w = 0.0;
        }
        (gradient, information.try_inverse().unwrap_or_default())
    }
}
