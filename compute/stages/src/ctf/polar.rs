//! The logarithm of the spectrum, averaged into cells of thin shells and narrow sectors, each with its weight.

use std::f32::consts::PI;

use nalgebra::{SMatrix, SVector};

use super::spectrum::{PowerSpectrum, Sample};
use crate::quantile::{SD_PER_MAD, median};

/// The half plane has this many angular sectors.
pub const SECTORS: usize = 48;
/// The band starts at this frequency, in 1/Å.
pub const LOWEST_FREQUENCY: f64 = 1.0 / 50.0;
/// The band in which rings are sought ends at this frequency. Few micrographs have rings beyond it.
pub const SEARCH_FREQUENCY: f64 = 1.0 / 3.0;
pub const NYQUIST_FRACTION: f64 = 0.95;
/// There are this many shells per pixel of the spectrum. They are thin enough that averaging does not blur the finest
/// rings.
const SHELLS_PER_STEP: f64 = 2.0;
/// Values are clipped this many standard deviations from their shell's median, which suppresses spots and streaks.
const CLIP: f32 = 3.5;
/// A shell's spread is pooled with that of this many shells on each side.
const POOLED_SHELLS: usize = 8;
/// These are the decay constants, in 1/Å, of two exponentials that model the fall of the specimen's power at low
/// frequency.
const SPECIMEN_DECAYS: [f64; 2] = [0.015, 0.04];

pub struct PolarSpectrum {
    /// The shells are evenly spaced from low frequency to high.
    pub shells: Vec<Shell>,
    /// The distance between neighbouring shells is in 1/Å.
    pub spacing: f64,
    /// The spectrum came from tiles with this side.
    pub tile_a: f64,
}

/// One shell of the spectrum has a cell for each sector, and is laid out for vector instructions. An empty cell has
/// weight 0.
#[derive(Clone)]
pub struct Shell {
    /// The frequency is that at the middle of the shell, in 1/Å.
    pub frequency: f64,
    /// The level is the shell's median ln(power). A cell's ln(power) is this plus its `excess`.
    pub level: f64,
    pub excess: [f32; SECTORS],
    /// Each weight is the inverse of the variance of an excess.
    pub weights: [f32; SECTORS],
    /// The mean position of the values in each cell is in 1/Å.
    pub kx: [f32; SECTORS],
    pub ky: [f32; SECTORS],
    /// One value of the spectrum has this weight.
    pub value_weight: f32,
    weight: f64,
    weighted_sum: f64,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub sector: usize,
    pub kx: f32,
    pub ky: f32,
    pub log_power: f64,
    pub weight: f64,
}

/// This holds robust estimates of the centre and the standard deviation of a shell's ln(power).
#[derive(Clone, Copy, Default)]
struct Level {
    median: f32,
    spread: f32,
}

impl PolarSpectrum {
    /// Averages the spectrum up to the frequency `limit`, or as far as it goes.
    pub fn new(spectrum: &PowerSpectrum, limit: f64) -> Self {
        let spacing = spectrum.step() / SHELLS_PER_STEP;
        let highest = limit.min(NYQUIST_FRACTION * spectrum.nyquist());
        let mut members = vec![Vec::new(); ((highest - LOWEST_FREQUENCY) / spacing) as usize];
        // A `for` loop over the samples takes three times as long.
        spectrum.samples().filter(|sample| f64::from(sample.k) >= LOWEST_FREQUENCY).for_each(|sample| {
            if let Some(shell) = members.get_mut(((f64::from(sample.k) - LOWEST_FREQUENCY) / spacing) as usize) {
                shell.push((sample, sample.power.ln()));
            }
        });
        let levels = pooled_levels(&members, log_variance(spectrum.variance).sqrt() as f32);
        let shell = |index: usize| {
            let frequency = LOWEST_FREQUENCY + (index as f64 + 0.5) * spacing;
            Shell::new(frequency, &members[index], levels[index], spectrum.redundancy as f32)
        };
        Self::of_shells((0..members.len()).map(shell).collect(), spacing, 1.0 / spectrum.step())
    }

    pub fn of_shells(shells: Vec<Shell>, spacing: f64, tile_a: f64) -> Self {
        let mut polar = Self { shells, spacing, tile_a };
        polar.flatten_sectors();
        polar
    }

    /// Returns a spectrum up to the frequency `limit` that has no values, but this one's noise. Beyond this one's end
    /// the noise of ln(power) hardly changes.
    pub fn emptied(&self, limit: f64) -> Self {
        let shell = |index: usize| {
            let value_weight = self.shells[index.min(self.shells.len() - 1)].value_weight;
            Shell::of_cells(
                LOWEST_FREQUENCY + (index as f64 + 0.5) * self.spacing,
                0.0,
                [[0.0; 4]; SECTORS],
                value_weight,
            )
        };
        Self { shells: (0..((limit - LOWEST_FREQUENCY) / self.spacing) as usize).map(shell).collect(), ..*self }
    }

    /// Returns the index of the shell that holds a frequency.
    pub fn shell_at(&self, frequency: f64) -> Option<usize> {
        let position = (frequency - LOWEST_FREQUENCY) / self.spacing;
        (0.0..self.shells.len() as f64).contains(&position).then_some(position as usize)
    }

    pub fn highest_frequency(&self) -> f64 {
        LOWEST_FREQUENCY + self.shells.len() as f64 * self.spacing
    }

