//! The rings as curves against frequency, and how well and how far the model follows them.

use std::f32::consts::PI;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::focus::Focus;
use super::model::{RingModel, Solution};
use super::polar::Cell;
use super::smoother::Smoother;
use crate::optics::Ctf;

/// Shells of the polar spectrum in one point of a curve.
const SHELLS_PER_POINT: f64 = 2.0;
/// The local correlation looks this many rings to each side, and at least this many points.
const WINDOW_RINGS: f32 = 1.5;
const WINDOW_POINTS: usize = 8;
/// The rings count as followed while the local correlation stays above this.
const GOOD_CORRELATION: f32 = 0.5;
/// The customary band of the figure of merit, in 1/Å.
const MERIT_BAND: Range<f32> = 1.0 / 30.0..1.0 / 5.0;
/// The background follows waves that span more than this many rings or, at the most, this range in 1/Å.
const CUTOFF_RINGS: f64 = 2.5;
const LONGEST_CUTOFF: f64 = 0.12;

/// Curves of equal length. Without a fit `model` and `correlation` are empty; without a spectrum all are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RadialCurves {
    pub frequency_per_a: Vec<f32>,
    /// ln(power) above the background, averaged along the rings so that astigmatism does not blur them.
    pub measured: Vec<f32>,
    /// CTF² at the mean defocus times the fitted depth of the rings, on the scale of `measured`.
    pub model: Vec<f32>,
    /// Of `measured` with CTF², over three rings around each point.
    pub correlation: Vec<f32>,
}

impl RadialCurves {
    pub(super) fn new(model: &RingModel, solution: Option<&Solution>) -> Self {
        let average = RingAverage::new(model, solution.map(|solution| &solution.focus));
        let frequency_per_a: Vec<_> = (0..average.sums.len()).map(|point| average.frequency(point) as f32).collect();
        let Some(solution) = solution else {
            let measured = average.above_background(&vec![0.0; frequency_per_a.len()], |k| k);
            return Self { frequency_per_a, measured, ..Self::default() };
        };
        let ctf = model.ctf(&solution.focus.without_astigmatism());
        let ring_at = |&k: &f32| solution.depth_at(f64::from(k)) as f32 * ctf.at(k, 0.0).powi(2);
        let rings: Vec<_> = frequency_per_a.iter().map(ring_at).collect();
        let measured = average.above_background(&rings, |k| {
            let turn = ctf.phase((k + average.spacing) as f32, 0.0) - ctf.phase(k as f32, 0.0);
            CUTOFF_RINGS * average.spacing * f64::from(PI / turn.abs())
        });
        let mut curves = Self { frequency_per_a, measured, model: rings, correlation: Vec::new() };
        curves.correlation = curves.local_correlation(&ctf);
        curves
    }

    pub(super) fn figure_of_merit(&self) -> f64 {
        let [first, end] = [MERIT_BAND.start, MERIT_BAND.end].map(|k| self.frequency_per_a.partition_point(|&f| f < k));
        f64::from(correlation(&self.measured[first..end], &self.model[first..end]))
    }

    /// The point up to which good correlation most outweighs bad. Unlike the first bad point, it bridges a short gap.
    pub(super) fn resolution_a(&self) -> f64 {
        let surplus = self.correlation.iter().scan(0.0, |surplus, correlation| {
            *surplus += correlation - GOOD_CORRELATION;
            Some(*surplus)
        });
        let last = surplus.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(point, _)| point);
        1.0 / f64::from(self.frequency_per_a[last])
    }

    fn local_correlation(&self, ctf: &Ctf) -> Vec<f32> {
        let phases: Vec<_> = self.frequency_per_a.iter().map(|&k| ctf.phase(k, 0.0)).collect();
        let rings: Vec<_> = phases.iter().map(|phase| phase.sin().powi(2)).collect();
        let around = |point: usize| {
            let near = |&other: &usize| {
                other.abs_diff(point) <= WINDOW_POINTS || (phases[other] - phases[point]).abs() <= WINDOW_RINGS * PI
            };
            let first = (0..=point).rev().take_while(near).last().unwrap_or(point);
            let last = (point..phases.len()).take_while(near).last().unwrap_or(point);
            correlation(&self.measured[first..=last], &rings[first..=last])
        };
        (0..phases.len()).map(around).collect()
    }
}

