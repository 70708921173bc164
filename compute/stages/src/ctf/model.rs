//! The likelihood of a defocus, and the step towards its nearest peak.
//!
//! The model is `ln(power) = background(k) + depth(k)·sin²χ(kx, ky) + noise`, where the depth of the rings is a broken
//! line. Fitting it gives each ring the weight that its signal deserves, and none where the rings have ended.

use std::f64::consts::PI;

use nalgebra::{Matrix4, SMatrix, SVector, Vector4};

use super::background::{Background, Roughness};
use super::drift::Drift;
use super::focus::{Focus, Phase, rms_over_azimuth};
use super::moments::{self, DATA, Moments, ONE, RINGS, SLOPES};
use super::polar::{PolarSpectrum, Shell};
use super::smoother::Smoother;
use crate::optics::{Ctf, Optics};

/// The corners of the depth's broken line, in 1/Å.
const KNOTS: [f64; 10] = [0.02, 0.04, 0.065, 0.095, 0.13, 0.17, 0.22, 0.27, 0.31, 0.35];
const DEPTHS: usize = KNOTS.len();
/// Depths are shrunk by this many standard errors, so that noise alone seldom makes one. Below [`DOUBTFUL_FREQUENCY`],
/// where nearly every micrograph has rings, the shrinkage falls as k².
const SHRINKAGE: f64 = 0.7;
const DOUBTFUL_FREQUENCY: f64 = 0.22;
/// A specimen of thickness t swaps crests and troughs beyond k² = 1/(λ·t) (McMullan 2015), so from this frequency on a
/// depth may be negative. That is the rarer case, and is shrunk this many times more.
const REVERSIBLE_FREQUENCY: f64 = 0.2;
const REVERSAL_DOUBT: f64 = 2.0;
/// The prior standard deviation of a depth. It only matters where the data say nothing.
const DEPTH_SCALE: f64 = 3.0;
const DEPTH_SWEEPS: usize = 30;
/// Rounds of [`Background::improve`] for the spectrum without rings.
const ROUGHNESS_ROUNDS: usize = 6;

type Depths = SVector<f64, DEPTHS>;

#[derive(Clone, Debug)]
pub struct Solution {
    pub focus: Focus,
    pub phase: Phase,
    /// 2·ln of the likelihood over that of a spectrum without rings.
    pub evidence: f64,
    /// The standard error of the defocus, rms over azimuth.
    pub error_a: f64,
    /// The Gauss–Newton step to the peak, and the evidence that it should gain.
    pub step: Vector4<f64>,
    pub expected_gain: f64,
    depths: Depths,
    window: Window,
    pub roughness: Roughness,
}

impl Solution {
    /// From trough to crest of the rings at this frequency, in ln(power).
    fn depth_at(&self, frequency: f64) -> f64 {
        knot_shares(frequency).dot(&self.depths) * self.window.contrast(frequency)
    }
}

/// The CTF spreads detail of frequency k over 2·λ·|Δf − Cs·λ²·k²|·k. Tiles cut part of that off, which damps the rings.
#[derive(Clone, Copy, Debug)]
struct Window {
    /// The spread in tiles, for each unit of k and of k³.
    linear: f64,
    cubic: f64,
}

impl Window {
    fn new(optics: &Optics, focus: &Focus, tile_a: f64) -> Self {
        let (wavelength, scale) = (optics.wavelength_a(), 2.0 * optics.wavelength_a() / tile_a);
        Self { linear: scale * focus.mean_a(), cubic: scale * optics.cs_mm * 1e7 * wavelength.powi(2) }
    }

