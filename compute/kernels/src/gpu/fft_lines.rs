//! Computes batches of one-dimensional complex FFTs of any length. Each input is called a line.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use nilas_shaders::params::{FftParams, KernelCall};
use nilas_shaders::{FftPass, Layout, Layouts, MAX_RADIX};
use num_complex::{Complex32, Complex64};

use super::memory::{View, chunk_ranges};
use super::stream::{Stream, ToU32, grid_2d};
use crate::cpu::fft::largest_prime_factor;
use crate::{Result, lock};

pub const COMPLEX_BYTES: usize = size_of::<Complex32>();
/// With more memory for each workgroup, too few would fit on a compute unit to hide its latency.
const MAX_WORKGROUP_BYTES: usize = 48 << 10;
const MAX_THREADS: usize = 512;

/// The plan lists the steps of the FFT of one length. Each step reads what the one before it wrote.
pub struct LinePlan {
    steps: Vec<Step>,
}

struct Step {
    /// A step without a pass multiplies the lines by `table`, as Bluestein's algorithm requires.
    pass: Option<FftPass>,
    table: View,
    target_length: usize,
    /// If this is set, the step conjugates its result.
    conjugate: bool,
}

/// These lines are transformed as one batch.
pub struct Lines {
    pub source: View,
    pub target: View,
    pub layouts: Layouts,
    pub length: usize,
    pub count: usize,
    /// This is the height of each real image. It matters only where a layout is [`Layout::RealRows`].
    pub height: usize,
    pub is_inverse: bool,
    pub scale: f32,
    /// These values of each transformed line are not stored.
    pub unused: Range<usize>,
}

/// A step reads its lines from this buffer, or writes them to it.
struct LineBuffer {
    view: View,
    layout: Layout,
    first_line: usize,
    length: usize,
}

impl Stream {
    pub fn transform_lines(&mut self, lines: &Lines) -> Result<()> {
        let plan = self.plan(lines.length)?;
        let last = plan.steps.len() - 1;
        let line_bytes = plan.steps[0].target_length * COMPLEX_BYTES;
        let batch_size =
            if last == 0 { lines.count } else { (self.caps.piece_bytes / line_bytes).clamp(1, lines.count) };
        let scratch = (0..last.min(2)).map(|_| self.array(batch_size * line_bytes)).collect::<Result<Vec<_>>>()?;
        let sign = |conjugate: bool| if conjugate { -1.0 } else { 1.0 };
        for batch in chunk_ranges(lines.count, batch_size) {
            let given = |view: &View, layout| LineBuffer {
                view: view.clone(),
                layout,
                first_line: batch.start,
                length: lines.length,
            };
            let mut from = given(&lines.source, lines.layouts.source);
            for (at, step) in plan.steps.iter().enumerate() {
                let (to, scale, conjugate) = if at == last {
                    (given(&lines.target, lines.layouts.target), lines.scale, lines.is_inverse)
                } else {
                    let (view, length) = (scratch[at % 2].all(), step.target_length);
                    (LineBuffer { view, layout: Layout::Complex, first_line: 0, length }, 1.0, step.conjugate)
                };
                let params = FftParams {
                    line_count: batch.len().to_u32(),
                    source_line: from.first_line.to_u32(),
                    source_length: from.length.to_u32(),
                    target_line: to.first_line.to_u32(),
                    target_length: to.length.to_u32(),
                    height: lines.height.to_u32(),
                    load_im: sign(at == 0 && lines.is_inverse),
                    store_re: scale,
                    store_im: scale * sign(conjugate),
                    first_unused: lines.unused.start.to_u32(),
                    unused_count: if at == last { lines.unused.len().to_u32() } else { 0 },
                };
                let (call, groups) = step.call(Layouts { source: from.layout, target: to.layout }, params);
                self.dispatch(call, &[from.view, to.view.clone(), step.table.clone()], grid_2d(groups)).bytes -=
                    batch.len() * params.unused_count as usize * COMPLEX_BYTES;
                from = to;
            }
        }
        Ok(())
    }

