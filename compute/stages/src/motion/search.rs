//! The exhaustive search for whole-frame shifts, at low resolution. It brings every frame close enough for the
//! refinement to converge, however far the stage drifted or jumped.

use std::borrow::Cow;
use std::f32::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::Size;
use nilas_kernels::cpu::fft::{FftScratch, RealFft, frequency, index_of};
use nilas_kernels::tiles::{LANES, Patch, TileSpectra, lane_frequency};
use num_complex::Complex32;
use rayon::prelude::*;

use super::exposure::Exposure;
use super::tiling::Tiling;

/// The search uses frequencies up to this resolution.
pub const BAND_A: f64 = 16.0;
const MAX_PATCHES: usize = 96;
const SAMPLED_TILES: usize = 48;
/// The cross-correlation map has this size, and spans one tile.
const MAP_SIDE: usize = 128;
/// Frames are first aligned in groups of about this many e/Å², which is enough to see the specimen.
const GROUP_DOSE: f64 = 1.0;
/// The prior on the step between frames has this scale. Its tails are heavy, so clear evidence of a jump wins.
const TYPICAL_STEP_A: f32 = 4.0;
/// Neighbouring frames can be aligned only if their common signal reaches this many standard deviations.
const MIN_SIGNIFICANCE: f32 = 5.0;

type Coefficients = Vec<Complex32>;
/// A group is the sum of some frames, which are often only one.
type Group<'a> = Cow<'a, [Complex32]>;

/// Returns each frame's displacement from the first in Å, or `None` if the frames have nothing in common.
pub fn search_drift(
    spectra: &mut dyn TileSpectra,
    tiling: &Tiling,
    exposure: &Exposure,
    tiles: &[usize],
) -> nilas_kernels::Result<Option<Vec<[f64; 2]>>> {
    let (frequencies, frames) = read_frames(spectra, tiling, tiles, exposure.frames.len())?;
    let sizes = group_sizes(&exposure.elapsed());
    let mut rest = frames.as_slice();
    let groups: Vec<_> =
        sizes.iter().map(|&size| sum(rest.split_off(..size).expect("groups divide the frames"))).collect();
    let Some(search) = Search::new(frequencies, &groups, frames.len(), tiling.side_a() as f32) else { return Ok(None) };
    let by_group = search.track(&groups, &sizes);
    let mut path: Vec<_> = by_group.iter().zip(&sizes).flat_map(|(&moved, &size)| vec![moved; size]).collect();
    search.realign_frames(&frames, &mut path);
    Ok(Some(path.iter().map(|moved| [0, 1].map(|axis| f64::from(moved[axis] - path[0][axis]))).collect()))
}

/// Returns the usable frequencies, and each frame's coefficients as `[tile][frequency]`.
fn read_frames(
    spectra: &mut dyn TileSpectra,
    tiling: &Tiling,
    tiles: &[usize],
    frame_count: usize,
) -> nilas_kernels::Result<(Vec<[i32; 2]>, Vec<Coefficients>)> {
    let (all, patch_count) = (tiles.len(), tiling.patches_within(BAND_A).min(MAX_PATCHES));
    let tiles: Vec<_> = (0..all.min(SAMPLED_TILES)).map(|at| tiles[at * all / all.min(SAMPLED_TILES)]).collect();
    let patches: Vec<Patch> = spectra.coefficients(&tiles, patch_count)?;
    let usable = |patch| {
        (0..LANES).zip(tiling.usable_radii(patch)).filter_map(move |(lane, radius)| radius.map(|_| (patch, lane)))
    };
    let lanes: Vec<_> = (0..patch_count).flat_map(usable).collect();
    let mut frames = Vec::from_iter((0..frame_count).map(|_| Vec::with_capacity(tiles.len() * lanes.len())));
    // The patches are read in the order in which they lie in memory.
    for tile in patches.chunks(patch_count * frame_count) {
        for lanes in lanes.chunk_by(|a, b| a.0 == b.0) {
            for (values, patch) in frames.iter_mut().zip(&tile[lanes[0].0 * frame_count..]) {
                values.extend(lanes.iter().map(|&(_, lane)| Complex32::new(patch.re[lane], patch.im[lane])));
            }
        }
    }
    let frequencies = lanes.iter().map(|&(patch, lane)| lane_frequency(tiling.patches[patch], lane)).collect();
    Ok((frequencies, frames))
}

