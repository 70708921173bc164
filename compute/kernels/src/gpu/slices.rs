//! Sends slices to the GPU with their particles, and fits them to a map.

use std::ops::Range;

use nilas_shaders::params::{FitParams, KernelCall};

use super::adapter::Caps;
use super::memory::Array;
use super::stream::{Stream, ToU32};
use crate::Result;
use crate::slices::{Fit, Fitting, Sample, Slice, Slices};

/// A fit takes at most this many slices at once, which keeps the screen responsive.
const SLICES_PER_FIT: usize = 16_384;
/// Interpolating with slopes and forming the normal equations takes about this many operations for one point.
const OPERATIONS_PER_POINT: usize = 230;

/// A piece is a run of slices, on the device together with their particles.
pub struct Piece {
    pub slices: Range<usize>,
    pub first_particle: usize,
    pub samples: Array,
    pub poses: Array,
}

/// Tells whether the map can be bound whole and leaves room for the particles.
pub fn holds_map(caps: &Caps, work: &Fitting) -> bool {
    let bytes = size_of_val(&work.projector.values[..]);
    bytes <= caps.binding_bytes && bytes + 2 * caps.piece_bytes <= caps.budget_bytes
}

pub fn fit_poses(stream: &mut Stream, work: &Fitting) -> Result<Vec<Fit>> {
    let (points, spectrum) = (stream.uploaded(work.slices.points)?, stream.uploaded(&work.projector.values)?);
    let all = stream.array(work.slices.slices.len() * size_of::<Fit>())?;
    for run in runs(stream, &work.slices, SLICES_PER_FIT) {
        let piece = Piece::upload(stream, &work.slices, run)?;
        let (count, fits) = (piece.slices.len(), stream.array(piece.slices.len() * size_of::<Fit>())?);
        let params = FitParams {
            points: work.slices.points.len().to_u32(),
            first_particle: piece.first_particle.to_u32(),
            radius: work.projector.grid.radius.to_u32(),
            max_steps: work.max_steps.to_u32(),
            origin_precision: work.origin_precision,
            negligible_gain: work.min_gain,
        };
        let bindings = [points.all(), piece.samples.all(), piece.poses.all(), spectrum.all(), fits.all()];
        stream.dispatch(KernelCall::FitPoses(params), &bindings, [count, 1, 1]).operations =
            count * work.slices.points.len() * (work.max_steps + 1) * OPERATIONS_PER_POINT;
        stream.copy(fits.all(), all.lines(&piece.slices, size_of::<Fit>()));
    }
    stream.download(&all.all())
}

/// Splits the slices into runs of at most `most`, whose particles fit in one piece of memory.
pub fn runs(stream: &Stream, work: &Slices, most: usize) -> Vec<Range<usize>> {
    let particles = (stream.caps.piece_bytes / (work.points.len() * size_of::<Sample>())).max(1).to_u32();
    let run_from = |start: usize| {
        let first = work.slices.get(start)?.particle;
        Some(start..start + most.min(work.slices[start..].partition_point(|it| it.particle - first < particles)))
    };
    std::iter::successors(run_from(0), |run| run_from(run.end)).collect()
}

impl Piece {
    pub fn upload(stream: &mut Stream, work: &Slices, slices: Range<usize>) -> Result<Self> {
        let own: &[Slice] = &work.slices[slices.clone()];
        let particles = &work.particles[own[0].particle as usize..=own[own.len() - 1].particle as usize];
        let particle_bytes = work.points.len() * size_of::<Sample>();
        let (samples, poses) = (stream.array(particles.len() * particle_bytes)?, stream.array(size_of_val(own))?);
        let upload_of = |at: usize| {
            (bytemuck::cast_slice(&particles[at][..work.points.len()]), samples.lines(&(at..at + 1), particle_bytes))
        };
        let uploads = (0..particles.len()).map(upload_of);
        stream.upload(&uploads.chain([(bytemuck::cast_slice(own), poses.all())]).collect::<Vec<_>>())?;
        Ok(Self { slices, first_particle: own[0].particle as usize, samples, poses })
    }
}