    fn plan(&self, length: usize) -> Result<Arc<LinePlan>> {
        let mut plans = lock(&self.context.plans);
        if let Some(plan) = plans.get(&length) {
            return Ok(plan.clone());
        }
        let is_smooth = largest_prime_factor(length) <= MAX_RADIX;
        let steps = if is_smooth { self.stockham_steps(length)? } else { self.bluestein_steps(length)? };
        Ok(plans.entry(length).or_insert(Arc::new(LinePlan { steps })).clone())
    }

    /// Plans one pass if a line fits in workgroup memory, and otherwise two passes whose sizes are near the square root
    /// of its length.
    fn stockham_steps(&self, length: usize) -> Result<Vec<Step>> {
        let (bytes, threads) =
            (self.caps.workgroup_bytes.min(MAX_WORKGROUP_BYTES), self.caps.workgroup_threads.min(MAX_THREADS));
        let pass = |points, span| FftPass::new(length, points, span, bytes, threads);
        let first =
            (1..=length.isqrt()).rfind(|&divisor| length.is_multiple_of(divisor)).expect("1 divides every length");
        let passes =
            pass(length, 1).map_or_else(|| vec![pass(first, 1), pass(length / first, first)], |it| vec![Some(it)]);
        let step = |pass: Option<FftPass>| {
            let pass = pass.ok_or_else(|| {
                self.context.failure(format!("an FFT of length {length} does not fit in its workgroup memory"))
            })?;
            let table = self.table(&phasors(pass.twiddle_turns().into_iter().map(|turns| -TAU * turns)))?;
            Ok(Step { pass: Some(pass), table, target_length: length, conjugate: false })
        };
        passes.into_iter().map(step).collect()
    }

    /// Plans the transform as a convolution with a chirp, computed by FFTs whose length is a power of two (Bluestein
    /// 1970).
    fn bluestein_steps(&self, length: usize) -> Result<Vec<Step>> {
        let padded = (2 * length - 1).next_power_of_two();
        let chirp = phasors((0..length).map(|at| -PI * (at * at % (2 * length)) as f64 / length as f64));
        let tap =
            |at: usize| chirp.get(at.min(padded - at)).map_or(Complex32::ZERO, |value| value.conj() / padded as f32);
        let mut response: Vec<_> = (0..padded).map(tap).collect();
        rustfft::FftPlanner::new().plan_fft_forward(padded).process(&mut response);
        let (chirp, response) = (self.table(&chirp)?, self.table(&response)?);
        let mut steps = vec![Step { pass: None, table: chirp.clone(), target_length: padded, conjugate: false }];
        steps.extend(self.stockham_steps(padded)?);
        steps.push(Step { pass: None, table: response, target_length: padded, conjugate: true });
        steps.extend(self.stockham_steps(padded)?);
        steps.last_mut().expect("steps were just added").conjugate = true;
        steps.push(Step { pass: None, table: chirp, target_length: length, conjugate: false });
        Ok(steps)
    }
}

impl Step {
    /// Returns the step's kernel call and the number of workgroups that it needs.
    fn call(&self, layouts: Layouts, params: FftParams) -> (KernelCall, usize) {
        let lines = params.line_count as usize;
        match self.pass {
            Some(pass) => (
                KernelCall::FftPass(pass, layouts, params),
                (lines * (pass.length / pass.points)).div_ceil(pass.transforms),
            ),
            None => (KernelCall::Modulate(layouts, params), (lines * self.target_length).div_ceil(256)),
        }
    }
}

fn phasors(angles: impl Iterator<Item = f64>) -> Vec<Complex32> {
    angles.map(Complex64::cis).map(|value| Complex32::new(value.re as f32, value.im as f32)).collect()
}