    fn contrast(&self, frequency: f64) -> f64 {
        (1.0 - (self.linear * frequency - self.cubic * frequency.powi(3)).abs()).max(0.0)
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
    pub background: Background,
    pub drift: Drift,
    /// For each shell.
    shares: Vec<Depths>,
    /// Half the evidence that each unit of each depth must pay for.
    tolls: Depths,
    roughness_without_rings: Roughness,
    cost_without_rings: f64,
}

impl<'a> RingModel<'a> {
    pub fn new(polar: &'a PolarSpectrum, optics: Optics) -> Self {
        let shares: Vec<_> = polar.shells.iter().map(|shell| knot_shares(shell.frequency)).collect();
        // The variance of sin² is 1/8.
        let information = |(shares, shell): (&Depths, &Shell)| shares.component_mul(shares) * shell.weight() / 8.0;
        let information: Depths = shares.iter().zip(&polar.shells).map(information).sum();
        let shrinkage = Depths::from(KNOTS).map(|knot| SHRINKAGE * (knot / DOUBTFUL_FREQUENCY).min(1.0).powi(2));
        let tolls = information.map(f64::sqrt).component_mul(&shrinkage);

        let (background, sums) = (Background::new(polar), polar.weighted_sums());
        let (roughness_without_rings, cost_without_rings) =
            (0..ROUGHNESS_ROUNDS).fold((Roughness::TYPICAL, 0.0), |(start, _), _| background.improve(start, &sums));
        let drift = Drift::default();
        Self { polar, optics, background, drift, shares, tolls, roughness_without_rings, cost_without_rings }
    }

    pub fn ctf(&self, focus: &Focus) -> Ctf {
        Ctf::new(&self.optics, &focus.defocus())
    }

    /// A first look at a focus.
    pub fn evaluate(&self, focus: Focus, phase: Phase) -> Solution {
        self.settle(focus, phase, self.roughness_without_rings)
    }

    /// Another focus, with the background starting from where `earlier` left it.
    pub fn evaluate_from(&self, earlier: &Solution, focus: Focus) -> Solution {
        self.settle(focus, earlier.phase, earlier.roughness)
    }

    /// The evidence for rings with this phase at (kx, ky), whatever makes them.
    pub fn evidence_of(&self, chi: impl Fn(f32, f32) -> f32) -> f64 {
        self.settle_rings(chi, Focus::default(), Phase::Fixed, self.roughness_without_rings, self.drift).evidence
    }

    /// The evidence for a solution if the image had this drift.
    pub fn evidence_with(&self, solution: &Solution, drift: Drift) -> f64 {
        let ctf = self.ctf(&solution.focus);
        self.settle_rings(|kx, ky| ctf.phase(kx, ky), solution.focus, solution.phase, solution.roughness, drift)
            .evidence
    }

    /// The fitted rings at (kx, ky), in ln(power) above the background.
    pub fn rings(&self, solution: &Solution) -> impl Fn(f32, f32) -> f64 {
        let ctf = self.ctf(&solution.focus);
        move |kx, ky| {
            let ([_, cos], k) = (moments::double_angle(ctf.phase(kx, ky)), (kx * kx + ky * ky).sqrt());
            solution.depth_at(f64::from(k)) * f64::from(0.5 - 0.5 * cos * self.drift.contrast(kx, ky))
        }
    }

    fn settle(&self, focus: Focus, phase: Phase, roughness: Roughness) -> Solution {
        let ctf = self.ctf(&focus);
        self.settle_rings(|kx, ky| ctf.phase(kx, ky), focus, phase, roughness, self.drift)
    }

    /// Fits the depths, and lets the background's roughness follow what they leave.
    fn settle_rings(
        &self,
        chi: impl Fn(f32, f32) -> f32,
        focus: Focus,
        phase: Phase,
        roughness: Roughness,
        drift: Drift,
    ) -> Solution {
        let moments = moments::of_shells(self.polar, chi, drift, (PI * self.optics.wavelength_a()) as f32);
        let smoother = self.background.smoother(roughness);
        let window = Window::new(&self.optics, &focus, self.polar.tile_a);
        let damped = |(shares, shell): (&Depths, &Shell)| shares * window.contrast(shell.frequency);
        let shares: Vec<_> = self.shares.iter().zip(&self.polar.shells).map(damped).collect();
        let depths = self.fit_depths(&moments, &shares, &smoother);
        let shells: Vec<_> = moments.iter().zip(shares.iter().map(|shares| shares.dot(&depths))).collect();
        let residuals: Vec<_> = shells.iter().map(|(m, depth)| m[(ONE, DATA)] - depth * m[(ONE, RINGS)]).collect();
        let explained: f64 =
            shells.iter().map(|(m, depth)| depth * (2.0 * m[(DATA, RINGS)] - depth * m[(RINGS, RINGS)])).sum();
        let (roughness, cost) = self.background.improve(roughness, &residuals);
        let evidence = self.cost_without_rings - (cost - explained + self.prior_cost(&depths));

        let (gradient, covariance) = slope(&shells, &residuals, &smoother, phase);
        let (step, error_a) = (covariance * gradient, rms_over_azimuth(covariance.diagonal()));
        Solution {
            focus,
            phase,
            evidence,
            error_a,
            step,
            expected_gain: step.dot(&gradient),
            depths,
            window,
            roughness,
        }
    }

