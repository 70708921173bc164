//! One device's scores, and how they compare with the others'.

use std::time::Duration;

use nilas_kernels::DeviceInfo;
use serde::Serialize;

use super::{Limits, ShaderScore};

/// At most this many values of a result are compared. They are spread evenly over it.
const MAX_VALUES: usize = 50_000;
/// Rounding, and the slightly different steps that it makes an optimiser take, stay well below this.
const MAX_DIFFERENCE: f64 = 0.01;

#[derive(Clone, Debug, Serialize)]
pub struct DeviceScore {
    pub id: String,
    pub name: String,
    pub backend: String,
    /// The fastest device has rank 1, and one that failed has none. [`DeviceScore::rank`] sets this.
    pub rank: Option<usize>,
    /// This is the total time of all the stages.
    pub seconds: Option<f64>,
    /// This is true if every stage and kernel gave what the CPU gives.
    pub agrees: bool,
    pub error: Option<String>,
    pub stages: Vec<Timing>,
    pub kernels: Vec<Timing>,
    /// This and the next are only for a GPU that has a clock to read.
    pub limits: Option<Limits>,
    pub shaders: Vec<ShaderScore>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    pub name: String,
    pub seconds: f64,
    /// This is the root mean square of the difference from the CPU's result, over that of the result. It is at most 1,
    /// and `None` for work that has no result of its own.
    pub difference: Option<f64>,
}

/// A row has a stage's or a kernel's name, and each device's timing and rank for it.
pub type TimingRow<'a> = (&'a str, Vec<Option<(&'a Timing, usize)>>);

/// A trace holds the time that a step took, and a sample of its result.
#[derive(Clone)]
pub(super) struct Trace {
    pub name: String,
    pub time: Duration,
    values: Vec<f32>,
}

impl Trace {
    pub fn new(name: String, time: Duration, result: &[f32]) -> Self {
        // An odd step does not keep to one column, nor to the real parts.
        let values = result.iter().step_by(result.len().div_ceil(MAX_VALUES) | 1).copied().collect();
        Self { name, time, values }
    }
}

/// Gives [`Timing::difference`].
pub(super) fn difference(values: &[f32], reference: &[f32]) -> f64 {
    let pairs = values.iter().zip(reference).map(|(&own, &other)| [own, other].map(f64::from));
    let [apart, whole] = pairs.fold([0.0; 2], |[apart, whole], [a, b]| [apart + (a - b).powi(2), whole + b * b]);
    // `min` turns a result that is not a number into 1.
    let difference = if apart == 0.0 { 0.0 } else { (apart / whole).sqrt().min(1.0) };
    if values.len() == reference.len() { difference } else { 1.0 }
}

impl Timing {
    pub(super) fn compare(traces: &[Trace], references: &[Trace]) -> Vec<Self> {
        let timing = |trace: &Trace| {
            let reference =
                references.iter().find(|it| it.name == trace.name && it.values.len() + trace.values.len() > 0);
            let difference = reference.map(|reference| difference(&trace.values, &reference.values));
            Self { name: trace.name.clone(), seconds: trace.time.as_secs_f64(), difference }
        };
        traces.iter().map(timing).collect()
    }

    pub fn rows<'a>(devices: &[&'a [Self]]) -> Vec<TimingRow<'a>> {
        let row = |first: &'a Self| {
            let timings: Vec<_> = devices.iter().map(|all| all.iter().find(|it| it.name == first.name)).collect();
            let rank = |own: &Self| 1 + timings.iter().flatten().filter(|other| other.seconds < own.seconds).count();
            (first.name.as_str(), timings.iter().map(|timing| timing.map(|own| (own, rank(own)))).collect())
        };
        devices.first().map_or(Vec::new(), |first| first.iter().map(row).collect())
    }

    /// Formats the time in milliseconds, to three digits or more.
    pub fn time_text(&self) -> String {
        let milliseconds = 1e3 * self.seconds;
        let decimals = [100.0, 10.0, 1.0].iter().filter(|&&limit| milliseconds < limit).count();
        format!("{milliseconds:.decimals$} ms")
    }

    pub fn agrees(&self) -> bool {
        self.difference.is_none_or(|difference| difference <= MAX_DIFFERENCE)
    }
}

impl DeviceScore {
    pub(super) fn blank(info: &DeviceInfo) -> Self {
        let DeviceInfo { id, name, backend, .. } = info.clone();
        let (rank, seconds, agrees, error, stages, kernels, limits, shaders) = Default::default();
        Self { id, name, backend, rank, seconds, agrees, error, stages, kernels, limits, shaders }
    }

    pub(super) fn with_timings(self, stages: Vec<Timing>, kernels: Vec<Timing>) -> Self {
        let (seconds, agrees) =
            (stages.iter().map(|it| it.seconds).sum(), stages.iter().chain(&kernels).all(Timing::agrees));
        Self { seconds: Some(seconds), agrees, stages, kernels, ..self }
    }

    /// Puts the fastest first, and those that failed last.
    pub fn rank(scores: &mut [Self]) {
        scores.sort_by(|a, b| a.seconds.unwrap_or(f64::INFINITY).total_cmp(&b.seconds.unwrap_or(f64::INFINITY)));
        (1..).zip(scores).for_each(|(rank, score)| score.rank = score.seconds.map(|_| rank));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_and_a_wrong_short_or_invalid_result_does_not() {
        let trace = |values: &[f32]| [Trace::new("sum".into(), Duration::ZERO, values)];
        let agrees = |values: &[f32]| Timing::compare(&trace(values), &trace(&[3.0, 4.0]))[0].agrees();
        assert_eq!([&[3.0, 4.001][..], &[3.0, 4.1], &[3.0], &[3.0, f32::NAN]].map(agrees), [true, false, false, false]);
    }
}
