//! Adds slices to a grid. This is the CPU twin of `backproject.wgsl`.
//!
//! Each thread owns some planes of the grid and goes through all slices in order, so a voxel's sum does not depend on
//! the number of threads.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cells, LANES, PointLanes, centred, in_lanes, points_ahead};
use crate::Result;
use crate::slices::{Accumulator, Backprojection, Grid, VoxelSum};

/// Every slab goes through all the points, so a small sum is split into fewer.
const POINTS_PER_SLAB: usize = 500_000;

pub struct CpuAccumulator {
    pub grid: Grid,
    pub sums: Vec<VoxelSum>,
}

impl Accumulator for CpuAccumulator {
    fn add(&mut self, backprojection: &Backprojection) -> Result<()> {
        backproject(backprojection, self.grid, &mut self.sums);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<VoxelSum>> {
        Ok(self.sums)
    }
}

fn backproject(work: &Backprojection, grid: Grid, mut sums: &mut [VoxelSum]) {
    let (points, level) = (in_lanes(work.slices.points), Level::new());
    let mut slab_of = |planes: Range<usize>| {
        let sums = sums.split_off_mut(..grid.voxels_of(&planes).len()).expect("the sums fill the grid");
        Slab { work, grid, planes, sums }
    };
    let parts = (work.slices.points.len() * work.weights.len()).div_ceil(POINTS_PER_SLAB);
    let slabs: Vec<_> = equal_shares(grid, parts.clamp(1, rayon::current_num_threads())).map(&mut slab_of).collect();
    slabs.into_par_iter().for_each(|mut slab| {
        for slice in 0..work.weights.len() {
            dispatch!(level, simd => slab.add(simd, &points, slice));
        }
    });
}

/// Splits the planes so that slices in random directions put as many points in each part. The points' density falls
/// in a straight line from the central plane to the outermost.
fn equal_shares(grid: Grid, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let boundary = move |part: usize| {
        let share = 2.0 * part as f64 / parts as f64 - 1.0;
        let height = (1.0 - (1.0 - share.abs()).sqrt()).copysign(share);
        (grid.side() as f64 * (1.0 + height) / 2.0).round() as usize
    };
    (0..parts).map(move |part| boundary(part)..boundary(part + 1)).filter(|planes| !planes.is_empty())
}

struct Slab<'a> {
    work: &'a Backprojection<'a>,
    grid: Grid,
    planes: Range<usize>,
    sums: &'a mut [VoxelSum],
}

impl Slab<'_> {
    #[simd]
    fn add<S: Simd>(&mut self, simd: S, points: &[PointLanes], index: usize) {
        let (Backprojection { slices, weights }, grid, first_plane) = (self.work, self.grid, self.planes.start as u32);
        let (slice, plane_count) = (&slices.slices[index], self.planes.len() as u32);
        let (steps, bend, samples) = (slice.steps(), slice.bend(), slices.particles[slice.particle as usize]);
        let ahead = points_ahead(points, self.sums);
        for (run, points) in points.iter().enumerate() {
            if let Some(ahead) = ahead.get(run) {
                Cells::new(simd, grid, ahead, &steps, &bend).prefetch(grid, self.sums, self.planes.start);
            }
            let cells = Cells::new(simd, grid, points, &steps, &bend);
            let touches = |any, z: &u32| any | ((z + 1).wrapping_sub(first_plane) <= plane_count);
            if !cells.corner[2].iter().fold(false, touches) {
                continue;
            }
            let [re, im, weight] = centred(simd, points, samples, run * LANES, slice);
            let scale = weights[index];
            let values = [(re * scale).to_array(), (im * cells.sign * scale).to_array(), (weight * scale).to_array()];
            let shares = [cells.fraction[0].to_array(), cells.fraction[1].to_array(), cells.fraction[2].to_array()];
            for lane in 0..LANES {
                let corner = [cells.corner[0][lane], cells.corner[1][lane], cells.corner[2][lane]];
                let value = [values[0][lane], values[1][lane], values[2][lane]];
                self.spread(corner, [shares[0][lane], shares[1][lane], shares[2][lane]], value);
            }
        }
    }

    #[inline(always)]
    fn spread(&mut self, [x, y, z]: [u32; 3], [u, v, w]: [f32; 3], [re, im, weight]: VoxelSum) {
        let (grid, left) = (self.grid, 1.0 - u);
        let pair = [re * left, im * left, weight * left, re * u, im * u, weight * u];
        for (z, plane_share) in [(z as usize, 1.0 - w), (z as usize + 1, w)] {
            if self.planes.contains(&z) {
                let first = (z - self.planes.start) * grid.plane_length() + y as usize * grid.width() + x as usize;
                for (at, share) in [(first, plane_share * (1.0 - v)), (first + grid.width(), plane_share * v)] {
                    let sums = self.sums[at..at + 2].as_flattened_mut();
                    sums.iter_mut().zip(pair).for_each(|(sum, value)| *sum += value * share);
                }
            }
        }
    }
}
