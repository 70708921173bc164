//! Interpolates a reference and its slopes at a run of points, in a form that the compiler vectorises.

use nilas_kernels::lanes::{ROUNDER, each};
use nilas_kernels::slices::{Grid, Projector};
use num_complex::Complex32;

/// A run has this many points.
pub const RUN: usize = 16;

pub type Lanes = [f32; RUN];

/// The points of a run lie in these cells of a projector's grid.
pub struct Cells {
    firsts: [u32; RUN],
    fractions: [Lanes; 3],
    /// This is -1 where the frequency has been replaced by its Friedel mate, and 1 elsewhere.
    signs: Lanes,
}

/// These are the real and the imaginary parts of each cell's eight voxels, with x changing fastest.
pub struct Corners([[Lanes; 2]; 8]);

impl Cells {
    /// Takes the frequencies along x, y and z, in voxels of the grid.
    #[inline(always)]
    pub fn new(grid: Grid, [x, y, z]: &[Lanes; 3]) -> Self {
        let (signs, centre): (Lanes, _) = (each(|at| 1f32.copysign(x[at])), grid.centre() as f32);
        let mut places: [Lanes; 3] = [
            each(|at| x[at] * signs[at]),
            each(|at| y[at] * signs[at] + centre),
            each(|at| z[at] * signs[at] + centre),
        ];
        let mut firsts = [0; RUN];
        for (places, stride) in places.iter_mut().zip([1, grid.width() as u32, grid.plane_length() as u32]) {
            for at in 0..RUN {
                let floor = places[at].floor();
                firsts[at] += ((floor + ROUNDER).to_bits() - ROUNDER.to_bits()) * stride;
                places[at] -= floor;
            }
        }
        Self { firsts, fractions: places, signs }
    }

    #[inline(always)]
    pub fn prefetch(&self, Projector { grid, values }: &Projector) {
        self.firsts.iter().for_each(|&first| grid.prefetch_cell(values, first as usize));
    }

    #[inline(always)]
    pub fn corners(&self, Projector { grid, values }: &Projector) -> Corners {
        let (width, plane, mut corners) = (grid.width(), grid.plane_length(), [[[0.0; RUN]; 2]; 8]);
        for (at, &first) in self.firsts.iter().enumerate() {
            let cell = &values[first as usize..][..plane + width + 2];
            for ([re, im], offset) in
                corners.iter_mut().zip([0, 1, width, width + 1, plane, plane + 1, plane + width, plane + width + 1])
            {
                (re[at], im[at]) = (cell[offset].re, cell[offset].im);
            }
        }
        Corners(corners)
    }

    /// Returns the value at one point, and its slopes along x, y and z.
    #[inline(always)]
    pub fn with_slopes(&self, Corners(corners): &Corners, at: usize) -> [Complex32; 4] {
        let ([u, v, w], sign) = ([self.fractions[0][at], self.fractions[1][at], self.fractions[2][at]], self.signs[at]);
        let voxel = |corner: usize| Complex32::new(corners[corner][0][at], corners[corner][1][at]);
        let steps = [voxel(1) - voxel(0), voxel(3) - voxel(2), voxel(5) - voxel(4), voxel(7) - voxel(6)];
        let rows = [voxel(0) + steps[0] * u, voxel(2) + steps[1] * u, voxel(4) + steps[2] * u, voxel(6) + steps[3] * u];
        let mix = |a: Complex32, b: Complex32, share: f32| a + (b - a) * share;
        let (near, far) = (mix(rows[0], rows[1], v), mix(rows[2], rows[3], v));
        let along_x = mix(mix(steps[0], steps[1], v), mix(steps[2], steps[3], v), w);
        let (value, along_y) = (mix(near, far, w), mix(rows[1] - rows[0], rows[3] - rows[2], w));
        let slope = |it: Complex32| Complex32::new(it.re * sign, it.im);
        [Complex32::new(value.re, value.im * sign), slope(along_x), slope(along_y), slope(far - near)]
    }
}
