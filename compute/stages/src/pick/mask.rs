//! Where not to pick: frost, carbon, gold and thick ice, all of which are darker than particles can make the ice.

use nalgebra::{SMatrix, SVector};
use nilas_formats::{Image, Size};
use serde::{Deserialize, Serialize};

use super::cells::{CELL, CELLS_PER_DIAMETER, cell_value};
use super::field::Field;
use super::raster::{blurred, quantile};

/// Darkness is averaged over a particle and over its neighbourhood, with these widths in diameters.
const SIGMAS: [f32; 2] = [0.25, 0.6];
/// At those two widths, what is darker than this many particles is masked. A crowd is no darker than its members.
const LIMITS: [f32; 2] = [2.2, 1.2];
/// Nothing is masked for being darker than the ice by less than this, in units of a pixel's noise.
const FAINTEST: f32 = 0.5;
/// The mask is widened by this many diameters.
const MARGIN: f32 = 0.45;
/// The ice is sought at this quantile of brightness, so that carbon or gold may cover most of a micrograph.
const ICE_QUANTILE: f32 = 0.75;
const ICE_FIT_ROUNDS: usize = 8;
/// The ice is fitted to every so many cells along each axis.
const ICE_FIT_STEP: usize = 3;

/// The parts of a micrograph in which nothing is picked, as a grid of cells that starts at pixel 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mask {
    pub size: Size,
    /// Along x and y.
    pub cell_size_a: [f64; 2],
    /// Row by row.
    pub is_masked: Vec<bool>,
}

/// How much darker than the ice each cell is, at the two widths.
pub struct Darkness([Image; 2]);

impl Mask {
    /// Covers all of a view of this extent.
    pub(super) fn everything(extent_a: [f64; 2]) -> Self {
        Self { size: Size::square(1), cell_size_a: extent_a, is_masked: vec![true] }
    }

    pub fn covers(&self, position_a: [f64; 2]) -> bool {
        let [x, y] = [0, 1].map(|axis| (position_a[axis] / self.cell_size_a[axis]) as usize);
        x < self.size.width && self.is_masked.get(y * self.size.width + x) == Some(&true)
    }

    /// The share of the area that is masked.
    pub fn share(&self) -> f64 {
        self.is_masked.iter().filter(|&&is_masked| is_masked).count() as f64 / self.is_masked.len().max(1) as f64
    }
}

impl Darkness {
    pub fn of(field: &Field) -> Self {
        let [near, wide] = SIGMAS.map(|sigma| blurred(&field.levels, sigma * CELLS_PER_DIAMETER));
        let ice = ice_level(&near, &wide);
        Self([near, wide].map(|level| Image::from_fn(level.size, |x, y| ice.at(x, y) - level.at(x, y))))
    }

    /// Of a particle at this position in the field.
    pub fn at(&self, position: [f32; 2]) -> f32 {
        cell_value(&self.0[0], position)
    }

    /// Given the darkness of a typical particle.
    pub fn mask(&self, field: &Field, particle: f32) -> Mask {
        let size @ Size { width, height } = self.0[0].size;
        let limits = LIMITS.map(|limit| limit * particle.max(FAINTEST));
        let (margin, mut is_masked) = (MARGIN * CELLS_PER_DIAMETER, vec![false; size.area()]);
        for cell in (0..size.area()).filter(|&cell| (0..2).any(|at| self.0[at].pixels[cell] > limits[at])) {
            let (x, y) = (cell % width, cell / width);
            for row in y.saturating_sub(margin as usize)..height.min(y + margin as usize + 1) {
                let half = (margin * margin - row.abs_diff(y).pow(2) as f32).sqrt() as usize;
                is_masked[row * width..][x.saturating_sub(half)..width.min(x + half + 1)].fill(true);
            }
        }
        Mask { size, cell_size_a: field.pixel_size_a.map(|pixel| pixel * CELL as f64), is_masked }
    }
}

/// A gentle surface through the bright part of the field. It starts level, and spreads over the cells that lie near
/// it, so that it follows uneven lighting but does not cross a step.
fn ice_level(near: &Image, wide: &Image) -> Image {
    let size = wide.size;
    let terms = |x: usize, y: usize| {
        let [x, y] = [x as f64 / size.width as f64 - 0.5, y as f64 / size.height as f64 - 0.5];
        SVector::from([1.0, x, y, x * x, x * y, y * y])
    };
    let cells =
        (0..size.height).step_by(ICE_FIT_STEP).flat_map(|y| (0..size.width).step_by(ICE_FIT_STEP).map(move |x| (x, y)));
    let samples: Vec<_> = cells.clone().map(|(x, y)| (terms(x, y), f64::from(wide.at(x, y)))).collect();
    let tolerance = f64::from(3.0 * quantile(cells.map(|(x, y)| (near.at(x, y) - wide.at(x, y)).abs()), 0.7));
    let mut surface = SVector::<f64, 6>::zeros();
    surface[0] = quantile(samples.iter().map(|&(_, level)| level as f32), ICE_QUANTILE).into();
    for _ in 0..ICE_FIT_ROUNDS {
        // The damping keeps the surface from bending far on the word of a narrow strip.
        let (mut normal, mut pull) = (SMatrix::identity() * (1e-4 * samples.len() as f64), SVector::zeros());
        for (terms, level) in &samples {
            let misfit = level - surface.dot(terms);
            if misfit.abs() < tolerance {
                normal += terms * terms.transpose();
                pull += terms * misfit;
            }
        }
        surface += normal.cholesky().map_or(SVector::zeros(), |factors| factors.solve(&pull));
    }
    Image::from_fn(size, |x, y| surface.dot(&terms(x, y)) as f32)
}
