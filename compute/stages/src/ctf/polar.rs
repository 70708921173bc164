//! The logarithm of the spectrum, averaged into cells of thin shells and narrow sectors, each with its weight.

use std::f32::consts::PI;

use nalgebra::{Matrix4, Vector4};

use super::spectrum::{PowerSpectrum, Sample};

/// Sectors in the half plane.
pub const SECTORS: usize = 48;
/// The fitted band, in 1/Å.
const LOWEST_FREQUENCY: f64 = 1.0 / 50.0;
const HIGHEST_FREQUENCY: f64 = 1.0 / 3.0;
const NYQUIST_SHARE: f64 = 0.95;
/// Shells to one step of the spectrum: thin enough that averaging does not blur the finest rings.
const SHELLS_PER_STEP: f64 = 2.0;
/// Values are clipped this many standard deviations from their shell's median, which tames spots and streaks.
const CLIP: f32 = 3.5;
/// A shell's spread is pooled with that of this many shells on each side.
const POOLED_SHELLS: usize = 8;
/// The standard deviation of a normal distribution over its median absolute deviation.
const SD_PER_MAD: f32 = 1.4826;

pub struct PolarSpectrum {
    /// Evenly spaced, from low frequency to high.
    pub shells: Vec<Shell>,
    /// In 1/Å.
    pub spacing: f64,
}

pub struct Shell {
    /// In 1/Å.
    pub frequency: f64,
    /// The sectors that hold any value.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub sector: usize,
    /// The centre of the cell's values, in 1/Å.
    pub kx: f32,
    pub ky: f32,
    pub log_power: f32,
    /// The inverse of the variance of `log_power`.
    pub weight: f32,
}

/// The middle and the standard deviation of a shell's log power, both untouched by outliers.
#[derive(Clone, Copy, Default)]
struct Level {
    median: f32,
    spread: f32,
}

impl PolarSpectrum {
    pub fn new(spectrum: &PowerSpectrum) -> Self {
        let spacing = spectrum.step() / SHELLS_PER_STEP;
        let highest = HIGHEST_FREQUENCY.min(NYQUIST_SHARE * spectrum.nyquist());
        let mut members = vec![Vec::new(); ((highest - LOWEST_FREQUENCY) / spacing) as usize];
        for sample in spectrum.samples().filter(|sample| f64::from(sample.k) >= LOWEST_FREQUENCY) {
            if let Some(shell) = members.get_mut(((f64::from(sample.k) - LOWEST_FREQUENCY) / spacing) as usize) {
                shell.push((sample, sample.power.ln()));
            }
        }
        let levels = pooled_levels(&members, log_variance(spectrum.variance).sqrt() as f32);
        let shell = |index: usize| Shell {
            frequency: LOWEST_FREQUENCY + (index as f64 + 0.5) * spacing,
            cells: cells(&members[index], levels[index], spectrum.redundancy as f32),
        };
        let mut polar = Self { shells: (0..members.len()).map(shell).collect(), spacing };
        polar.level_sectors();
        polar
    }

    pub fn highest_frequency(&self) -> f64 {
        LOWEST_FREQUENCY + self.shells.len() as f64 * self.spacing
    }

    pub fn weighted_sums(&self) -> Vec<f64> {
        self.shells.iter().map(Shell::weighted_sum).collect()
    }

    /// The half of the sectors that begins with this one.
    pub fn half(&self, first_sector: usize) -> Self {
        let inside = |cell: &&Cell| (cell.sector + SECTORS - first_sector) % SECTORS < SECTORS / 2;
        let halved = |shell: &Shell| Shell { cells: shell.cells.iter().filter(inside).copied().collect(), ..*shell };
        Self { shells: self.shells.iter().map(halved).collect(), spacing: self.spacing }
    }