/// Weights and weighted sums of ln(power) at evenly spaced frequencies.
struct RingAverage {
    first_frequency: f64,
    spacing: f64,
    weights: Vec<f64>,
    sums: Vec<f64>,
}

impl RingAverage {
    /// Along the rings of this focus, or along circles.
    fn new(model: &RingModel, focus: Option<&Focus>) -> Self {
        let polar = model.polar;
        let (first_frequency, spacing) = (polar.shells[0].frequency, SHELLS_PER_POINT * polar.spacing);
        let count = ((polar.highest_frequency() - first_frequency) / spacing).ceil() as usize;
        let (mut weights, mut sums) = (vec![0.0; count], vec![0.0; count]);
        for cell in polar.shells.iter().flat_map(|shell| &shell.cells) {
            let k = focus.map_or(f64::from(cell.kx.hypot(cell.ky)), |focus| equivalent_frequency(model, focus, cell));
            let position = ((k - first_frequency) / spacing).round();
            if (0.0..count as f64).contains(&position) {
                weights[position as usize] += f64::from(cell.weight);
                sums[position as usize] += f64::from(cell.weight) * f64::from(cell.log_power);
            }
        }
        Self { first_frequency, spacing, weights, sums }
    }

    fn frequency(&self, point: usize) -> f64 {
        self.first_frequency + point as f64 * self.spacing
    }

    /// The means less a background that lies under `rings` and follows waves longer than `cutoff` at each frequency.
    fn above_background(&self, rings: &[f32], cutoff: impl Fn(f64) -> f64) -> Vec<f32> {
        let points = || self.sums.iter().zip(&self.weights);
        let under: Vec<_> = points().zip(rings).map(|((sum, weight), &ring)| sum - weight * f64::from(ring)).collect();
        let cutoff = |point| cutoff(self.frequency(point)).min(LONGEST_CUTOFF) / self.spacing;
        let background = Smoother::with_cutoff(&self.weights, cutoff).curve(&under);
        let above =
            |((sum, &weight), level): ((&f64, &f64), f64)| if weight > 0.0 { sum / weight - level } else { 0.0 };
        points().zip(background).map(|point| above(point) as f32).collect()
    }
}

/// The frequency at which the mean defocus gives the phase of this cell. It is NaN where that phase is never reached.
fn equivalent_frequency(model: &RingModel, focus: &Focus, cell: &Cell) -> f64 {
    let (kx, ky) = (f64::from(cell.kx), f64::from(cell.ky));
    let k2 = kx * kx + ky * ky;
    let astigmatic = focus.0.y * (kx * kx - ky * ky) + focus.0.z * 2.0 * kx * ky;
    // χ/(π·λ) is a parabola in k²; move along it by the astigmatic part, on the same side of its vertex.
    let bend = model.optics.cs_mm * 1e7 * model.optics.wavelength_a().powi(2);
    let slope = focus.mean_a() - bend * k2;
    let root = (slope * slope - 2.0 * bend * astigmatic).sqrt().copysign(slope);
    (k2 + 2.0 * astigmatic / (slope + root)).sqrt()
}

/// Pearson's, or 0 if either curve is flat.
fn correlation(a: &[f32], b: &[f32]) -> f32 {
    let [mean_a, mean_b] = [a, b].map(|curve| curve.iter().sum::<f32>() / curve.len().max(1) as f32);
    let (mut ab, mut aa, mut bb) = (0.0, 0.0, 0.0);
    for (a, b) in a.iter().zip(b).map(|(a, b)| (a - mean_a, b - mean_b)) {
        (ab, aa, bb) = (ab + a * b, aa + a * a, bb + b * b);
    }
    if aa * bb > 0.0 { (ab / (aa * bb).sqrt()).clamp(-1.0, 1.0) } else { 0.0 }
}
