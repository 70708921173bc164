//! The FFT kernel, specialised to one length so that all its index arithmetic is by constants.

use std::f64::consts::TAU;

use crate::wgsl;

/// The largest prime factor that a pass takes. Beyond it, Bluestein's algorithm is cheaper.
pub const LARGEST_RADIX: usize = 127;
const LARGEST_RADIX_IN_REGISTERS: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Complex,
    /// Two rows of a real image make one line.
    RealRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layouts {
    pub source: Layout,
    pub target: Layout,
}

/// The constants of `fft/pass.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FftPass {
    pub length: usize,
    pub points: usize,
    pub done: usize,
    pub lanes: usize,
    pub threads: usize,
}

impl Layouts {
    pub(crate) fn source(self) -> String {
        let read = if self.source == Layout::Complex { wgsl!("fft/read_complex") } else { wgsl!("fft/read_rows") };
        let write = if self.target == Layout::Complex { wgsl!("fft/write_complex") } else { wgsl!("fft/write_rows") };
        [wgsl!("fft/lines"), read, write].concat()
    }
}

impl FftPass {
    pub(crate) fn source(self) -> String {
        let constants = [
            ("LENGTH", self.length),
            ("POINTS", self.points),
            ("DONE", self.done),
            ("TRANSFORMS", self.lanes),
            ("THREADS", self.threads),
        ];
        let mut source = constants.map(|(name, value)| format!("const {name} = {value}u;\n")).concat();
        source += wgsl!("fft/pass", "fft/even_butterflies");
        let (mut radices, mut calls, mut span) = (radices(self.points), String::new(), 1);
        for &radix in &radices {
            let template =
                if radix <= LARGEST_RADIX_IN_REGISTERS { wgsl!("fft/stage") } else { wgsl!("fft/prime_stage") };
            source += &template.replace("$RADIX", &radix.to_string()).replace("$SPAN", &span.to_string());
            calls += &format!("    stage_{span}(thread);\n");
            span *= radix;
        }
        radices.dedup();
        source.extend(
            radices
                .into_iter()
                .filter(|radix| radix % 2 == 1 && *radix <= LARGEST_RADIX_IN_REGISTERS)
                .map(odd_butterfly),
        );
        source + &format!("fn run_stages(thread: u32) {{\n{calls}}}\n")
    }
}

fn odd_butterfly(radix: usize) -> String {
    let root = |power: usize| {
        let (sin, cos) = (TAU * power as f64 / radix as f64).sin_cos();
        format!("vec2f({cos:.10}, {sin:.10})")
    };
    let roots: Vec<_> = (0..radix).map(root).collect();
    wgsl!("fft/odd_butterfly").replace("$RADIX", &radix.to_string()).replace("$ROOTS", &roots.join(", "))
}

/// Odd radices come first: the first stages write with a stride of their radix, and odd strides meet no bank conflict.
fn radices(points: usize) -> Vec<usize> {
    let twos = points.trailing_zeros() as usize;
    let mut radices = prime_factors(points >> twos);
    radices.reverse();
    radices.extend(std::iter::repeat_n(8, twos / 3));
    radices.extend((!twos.is_multiple_of(3)).then_some(1 << (twos % 3)));
    radices
}

/// From the smallest up, with repeats.
pub fn prime_factors(mut number: usize) -> Vec<usize> {
    let mut factors = Vec::new();
    while let Some(factor) = (2..=number.isqrt()).find(|&factor| number.is_multiple_of(factor)) {
        factors.push(factor);
        number /= factor;
    }
    factors.extend((number > 1).then_some(number));
    factors
}