/// Divides the frames into at least two groups, of as equal a length as possible, and returns their lengths.
fn group_sizes(elapsed: &[f64]) -> Vec<usize> {
    let frames = elapsed.len();
    let groups = ((elapsed[frames - 1] / GROUP_DOSE) as usize + 1).clamp(2, frames);
    (0..groups).map(|group| (group + 1) * frames / groups - group * frames / groups).collect()
}

fn sum(frames: &[Coefficients]) -> Group<'_> {
    let mut sum = Cow::from(&frames[0]);
    for frame in &frames[1..] {
        sum.to_mut().iter_mut().zip(frame).for_each(|(sum, value)| *sum += value);
    }
    sum
}

struct Search {
    /// The frequency of each coefficient is in cycles per tile.
    frequencies: Vec<[i32; 2]>,
    /// This holds the signal's and the noise's power in one frame, at each frequency.
    powers: Vec<[f32; 2]>,
    side_a: f32,
    fft: RealFft,
}

impl Search {
    /// Measures the signal as the cross-power of neighbouring groups, which needs no alignment. Returns `None` if it is
    /// not significant.
    fn new(frequencies: Vec<[i32; 2]>, groups: &[Group], frame_count: usize, side_a: f32) -> Option<Self> {
        let shells: Vec<_> = frequencies.iter().map(|&[x, y]| ((x * x + y * y) as f32).sqrt() as usize / 2).collect();
        let shell_count = shells.iter().max()? + 1;
        let totals_of_pair = |pair: &[Group]| {
            let mut totals = vec![[0.0_f64; 3]; shell_count];
            let [shared, own] = [&pair[0], &pair[1]].map(|other| cross_spectrum(other, &pair[1], shells.len()));
            for ((&shell, shared), own) in shells.iter().zip(shared).zip(own) {
                let terms = [shared.re, own.re, (pair[0].len() / shells.len()) as f32];
                totals[shell] = std::array::from_fn(|term| totals[shell][term] + f64::from(terms[term]));
            }
            totals
        };
        let pairs: Vec<_> = groups.par_windows(2).map(totals_of_pair).collect();
        let totals: Vec<_> = (0..shell_count)
            .map(|shell| [0, 1, 2].map(|term| pairs.iter().map(|pair| pair[shell][term]).sum::<f64>()))
            .collect();
        let scores = totals
            .iter()
            .filter(|[_, own, _]| *own > 0.0)
            .map(|[shared, own, count]| shared / own * (2.0 * count).sqrt());
        // The significance is taken up to whichever radius maximises it, as fast motion leaves only the first shells
        // correlated.
        let running = scores.scan(0.0, |sum, score| Some(*sum + score).inspect(|&next| *sum = next));
        let significance = running.zip(1..).map(|(sum, count)| sum / f64::from(count).sqrt()).fold(0.0, f64::max);
        let size = frame_count as f64 / groups.len() as f64;
        let powers_of = |&shell: &usize| {
            let [shared, own, count] = totals[shell];
            let signal = shared.clamp(0.0, 0.99 * own);
            [signal / (size * size), (own - signal) / size].map(|power| (power / count) as f32)
        };
        let (powers, fft) = (shells.iter().map(powers_of).collect(), RealFft::new(Size::square(MAP_SIDE)));
        (significance as f32 >= MIN_SIGNIFICANCE).then_some(Self { frequencies, powers, side_a, fft })
    }

    /// Aligns each group to the sum of those before it.
    fn track(&self, groups: &[Group], sizes: &[usize]) -> Vec<[f32; 2]> {
        let (mut reference, mut frames_so_far, mut path) = (groups[0].to_vec(), sizes[0], vec![[0.0; 2]]);
        for (group, size) in groups.iter().zip(sizes).skip(1) {
            let moved = self.likeliest(&reference, frames_so_far, group, &path[path.len() - 1..]);
            self.add_shifted(&mut reference, group, moved, 1.0);
            path.push(moved);
            frames_so_far += size;
        }
        path
    }

    /// Aligns each frame to the sum of all the others.
    fn realign_frames(&self, frames: &[Coefficients], path: &mut Vec<[f32; 2]>) {
        let mut all = vec![Complex32::ZERO; frames[0].len()];
        frames.iter().zip(path.iter()).for_each(|(frame, &moved)| self.add_shifted(&mut all, frame, moved, 1.0));
        let improved = |(at, frame): (usize, &Coefficients)| {
            let mut others = all.clone();
            self.add_shifted(&mut others, frame, path[at], -1.0);
            let neighbours: Vec<_> =
                [at.wrapping_sub(1), at + 1].iter().filter_map(|&near| path.get(near).copied()).collect();
            self.likeliest(&others, frames.len() - 1, frame, &neighbours)
        };
        *path = frames.par_iter().enumerate().map(improved).collect();
    }