    fn prior_cost(&self, depths: &Depths) -> f64 {
        let sizes = depths.map(|depth| depth.max(-REVERSAL_DOUBT * depth));
        2.0 * self.tolls.dot(&sizes) + depths.norm_squared() / DEPTH_SCALE.powi(2)
    }

    /// Least squares under [`Self::prior_cost`], one depth at a time.
    fn fit_depths(&self, moments: &[Moments], shares: &[Depths], smoother: &Smoother) -> Depths {
        let mut matrix = SMatrix::<f64, DEPTHS, DEPTHS>::identity() / DEPTH_SCALE.powi(2);
        let mut target = Depths::zeros();
        let shells = || moments.iter().zip(shares);
        let rings = smoother.absorbed(shells().map(|(m, shares)| shares * m[(ONE, RINGS)]));
        let data = smoother.absorbed(moments.iter().map(|m| [m[(ONE, DATA)]].into()));
        for ((m, shares), ((rings, scale), (data, _))) in shells().zip(rings.zip(data)) {
            moments::add_outer(&mut matrix, m[(RINGS, RINGS)], shares);
            moments::add_outer(&mut matrix, -scale, &rings);
            target += shares * m[(DATA, RINGS)] - rings * (data.x * scale);
        }
        let mut depths = Depths::zeros();
        for knot in (0..DEPTHS).cycle().take(DEPTH_SWEEPS * DEPTHS) {
            depths[knot] = 0.0;
            let (pull, toll) = (target[knot] - matrix.column(knot).dot(&depths), self.tolls[knot]);
            let least = if KNOTS[knot] >= REVERSIBLE_FREQUENCY { (pull + REVERSAL_DOUBT * toll).min(0.0) } else { 0.0 };
            depths[knot] = (pull - toll).max(least) / matrix[(knot, knot)];
        }
        depths
    }
}

/// Half the gradient of the evidence, and the covariance of the parameters, from each shell's moments and depth.
fn slope(
    shells: &[(&Moments, f64)],
    residuals: &[f64],
    smoother: &Smoother,
    phase: Phase,
) -> (Vector4<f64>, Matrix4<f64>) {
    // A vague prior, 1 µm and 1 radian wide, keeps the matrix invertible where there are no rings.
    let mut information = Matrix4::from_diagonal(&Vector4::new(1e-8, 1e-8, 1e-8, 1.0));
    let mut gradient = Vector4::zeros();
    let slopes_with = |m: &Moments, curve: usize| m.fixed_view::<4, 1>(SLOPES, curve).into_owned();
    let slopes = smoother.absorbed(shells.iter().map(|&(m, depth)| slopes_with(m, ONE) * depth));
    let residuals = smoother.absorbed(residuals.iter().map(|&sum| [sum].into()));
    for (&(m, depth), ((slopes, scale), (residual, _))) in shells.iter().zip(slopes.zip(residuals)) {
        information += m.fixed_view::<4, 4>(SLOPES, SLOPES) * depth.powi(2);
        moments::add_outer(&mut information, -scale, &slopes);
        gradient += (slopes_with(m, DATA) - slopes_with(m, RINGS) * depth) * depth - slopes * (residual.x * scale);
    }
    if phase == Phase::Fixed {
        information.set_row(3, &Vector4::w().transpose());
        information.set_column(3, &Vector4::w());
        gradient.w = 0.0;
    }
    (gradient, information.try_inverse().unwrap_or_default())
}
