//! Back-projects particles.

use std::ops::Range;

use nilas_shaders::constants::SLICE_THREADS;
use nilas_shaders::params::{BackprojectParams, KernelCall};

use super::memory::{Array, View, chunk_ranges};
use super::slices::{Piece, runs};
use super::stream::{Stream, ToU32};
use super::stream_pool::StreamPool;
use crate::Result;
use crate::slices::{Accumulator, Backprojection, Grid, Sample, VoxelSum};

/// The fixed-point sums are emptied after this many slices. Fewer would leave more bits for precision.
const SLICES_PER_SUM: usize = 2048;
/// A slab takes at most the budget divided by this, and so do the sums that stay on the GPU. With a slab's fixed-point
/// counts, two back-projections at once then take three quarters of the budget.
const BUDGET_DIVISOR: usize = 8;

/// The grid is summed in slabs that fit the device. With more than one, the particles are sent again for each.
pub struct GpuAccumulator<'a> {
    streams: &'a StreamPool,
    grid: Grid,
    slabs: Vec<Range<usize>>,
    /// These hold the sums of the first slabs. Those of the others wait on the host.
    resident: Vec<Array>,
    on_host: Vec<VoxelSum>,
}

impl<'a> GpuAccumulator<'a> {
    pub fn new(streams: &'a StreamPool, grid: Grid) -> Self {
        let slab_bytes = streams.caps.binding_bytes.min(streams.caps.budget_bytes / BUDGET_DIVISOR);
        let slabs = chunk_ranges(grid.side(), (slab_bytes / bytes_of(grid, &(0..1))).max(1)).collect();
        Self { streams, grid, slabs, resident: Vec::new(), on_host: Vec::new() }
    }

    /// The host's sums are allocated only when they are first needed.
    fn host_slab(&mut self, slab: usize) -> &mut [VoxelSum] {
        if self.on_host.is_empty() {
            self.on_host = bytemuck::zeroed_vec(self.grid.voxels());
        }
        &mut self.on_host[self.grid.voxels_of(&self.slabs[slab])]
    }

    fn add_to_slab(
        &mut self,
        stream: &mut Stream,
        work: &Backprojection,
        slab: usize,
        tables: [View; 2],
    ) -> Result<()> {
        let (grid, planes) = (self.grid, &self.slabs[slab].clone());
        if slab == self.resident.len() && bytes_of(grid, &(0..planes.end)) <= stream.caps.budget_bytes / BUDGET_DIVISOR
        {
            self.resident.push(stream.zeros(bytes_of(grid, planes))?);
        }
        if let Some(sums) = self.resident.get(slab) {
            return sum_slab(stream, work, grid, (planes, sums), tables);
        }
        // The GPU adds to the earlier sums, so that their rounding does not depend on where they wait.
        let sums = stream.uploaded(self.host_slab(slab))?;
        sum_slab(stream, work, grid, (planes, &sums), tables)?;
        stream.download_into(&sums.all(), self.host_slab(slab))
    }
}

impl Accumulator for GpuAccumulator<'_> {
    fn add(&mut self, work: &Backprojection) -> Result<()> {
        self.streams.with(|stream| {
            let (points, scales) =
                (stream.uploaded(work.slices.points)?, stream.uploaded(&fixed_point_scales(work, self.grid))?);
            (0..self.slabs.len())
                .try_for_each(|slab| self.add_to_slab(stream, work, slab, [points.all(), scales.all()]))
        })
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<VoxelSum>> {
        let mut resident = std::mem::take(&mut self.resident).into_iter();
        self.streams.with(|stream| {
            (0..self.slabs.len()).try_for_each(|slab| {
                let values = self.host_slab(slab);
                resident.next().map_or(Ok(()), |sums| stream.download_into(&sums.all(), values))
            })
        })?;
        Ok(self.on_host)
    }
}

fn bytes_of(grid: Grid, planes: &Range<usize>) -> usize {
    grid.voxels_of(planes).len() * size_of::<VoxelSum>()
}

fn sum_slab(
    stream: &mut Stream,
    work: &Backprojection,
    grid: Grid,
    (planes, sums): (&Range<usize>, &Array),
    tables: [View; 2],
) -> Result<()> {
    let ([points, scales], point_count) = (tables, work.slices.points.len());
    let counts = stream.zeros(bytes_of(grid, planes))?;
    for run in runs(stream, &work.slices, SLICES_PER_SUM) {
        let piece = Piece::upload(stream, &work.slices, run)?;
        let weights = stream.table(&work.weights[piece.slices.clone()])?;
        let params = BackprojectParams {
            points: point_count.to_u32(),
            first_particle: piece.first_particle.to_u32(),
            radius: grid.radius.to_u32(),
            first_plane: planes.start.to_u32(),
            planes: planes.len().to_u32(),
        };
        let bindings = [points.clone(), piece.samples.all(), piece.poses.all(), weights, scales.clone(), counts.all()];
        let groups = [point_count.div_ceil(SLICE_THREADS), piece.slices.len(), 1];
        stream.dispatch(KernelCall::Backproject(params), &bindings, groups).bytes =
            piece.slices.len() * point_count * 8 * size_of::<VoxelSum>();
        let groups = [grid.plane_length().div_ceil(SLICE_THREADS), planes.len(), 1];
        stream.dispatch(KernelCall::AddCounts(params), &[scales.clone(), counts.all(), sums.all()], groups);
    }
    Ok(())
}

/// Returns, for each shell of the grid, the largest scales of the values and the weights at which no sum overflows.
fn fixed_point_scales(work: &Backprojection, grid: Grid) -> Vec<[f32; 2]> {
    let stretches = work.slices.slices.iter().map(|slice| {
        let [[a, b], [c, d]] = slice.scale;
        let (mean, spread) = ((a + d).hypot(c - b) / 2.0, (a - d).hypot(b + c) / 2.0);
        [(mean - spread).abs(), mean + spread]
    });
    let [least, most] = stretches.fold([f32::MAX, 0.0], |[least, most], [a, b]| [least.min(a), most.max(b)]);
    let mut gains = vec![[1e-30f32; 2]; 2 * grid.centre() + 2];
    for point in work.slices.points {
        // A cell's corners lie within √3 voxels of its point.
        let radius = point.frequency[0].hypot(point.frequency[1]);
        for gain in gains.iter_mut().take((radius * most + 2.0) as usize + 1).skip((radius * least - 2.0) as usize) {
            *gain = [gain[0].max(point.value_gain.abs()), gain[1].max(point.weight_gain)];
        }
    }
    // The shares that one slice gives to a voxel add up to less than this, even where a point is listed twice.
    let shares = 4.0 / least.min(1.0).powi(2);
    let unit = i32::MAX as f32 / (shares * SLICES_PER_SUM.min(work.weights.len()) as f32);
    let scale = |gain: f32, largest: f32| (unit / (gain * largest)).min(1e30);
    gains
        .into_iter()
        .map(|[value, weight]| [scale(value, 1.5 * Sample::MAX_VALUE), scale(weight, Sample::MAX_WEIGHT)])
        .collect()
}