    pub fn weighted_sums(&self) -> Vec<f64> {
        self.shells.iter().map(Shell::weighted_sum).collect()
    }

    /// Returns a copy in which only half of the sectors, from `first_sector` on, have any weight.
    pub fn half(&self, first_sector: usize) -> Self {
        let mut shells = self.shells.clone();
        for shell in &mut shells {
            (SECTORS / 2..SECTORS).for_each(|offset| shell.weights[(first_sector + offset) % SECTORS] = 0.0);
            shell.update_sums();
        }
        Self { shells, ..*self }
    }

    /// Subtracts from each sector the smooth curve by which it differs from the others. Drift, interpolation and the
    /// detector make the background depend on direction, but too slowly to be mistaken for rings.
    fn flatten_sectors(&mut self) {
        // The small diagonal keeps a sector with few cells solvable.
        let mut equations = [(SMatrix::<f64, 5, 5>::identity() * 1e-2, SVector::zeros()); SECTORS];
        for shell in self.shells.iter().filter(|shell| shell.weight > 0.0) {
            let (basis, mean) = (background_basis(shell.frequency), shell.weighted_sum / shell.weight);
            let products = basis * basis.transpose();
            for cell in shell.cells() {
                let (matrix, target) = &mut equations[cell.sector];
                *matrix += products * cell.weight;
                *target += basis * (cell.weight * (cell.log_power - mean));
            }
        }
        let curves = equations.map(|(matrix, target)| matrix.lu().solve(&target).unwrap_or_default());
        for shell in &mut self.shells {
            let basis = background_basis(shell.frequency);
            shell.excess.iter_mut().zip(&curves).for_each(|(excess, curve)| *excess -= curve.dot(&basis) as f32);
            shell.update_sums();
        }
    }
}

impl Shell {
    fn new(frequency: f64, members: &[(Sample, f32)], level: Level, redundancy: f32) -> Self {
        let mut sums = [[0.0; 4]; SECTORS];
        for &(sample, log_power) in members {
            let azimuth = (sample.ky / sample.kx).atan();
            let sector = (((azimuth / PI + 0.5) * SECTORS as f32) as usize).min(SECTORS - 1);
            let excess = (log_power - level.median).clamp(-CLIP * level.spread, CLIP * level.spread);
            sums[sector].iter_mut().zip([1.0, sample.k, azimuth, excess]).for_each(|(sum, term)| *sum += term);
        }
        let means = sums.map(|sums| sums.map(|sum| sum / sums[0].max(1.0)));
        let cells = std::array::from_fn(|sector| {
            let [_, k, azimuth, excess] = means[sector];
            [sums[sector][0], k, azimuth, excess]
        });
        Self::of_cells(frequency, f64::from(level.median), cells, 1.0 / (level.spread.powi(2) * redundancy))
    }

    /// Makes a shell from each cell's number of values, and their mean frequency, azimuth and excess.
    pub fn of_cells(frequency: f64, level: f64, cells: [[f32; 4]; SECTORS], value_weight: f32) -> Self {
        let mut shell = Self {
            frequency,
            level,
            excess: cells.map(|[.., excess]| excess),
            weights: cells.map(|[count, ..]| count * value_weight),
            kx: cells.map(|[_, k, azimuth, _]| k * azimuth.cos()),
            ky: cells.map(|[_, k, azimuth, _]| k * azimuth.sin()),
            value_weight,
            weight: 0.0,
            weighted_sum: 0.0,
        };
        shell.update_sums();
        shell
    }

    /// Returns the cells that hold any value.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        (0..SECTORS).filter(|&sector| self.weights[sector] > 0.0).map(|sector| Cell {
            sector,
            kx: self.kx[sector],
            ky: self.ky[sector],
            log_power: self.level + f64::from(self.excess[sector]),
            weight: f64::from(self.weights[sector]),
        })
    }

    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Returns the weighted sum of ln(power) over the shell's cells.
    pub fn weighted_sum(&self) -> f64 {
        self.weighted_sum
    }

    fn update_sums(&mut self) {
        self.weight = self.cells().map(|cell| cell.weight).sum();
        self.weighted_sum = self.cells().map(|cell| cell.weight * cell.log_power).sum();
    }
}

/// Returns the basis functions of a sector's background: a parabola, and two exponentials for the steep fall of the
/// specimen's power at low frequency.
fn background_basis(frequency: f64) -> SVector<f64, 5> {
    let [short, long] = SPECIMEN_DECAYS.map(|decay| ((LOWEST_FREQUENCY - frequency) / decay).exp());
    let x = frequency / SEARCH_FREQUENCY;
    [1.0, x, x * x, short, long].into()
}

/// Returns the variance of the logarithm of a gamma variable with this relative variance: the series of the trigamma
/// function.
fn log_variance(variance: f64) -> f64 {
    variance + variance.powi(2) / 2.0 + variance.powi(3) / 6.0
}

/// Returns the median and spread of each shell. The spread is measured, since an uneven image is noisier than theory
/// predicts, but is never below `min_spread`.
fn pooled_levels(members: &[Vec<(Sample, f32)>], min_spread: f32) -> Vec<Level> {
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
        Level { median: own[index].median, spread: variance.sqrt().max(min_spread) }
    };
    (0..own.len()).map(pooled).collect()
}