    /// Takes from each sector the cubic in frequency by which it differs from the rest. Drift, interpolation and the
    /// detector make the background depend on direction, but too slowly to be mistaken for rings.
    fn level_sectors(&mut self) {
        let highest = self.highest_frequency();
        let powers = |shell: &Shell| Vector4::from_fn(|power, _| (shell.frequency / highest).powi(power as i32));
        // The small diagonal keeps a sector with few cells solvable.
        let mut equations = [(Matrix4::identity() * 1e-3, Vector4::zeros()); SECTORS];
        for shell in self.shells.iter().filter(|shell| !shell.cells.is_empty()) {
            let (basis, mean) = (powers(shell), shell.weighted_sum() / shell.weight());
            for cell in &shell.cells {
                let (matrix, target) = &mut equations[cell.sector];
                *matrix += basis * basis.transpose() * f64::from(cell.weight);
                *target += basis * (f64::from(cell.weight) * (f64::from(cell.log_power) - mean));
            }
        }
        let cubics = equations.map(|(matrix, target)| matrix.lu().solve(&target).unwrap_or_default());
        for shell in &mut self.shells {
            let basis = powers(shell);
            shell.cells.iter_mut().for_each(|cell| cell.log_power -= cubics[cell.sector].dot(&basis) as f32);
        }
    }
}

impl Shell {
    pub fn weight(&self) -> f64 {
        self.cells.iter().map(|cell| f64::from(cell.weight)).sum()
    }

    fn weighted_sum(&self) -> f64 {
        self.cells.iter().map(|cell| f64::from(cell.weight) * f64::from(cell.log_power)).sum()
    }
}

/// The variance of the logarithm of a gamma variable with this relative variance: the series of the trigamma function.
fn log_variance(variance: f64) -> f64 {
    variance + variance.powi(2) / 2.0 + variance.powi(3) / 6.0
}

fn median(values: &mut [f32]) -> f32 {
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1 }
}

/// Each shell's level. The spread is measured, since an uneven image is noisier than theory says, but never less.
fn pooled_levels(members: &[Vec<(Sample, f32)>], least_spread: f32) -> Vec<Level> {
    let own_level = |members: &Vec<(Sample, f32)>| {
        let mut values: Vec<_> = members.iter().map(|&(_, log_power)| log_power).collect();
        let middle = median(&mut values);
        values.iter_mut().for_each(|value| *value = (*value - middle).abs());
        Level { median: middle, spread: SD_PER_MAD * median(&mut values) }
    };
    let own: Vec<_> = members.iter().map(own_level).collect();
    let pooled = |index: usize| {
        let near = &own[index.saturating_sub(POOLED_SHELLS)..own.len().min(index + POOLED_SHELLS + 1)];
        let variance = near.iter().map(|level| level.spread.powi(2)).sum::<f32>() / near.len() as f32;
        Level { median: own[index].median, spread: variance.sqrt().max(least_spread) }
    };
    (0..own.len()).map(pooled).collect()
}

fn cells(members: &[(Sample, f32)], level: Level, redundancy: f32) -> Vec<Cell> {
    let mut sums = [[0.0; 4]; SECTORS];
    for &(sample, log_power) in members {
        let azimuth = (sample.ky / sample.kx).atan();
        let sector = (((azimuth / PI + 0.5) * SECTORS as f32) as usize).min(SECTORS - 1);
        let excess = (log_power - level.median).clamp(-CLIP * level.spread, CLIP * level.spread);
        sums[sector].iter_mut().zip([1.0, sample.k, azimuth, excess]).for_each(|(sum, term)| *sum += term);
    }
    let cell = |(sector, [count, k, azimuth, excess]): (usize, [f32; 4])| {
        let (sin, cos) = (azimuth / count).sin_cos();
        let weight = count / (level.spread.powi(2) * redundancy);
        Cell { sector, kx: cos * k / count, ky: sin * k / count, log_power: level.median + excess / count, weight }
    };
    sums.into_iter().enumerate().filter(|(_, [count, ..])| *count > 0.0).map(cell).collect()
}
