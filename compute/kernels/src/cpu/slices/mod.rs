//! Fits particles to a map, and back-projects them. These are the CPU twins of the shaders in `slices/`.
//!
//! Eight points at a time fill the lanes of a SIMD vector. Only the voxels round them are reached one by one.

mod backproject;
mod fit;

use std::f32::consts::TAU;

pub use backproject::CpuAccumulator;
use fearless_simd::f32x8;
use fearless_simd::prelude::*;
pub use fit::fit_poses;

use crate::slices::{Grid, Point, Sample, Slice};

const LANES: usize = 8;
/// The voxels are prefetched for the points that come this many vectors later.
const RUNS_AHEAD: usize = 4;
/// Prefetching only costs time in a grid of up to this size.
const CACHED_BYTES: usize = 8 << 20;

type Lanes = [f32; LANES];

/// The lanes beyond the last point have a frequency and gains of zero.
#[derive(Clone, Copy, Default)]
struct PointLanes {
    frequency: [Lanes; 2],
    value_gain: Lanes,
    weight_gain: Lanes,
}

fn in_lanes(points: &[Point]) -> Vec<PointLanes> {
    let of_run = |run: &[Point]| {
        let lanes = |field: fn(&Point) -> f32| std::array::from_fn(|lane| run.get(lane).map_or(0.0, field));
        PointLanes {
            frequency: [lanes(|it| it.frequency[0]), lanes(|it| it.frequency[1])],
            value_gain: lanes(|it| it.value_gain),
            weight_gain: lanes(|it| it.weight_gain),
        }
    };
    points.chunks(LANES).map(of_run).collect()
}

/// Returns the real parts, the imaginary parts and the weights of the samples from `first` on, centred and with their
/// gains.
#[inline(always)]
fn centred<S: Simd>(simd: S, points: &PointLanes, samples: &[Sample], first: usize, slice: &Slice) -> [f32x8<S>; 3] {
    let run = samples[first..].first_chunk::<LANES>().copied();
    let run = run.unwrap_or_else(|| std::array::from_fn(|lane| samples.get(first + lane).copied().unwrap_or_default()));
    let (mut re, mut im, mut weight) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
    for lane in 0..LANES {
        (re[lane], im[lane], weight[lane]) = (run[lane].value().re, run[lane].value().im, run[lane].weight());
    }
    let [kx, ky] = [load(simd, &points.frequency[0]), load(simd, &points.frequency[1])];
    let (turns, gain) = (kx.mul_add(slice.origin[0], ky * slice.origin[1]), load(simd, &points.value_gain));
    let (cos, sin) = (cosine(turns) * gain, cosine(turns - 0.25) * gain);
    let (re, im) = (load(simd, &re), load(simd, &im));
    [re.mul_add(cos, im * sin), im * cos - re * sin, load(simd, &weight) * load(simd, &points.weight_gain)]
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f32x8<S> {
    f32x8::load_array_ref(simd, lanes)
}

/// Returns the cosine of a number of turns, to within 10⁻⁵, as the Taylor series of the sine of its complement.
#[inline(always)]
fn cosine<S: Simd>(turns: f32x8<S>) -> f32x8<S> {
    let angle = ((turns - (turns + 0.5).floor()).abs() - 0.25) * -TAU;
    let square = angle * angle;
    let series = square.mul_add(1.0 / 362_880.0, -1.0 / 5040.0).mul_add(square, 1.0 / 120.0);
    series.mul_add(square, -1.0 / 6.0).mul_add(square, 1.0) * angle
}

/// Returns the points whose voxels are prefetched, in step with the work on the first ones.
fn points_ahead<'a, T>(points: &'a [PointLanes], voxels: &[T]) -> &'a [PointLanes] {
    points.get(RUNS_AHEAD..).filter(|_| size_of_val(voxels) > CACHED_BYTES).unwrap_or_default()
}

/// These are the cells of the grid in which eight points lie.
struct Cells<S: Simd> {
    /// This is -1 where the point has been replaced by its Friedel mate, and 1 elsewhere.
    sign: f32x8<S>,
    /// The lowest corner of each cell has these indices along x, y and z.
    corner: [[u32; LANES]; 3],
    fraction: [f32x8<S>; 3],
}

impl<S: Simd> Cells<S> {
    #[inline(always)]
    fn new(simd: S, grid: Grid, points: &PointLanes, [along_x, along_y]: &[[f32; 3]; 2], bend: &[f32; 3]) -> Self {
        let [kx, ky] = [load(simd, &points.frequency[0]), load(simd, &points.frequency[1])];
        let (square, mut place) = (kx.mul_add(kx, ky * ky), [kx; 3]);
        for axis in 0..3 {
            place[axis] = kx.mul_add(along_x[axis], ky.mul_add(along_y[axis], square * bend[axis]));
        }
        let sign = f32x8::splat(simd, 1.0).copysign(place[0]);
        let (mut corner, mut fraction) = ([[0; LANES]; 3], [sign; 3]);
        for axis in 0..3 {
            let centre = if axis == 0 { 0.0 } else { grid.centre() as f32 };
            let position = place[axis].mul_add(sign, centre);
            let floor = position.floor();
            fraction[axis] = position - floor;
            // Adding 2²³ leaves a whole number in the low bits, which spares a slow conversion.
            let bits: [u32; LANES] = bytemuck::cast((floor + 8_388_608.0).to_array());
            for lane in 0..LANES {
                corner[axis][lane] = bits[lane] & 0x7f_ffff;
            }
        }
        Self { sign, corner, fraction }
    }

    /// Returns the index of each cell's first voxel, among those from this plane on. An earlier one wraps round.
    #[inline(always)]
    fn firsts(&self, grid: Grid, first_plane: usize) -> [usize; LANES] {
        let ([xs, ys, zs], mut firsts) = (&self.corner, [0; LANES]);
        for lane in 0..LANES {
            let index = zs[lane] as usize * grid.plane_length() + ys[lane] as usize * grid.width() + xs[lane] as usize;
            firsts[lane] = index.wrapping_sub(first_plane * grid.plane_length());
        }
        firsts
    }

    /// Prefetches the cells that start among these voxels, which are those from this plane on.
    #[inline(always)]
    fn prefetch<T>(&self, grid: Grid, voxels: &[T], first_plane: usize) {
        for first in self.firsts(grid, first_plane) {
            if first < voxels.len() {
                grid.prefetch_cell(voxels, first);
            }
        }
    }
}
