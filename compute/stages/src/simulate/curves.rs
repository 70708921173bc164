//! Functions of frequency that several steps share.

use nilas_kernels::cpu::fft::frequency;

/// Returns sin(πx) / πx.
pub(super) fn sinc(x: f32) -> f32 {
    let angle = std::f32::consts::PI * x;
    if angle == 0.0 { 1.0 } else { angle.sin() / angle }
}

/// Returns a function's values at the frequencies of an FFT of this length, in cycles per pixel.
pub(super) fn along_axis(length: usize, value_at: impl Fn(f32) -> f32) -> Vec<f32> {
    (0..length).map(|at| value_at(frequency(at, length) as f32 / length as f32)).collect()
}

/// A smooth function of the radial frequency is tabulated here, once for a whole spectrum.
pub(super) struct RadialTable<T>(Vec<T>);

impl<T: Copy> RadialTable<T> {
    /// The table has this many entries per cycle per pixel.
    const STEPS: usize = 4096;

    /// Tabulates `value_at`, which takes a frequency in 1/Å.
    pub fn new(pixel_size_a: f64, value_at: impl Fn(f64) -> T) -> Self {
        let frequency = |step: usize| (step as f64 + 0.5) / Self::STEPS as f64 / pixel_size_a;
        Self((0..Self::STEPS * 3 / 4).map(|step| value_at(frequency(step))).collect())
    }

    /// Looks up the value at a frequency in cycles per pixel.
    #[inline]
    pub fn at(&self, kx: f32, ky: f32) -> T {
        self.0[((kx * kx + ky * ky).sqrt() * Self::STEPS as f32) as usize]
    }
}