    fn add_shifted(&self, sum: &mut [Complex32], frame: &[Complex32], moved: [f32; 2], sign: f32) {
        let factor =
            |&[x, y]: &[i32; 2]| sign * Complex32::cis(TAU * (x as f32 * moved[0] + y as f32 * moved[1]) / self.side_a);
        let factors: Vec<_> = self.frequencies.iter().map(factor).collect();
        for (sums, values) in sum.chunks_mut(factors.len()).zip(frame.chunks(factors.len())) {
            dispatch!(Level::new(), simd => add_products(simd, sums, values, &factors, |it| it));
        }
    }

    /// Returns the displacement with the highest posterior, given where the frame's neighbours in time are.
    fn likeliest(
        &self,
        reference: &[Complex32],
        reference_frames: usize,
        frame: &[Complex32],
        neighbours: &[[f32; 2]],
    ) -> [f32; 2] {
        let map = self.log_likelihoods(reference, reference_frames, frame);
        let spacing = self.side_a / MAP_SIDE as f32;
        // The map repeats with the tile, so each cell stands for its copy that is nearest to a neighbour.
        let home = neighbours[0].map(|part| (part / spacing).round() as isize);
        let at = |cell: [isize; 2]| {
            map[cell[1].rem_euclid(MAP_SIDE as isize) as usize * MAP_SIDE
                + cell[0].rem_euclid(MAP_SIDE as isize) as usize]
        };
        let log_prior = |cell: [isize; 2]| {
            let square =
                |near: &[f32; 2]| (0..2).map(|axis| (cell[axis] as f32 * spacing - near[axis]).powi(2)).sum::<f32>();
            neighbours.iter().map(|near| -1.5 * (square(near) / TYPICAL_STEP_A.powi(2)).ln_1p()).sum::<f32>()
        };
        let mut best = (home, at(home) + log_prior(home));
        for index in 0..MAP_SIDE * MAP_SIDE {
            let cell =
                [home[0] + frequency(index % MAP_SIDE, MAP_SIDE), home[1] + frequency(index / MAP_SIDE, MAP_SIDE)];
            if at(cell) > best.1 && at(cell) + log_prior(cell) > best.1 {
                best = (cell, at(cell) + log_prior(cell));
            }
        }
        [0, 1].map(|axis| {
            let [before, after] = [-1, 1].map(|step| {
                let mut cell = best.0;
                cell[axis] += step;
                at(cell) + log_prior(cell)
            });
            let curvature = (2.0 * best.1 - before - after).max(f32::MIN_POSITIVE);
            (best.0[axis] as f32 + (0.5 * (after - before) / curvature).clamp(-0.5, 0.5)) * spacing
        })
    }

    fn log_likelihoods(&self, reference: &[Complex32], reference_frames: usize, frame: &[Complex32]) -> Vec<f32> {
        let mut spectrum = vec![Complex32::ZERO; (MAP_SIDE / 2) * MAP_SIDE];
        let cross = cross_spectrum(reference, frame, self.frequencies.len());
        for ((&[kx, ky], &[signal, noise]), cross) in self.frequencies.iter().zip(&self.powers).zip(cross) {
            if signal > 0.0 {
                let weight = signal / noise / (noise + (reference_frames + 1) as f32 * signal);
                spectrum[kx as usize * MAP_SIDE + index_of(ky as isize, MAP_SIDE)] = cross * weight;
            }
        }
        let mut map = vec![0.0; MAP_SIDE * MAP_SIDE];
        self.fft.inverse_serial(&mut spectrum, &mut map, 1.0, &mut FftScratch::default());
        map
    }
}

/// Returns `Σ_tile conj(a) · b` at each frequency.
fn cross_spectrum(a: &[Complex32], b: &[Complex32], length: usize) -> Coefficients {
    let mut sums = vec![Complex32::ZERO; length];
    for (a, b) in a.chunks(length).zip(b.chunks(length)) {
        dispatch!(Level::new(), simd => add_products(simd, &mut sums, a, b, |it| it.conj()));
    }
    sums
}

/// Adds `change(a) · b` to each sum.
#[simd]
fn add_products<S: Simd, F: Fn(Complex32) -> Complex32>(
    _: S,
    sums: &mut [Complex32],
    a: &[Complex32],
    b: &[Complex32],
    change: F,
) {
    for ((sum, &a), b) in sums.iter_mut().zip(a).zip(b) {
        *sum += change(a) * b;
    }
}
