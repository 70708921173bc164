//! Matches particles against class averages.

use std::ops::Range;

use nilas_shaders::Kernel;
use nilas_shaders::params::{ClassifyParams, KernelCall};
use num_complex::Complex32;

use super::memory::{Array, View, chunk_ranges};
use super::stream::{Stream, ToU32};
use crate::Result;
use crate::steerable::{Candidate, Matches, Matching, MirroredPair, Probe, SHIFTS, USUAL_HARMONICS};

/// A workgroup of the shaders in `classify/` has this many threads.
const THREADS: usize = 128;
/// A dispatch takes at most this many probes, which keeps the screen responsive and stays within the limit on
/// workgroups.
const MAX_PROBES: usize = 16_384;
/// `peaks_by_thread.wgsl` is compiled for multiples of this many harmonics. Finer steps would waste less work, but take
/// longer to compile.
const HARMONICS_STEP: usize = 16;

/// All pieces of a batch of probes share these GPU arrays.
struct Batch<'a> {
    matching: &'a Matching<'a>,
    probes: Array,
    points: Array,
    blocks: Array,
    weights: Array,
    harmonic_starts: Array,
    phase_factors: Array,
    references: Array,
    offsets: Array,
    candidates: Array,
    sums: Array,
}

pub fn match_particles(stream: &mut Stream, matching: &Matching) -> Result<Matches> {
    // A search goes through these as its band widens, and they are compiled sooner together than in turn.
    let sizes = (HARMONICS_STEP..=USUAL_HARMONICS).step_by(HARMONICS_STEP);
    stream.context.pipelines.get(&stream.context, sizes.map(|it| Kernel::ClassPeaksByThread(it.to_u32())).collect())?;
    let batch = Batch::upload(stream, matching)?;
    let probe_bytes = batch.folded_bytes().max(batch.coefficient_bytes());
    for probes in chunk_ranges(matching.probes.len(), stream.lines_per_piece(probe_bytes).min(MAX_PROBES)) {
        batch.match_piece(stream, probes)?;
    }
    let candidates = stream.download(&batch.candidates.all())?;
    Ok(Matches { candidates, sums: if matching.wants_sums { stream.download(&batch.sums.all())? } else { Vec::new() } })
}

impl<'a> Batch<'a> {
    fn upload(stream: &mut Stream, matching: &'a Matching) -> Result<Self> {
        let (projection, phase_factors) = (matching.projection, matching.projection.phase_factors());
        let tables: [&[u8]; 8] = [
            bytemuck::cast_slice(matching.probes),
            bytemuck::cast_slice(&projection.points),
            bytemuck::cast_slice(&projection.blocks),
            bytemuck::cast_slice(&projection.weights),
            bytemuck::cast_slice(&projection.harmonic_starts),
            bytemuck::cast_slice(&phase_factors),
            bytemuck::cast_slice(matching.references),
            bytemuck::cast_slice(matching.offsets),
        ];
        let arrays = tables.iter().map(|bytes| stream.array(bytes.len())).collect::<Result<Vec<_>>>()?;
        stream.upload(&tables.into_iter().zip(arrays.iter().map(Array::all)).collect::<Vec<_>>())?;
        let mut arrays = arrays.into_iter();
        let [probes, points, blocks, weights, harmonic_starts, phase_factors, references, offsets] =
            tables.map(|_| arrays.next().expect("each table has an array"));
        let candidates = stream.array(matching.probes.len() * matching.candidates * size_of::<Candidate>())?;
        let sums = stream.zeros(size_of_val(matching.references))?;
        Ok(Self {
            matching,
            probes,
            points,
            blocks,
            weights,
            harmonic_starts,
            phase_factors,
            references,
            offsets,
            candidates,
            sums,
        })
    }

    fn folded_bytes(&self) -> usize {
        self.matching.projection.points.len() * SHIFTS * size_of::<MirroredPair>()
    }

    fn coefficient_bytes(&self) -> usize {
        self.matching.projection.coefficients() * SHIFTS * size_of::<Complex32>()
    }

    fn match_piece(&self, stream: &mut Stream, piece: Range<usize>) -> Result<()> {
        let (matching, projection, count) = (self.matching, self.matching.projection, piece.len());
        let particles =
            matching.probes[piece.start].particle as usize..matching.probes[piece.end - 1].particle as usize + 1;
        let (classes, params) = (matching.classes(), self.params(count, particles.start));
        let spectra = stream.uploaded_lines(&matching.spectra[particles], projection.points.len())?;
        let folded = stream.array(count * self.folded_bytes())?;
        let coefficients = stream.array(count * self.coefficient_bytes())?;
        let peaks = stream.array(count * classes * size_of::<f32>())?;
        let aligned =
            stream.array((count * matching.candidates * matching.aligned_length()).max(1) * size_of::<Complex32>())?;
        let probes = self.probes.lines(&piece, size_of::<Probe>());
        let candidates = self.candidates.lines(&piece, matching.candidates * size_of::<Candidate>());

        let mut run = |kernel: &dyn Fn(ClassifyParams) -> KernelCall, bindings: &[View], [x, y]: [usize; 2]| {
            stream.dispatch(kernel(params), bindings, [x, y, 1]);
        };
        let folding = [probes.clone(), self.points.all(), spectra.all(), folded.all()];
        run(&KernelCall::FoldSpectra, &folding, [(projection.points.len() * SHIFTS).div_ceil(THREADS), count]);
        let projecting = [self.blocks.all(), self.weights.all(), folded.all(), coefficients.all()];
        run(&KernelCall::ProjectOnBasis, &projecting, [(projection.blocks.len() * SHIFTS).div_ceil(THREADS), count]);
        let mut scoring = vec![probes, coefficients.all(), self.harmonic_starts.all(), self.phase_factors.all()];
        scoring.extend([self.references.all(), self.offsets.all(), peaks.all()]);
        let room = projection.harmonics().next_multiple_of(USUAL_HARMONICS).to_u32();
        if projection.harmonics() <= USUAL_HARMONICS {
            let held = projection.harmonics().next_multiple_of(HARMONICS_STEP).to_u32();
            let groups = [classes.div_ceil(THREADS / SHIFTS), count];
            run(&|params| KernelCall::ClassPeaksByThread(held, params), &scoring, groups);
        } else {
            run(&|params| KernelCall::ClassPeaks(room, params), &scoring, [classes, count]);
        }
        scoring.extend([candidates.clone(), aligned.all()]);
        run(&|params| KernelCall::ClassPosterior(room, params), &scoring, [matching.candidates, count]);
        if matching.wants_sums {
            let summing = [candidates, aligned.all(), self.sums.all()];
            run(&KernelCall::SumClasses, &summing, [projection.coefficients().div_ceil(THREADS), classes]);
        }
        Ok(())
    }

    fn params(&self, probes: usize, first_particle: usize) -> ClassifyParams {
        let Matching { projection, candidates, wants_sums, step, shift_precision, .. } = *self.matching;
        ClassifyParams {
            points: projection.points.len().to_u32(),
            blocks: projection.blocks.len().to_u32(),
            coefficients: projection.coefficients().to_u32(),
            harmonics: projection.harmonics().to_u32(),
            angles: projection.angles.to_u32(),
            classes: self.matching.classes().to_u32(),
            candidates: candidates.to_u32(),
            wants_sums: wants_sums.into(),
            step,
            shift_precision,
            probes: probes.to_u32(),
            first_particle: first_particle.to_u32(),
        }
    }
}
