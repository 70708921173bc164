//! The noise in the particles' images, by spatial frequency.
//!
//! The whole power of a box counts as noise. The molecule adds little to it except at the lowest frequencies, where
//! neighbours and uneven ice make a cautious weight the right one. Part of the noise is ice, which has passed through
//! the CTF as the molecule has. So a coefficient on a peak of the CTF is noisier than one near a zero.

use nilas_kernels::cpu::sampling::BoxSpectrum;
use nilas_kernels::sampling::NoiseModel;

use super::Result;
use crate::classify::Particles;
use crate::quantile::median;

/// The spectrum is the median of at most this many particles.
const SAMPLE: usize = 400;
/// A box's noise level is measured up to this frequency in 1/Å, or most of the way to Nyquist if that is lower.
const LEVEL_LIMIT_PER_A: f32 = 0.25;
/// A stack that has been low-pass filtered has no power at all in its outer shells.
const MIN_DENSITY: f32 = 1e-3;

/// At least this share of a shell's noise is taken to be shot noise, whatever a fit says.
const MIN_SHOT_NOISE: f32 = 0.2;

pub struct Noise {
    pub model: NoiseModel,
    /// These are the power densities of the scaled boxes, in the model's shells.
    densities: Vec<f32>,
    /// This is the median of the boxes' [`BoxSpectrum::level`].
    pub usual_level: f32,
}

impl Noise {
    pub fn measure(particles: &Particles, rows: &[usize]) -> Result<Self> {
        let coarsest_a = particles.groups.iter().map(|group| group.pixel_size_a).fold(0.0, f64::max);
        let (limit, first) = (LEVEL_LIMIT_PER_A.min(0.4 / coarsest_a as f32), particles.group_of(0));
        let step_per_a = (first.box_px as f64 * first.pixel_size_a).recip() as f32;
        let model = NoiseModel { level_band: 0.4 * limit..limit, step_per_a, ctf_lines: Vec::new() };
        let mut noise = Self { model, densities: Vec::new(), usual_level: 1.0 };
        let sample: Vec<_> = rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE)).collect();
        let measured = particles.map(&sample, |row, image| {
            let spectrum = BoxSpectrum::new(&image, particles.group_of(row).pixel_size_a);
            (spectrum.level(&noise.model, &particles.transfer(row)), noise.shell_sums(particles, row, &spectrum))
        })?;
        let of_shell = |shell: usize| {
            let scaled =
                measured.iter().filter_map(|(level, shells)| Some(shells.get(shell)?.divided_by(level.powi(2))));
            let boxes: Vec<_> = scaled.filter(|it| it.density().is_finite()).collect();
            let density = median(&mut Vec::from_iter(boxes.iter().map(ShellSums::density)));
            (density.max(MIN_DENSITY), ctf_line(boxes.iter().filter(|it| it.density() < 4.0 * density)))
        };
        (noise.densities, noise.model.ctf_lines) =
            (0..measured.iter().map(|it| it.1.len()).max().unwrap_or(0)).map(of_shell).unzip();
        noise.densities[0] = noise.densities[1];
        noise.usual_level = median(&mut Vec::from_iter(measured.iter().map(|it| it.0)));
        Ok(noise)
    }

    /// Returns the power density of a scaled box's noise at a frequency in 1/Å.
    pub fn density(&self, frequency_per_a: f32) -> f32 {
        let place = (frequency_per_a / self.model.step_per_a).min((self.densities.len() - 1) as f32);
        let below = (place as usize).min(self.densities.len() - 2);
        self.densities[below] + (self.densities[below + 1] - self.densities[below]) * (place - below as f32)
    }

    /// [`NoiseModel::precisions`] favours the CTF's zeros, where its quadrature peaks. Returns the factor that gives the
    /// quadrature the mean weight of the CTF again, at a frequency in 1/Å.
    pub fn quadrature_gain(&self, frequency_per_a: f32) -> f32 {
        let line = self.model.ctf_lines.get((frequency_per_a / self.model.step_per_a + 0.5) as usize);
        line.map_or(1.0, |[constant, slope]| (constant / (constant + slope)).sqrt())
    }

    fn shell_sums(&self, particles: &Particles, row: usize, spectrum: &BoxSpectrum) -> Vec<ShellSums> {
        let (nyquist_per_a, transfer) = (0.5 / particles.group_of(row).pixel_size_a as f32, particles.transfer(row));
        let mut shells = vec![ShellSums::default(); (nyquist_per_a / self.model.step_per_a) as usize];
        for ([kx, ky], density) in spectrum.densities() {
            if let Some(sums) = shells.get_mut(((kx * kx + ky * ky).sqrt() / self.model.step_per_a + 0.5) as usize) {
                // The rings of a premultiplied stack are not those of the ice.
                let weight = transfer.at(kx, ky).1;
                let (count, weight) = if transfer.is_premultiplied { (weight, 0.0) } else { (1.0, weight) };
                sums.counts = [0, 1, 2].map(|power| sums.counts[power] + count * weight.powi(power as i32));
                sums.densities = [sums.densities[0] + density, sums.densities[1] + density * weight];
            }
        }
        shells
    }
}

/// These are sums over one shell of a box, each weighted by the CTF² to the power of its index.
#[derive(Clone, Copy, Default)]
struct ShellSums {
    counts: [f32; 3],
    densities: [f32; 2],
}

impl ShellSums {
    fn density(&self) -> f32 {
        self.densities[0] / self.counts[0]
    }

    fn divided_by(&self, power: f32) -> Self {
        Self { densities: self.densities.map(|it| it / power), ..*self }
    }
}

/// Fits a line to the relative noise power against the CTF², by least squares.
fn ctf_line<'a>(boxes: impl Iterator<Item = &'a ShellSums>) -> [f32; 2] {
    let terms =
        boxes.map(|ShellSums { counts: [a, b, c], densities: [d, e] }| [a, b, c, d, e].map(|&it| f64::from(it)));
    let sums = terms.fold([0.0; 5], |all, one| std::array::from_fn(|at| all[at] + one[at]));
    let [_, weight, square, density, product] = sums.map(|sum| sum / sums[0]);
    let slope = (product / density - weight) / (square - weight * weight);
    let ice_share = if slope.is_finite() { ((slope * weight) as f32).clamp(0.0, 1.0 - MIN_SHOT_NOISE) } else { 0.0 };
    [1.0 - ice_share, if ice_share > 0.0 { ice_share / weight as f32 } else { 0.0 }]
}
