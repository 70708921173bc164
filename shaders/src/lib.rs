//! This crate embeds the WGSL kernels in the binary and composes each from its source files.

mod butterfly;
pub mod constants;
mod fft;
pub mod map_view;
pub mod params;

pub use fft::{FftPass, Layout, Layouts, MAX_RADIX, prime_factors};

macro_rules! wgsl {
    ($($path:literal),+) => { concat!($(include_str!(concat!("../", $path, ".wgsl"))),+) };
}
use wgsl;

/// A movie's pixels are stored in this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// A pixel has 8 or 16 bits if it is an integer, and 32 if it is a float.
    pub bits: u32,
    pub is_signed: bool,
}

/// A kernel is one compute pipeline. Its WGSL file describes its bindings, its parameters and its grid, and
/// [`params::KernelCall`] pairs it with values for those parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    DecodeLzw,
    TryChunks,
    ChainChunks,
    CountEvents,
    SampleRows,
    FftPass(FftPass, Layouts),
    Modulate(Layouts),
    PairsToColumns,
    ColumnsToPairs,
    AddFiltered,
    CutSquares,
    AddPower,
    BinPower,
    GetPixels,
    SetPixels,
    MeasureBlocks,
    SumRows,
    SumColumns,
    Checkerboard,
    MatchTemplates,
    CutBoxes,
    CropColumns,
    FoldSpectra,
    ProjectOnBasis,
    /// This kernel and the next two have room for the given number of harmonics, which is a multiple of 16.
    ClassPeaks(u32),
    ClassPeaksByThread(u32),
    ClassPosterior(u32),
    SumClasses,
    SpreadSpectra,
    AddAligned,
    PadBoxes,
    NoiseLevels,
    CorrectSpectra,
    CutWindows,
    PackSamples,
    FitPoses,
    Backproject,
    AddCounts,
    SumFrames(Sample),
    CutTiles(Sample),
    GatherPatches,
    SubtractMean,
    SumOverFrames,
    Score,
    ScoreBySubgroups,
    Correlate,
    Warp(Sample),
    Convolve,
    /// This kernel needs subgroups, half precision and cooperative matrices.
    ConvolveMatrices,
    BandGradients,
    AddBands,
    Pool,
    Spread,
    ErrorSlopes,
    Adam,
    Copy,
    MultiplyAdd,
}

/// Returns the source that scores particles against classes, with workgroup memory for this many harmonics.
fn scoring(harmonics: u32) -> String {
    format!("const MAX_HARMONICS = {harmonics}u;\n") + wgsl!("classify/layout", "classify/probes", "classify/score")
}

/// Returns the source that gives a particle's CTF and noise.
fn weighting() -> String {
    wgsl!("sampling/layout", "sampling/transfer", "sampling/precision").into()
}

impl Kernel {
    pub fn source(&self) -> String {
        let body = match *self {
            Self::DecodeLzw => wgsl!("decode/bitstreams", "decode/lzw").into(),
            Self::TryChunks => wgsl!("decode/bitstreams", "decode/event_codes", "decode/try_chunks").into(),
            Self::ChainChunks => wgsl!("decode/bitstreams", "decode/event_codes", "decode/chain_chunks").into(),
            Self::CountEvents => wgsl!("decode/bitstreams", "decode/event_codes", "decode/count_events").into(),
            Self::SampleRows => wgsl!("motion/sample_rows").into(),
            Self::FftPass(pass, layouts) => layouts.source() + &pass.source(),
            Self::Modulate(layouts) => layouts.source() + wgsl!("fft/modulate"),
            Self::PairsToColumns | Self::ColumnsToPairs => wgsl!("fft/transpose").into(),
            Self::AddFiltered => wgsl!("spectrum/add_filtered").into(),
            Self::CutSquares => wgsl!("spectrum/cut_squares").into(),
            Self::AddPower => wgsl!("spectrum/add_power").into(),
            Self::BinPower => wgsl!("spectrum/bin_power").into(),
            Self::GetPixels | Self::SetPixels => {
                wgsl!("image/piece_params", "image/piece", "image/listed_pixels").into()
            }
            Self::MeasureBlocks => wgsl!("image/piece_params", "image/piece", "image/measure_blocks").into(),
            Self::SumRows | Self::SumColumns => {
                wgsl!("image/piece_params", "image/piece", "shared/sum_by_halves", "image/outliers").into()
            }
            Self::Checkerboard => wgsl!("image/piece", "image/checkerboard").into(),
            Self::MatchTemplates => wgsl!("particles/match_templates").into(),
            Self::CutBoxes => wgsl!("particles/cut_boxes").into(),
            Self::CropColumns => wgsl!("particles/crop_columns").into(),
            Self::FoldSpectra => wgsl!("classify/layout", "classify/probes", "classify/fold").into(),
            Self::ProjectOnBasis => wgsl!("classify/layout", "classify/project").into(),
            Self::SumClasses => wgsl!("classify/layout", "classify/sum_classes").into(),
            Self::ClassPeaks(harmonics) => scoring(harmonics) + wgsl!("classify/peaks"),
            Self::ClassPeaksByThread(harmonics) => {
                scoring(harmonics) + &repeated(wgsl!("classify/peaks_by_thread"), "$QUAD", harmonics as usize / 4)
            }
            Self::SpreadSpectra => wgsl!("classify/spread").into(),
            Self::AddAligned => wgsl!("classify/add_aligned").into(),
            Self::ClassPosterior(harmonics) => scoring(harmonics) + wgsl!("classify/posterior"),
            Self::PadBoxes => wgsl!("sampling/layout", "sampling/sum", "sampling/pad").into(),
            Self::NoiseLevels => wgsl!("sampling/layout", "sampling/sum", "sampling/transfer", "sampling/level").into(),
            Self::CorrectSpectra => weighting() + wgsl!("sampling/correct"),
            Self::CutWindows => wgsl!("sampling/layout", "sampling/window").into(),
            Self::PackSamples => weighting() + wgsl!("sampling/pack"),
            Self::FitPoses => wgsl!("slices/layout", "slices/fit").into(),
            Self::Backproject => wgsl!("slices/layout", "slices/fixed_point", "slices/backproject").into(),
            Self::AddCounts => wgsl!("slices/fixed_point", "slices/add_counts").into(),
            Self::SumFrames(sample) => sample.source() + wgsl!("motion/sum_frames"),
            Self::CutTiles(sample) => sample.source() + wgsl!("shared/frames", "motion/cut_tiles"),
            Self::GatherPatches => wgsl!("shared/patches", "motion/gather_patches").into(),
            Self::SubtractMean => wgsl!("shared/patches", "motion/subtract_mean").into(),
            Self::SumOverFrames | Self::Score => wgsl!("shared/patches", "shared/sum_by_halves", "motion/align").into(),
            Self::ScoreBySubgroups => wgsl!("shared/patches", "shared/sum_by_subgroups", "motion/align").into(),
            Self::Correlate => wgsl!("shared/patches", "motion/correlate").into(),
            Self::Warp(sample) => sample.source() + wgsl!("shared/frames", "motion/warp"),
            Self::Convolve => wgsl!("network/quads", "network/convolve").into(),
            Self::ConvolveMatrices => repeated(wgsl!("network/quads", "network/convolve_matrices"), "$ROW", 4),
            Self::BandGradients => wgsl!("network/quads", "network/gradient").into(),
            Self::AddBands => wgsl!("network/add_bands").into(),
            Self::Pool | Self::Spread => wgsl!("network/resample").into(),
            Self::ErrorSlopes => wgsl!("network/error").into(),
            Self::Adam => wgsl!("network/adam").into(),
            Self::Copy => wgsl!("microbenchmarks/copy").into(),
            Self::MultiplyAdd => wgsl!("microbenchmarks/multiply_add").into(),
        };
        let directives = if *self == Self::ConvolveMatrices { "enable f16, wgpu_cooperative_matrix;\n" } else { "" };
        [directives, &constants::source(), wgsl!("shared/common"), &body].concat()
    }

    /// Returns the name that the benchmark shows. Only an FFT's name says how the kernel is specialised.
    pub fn name(&self) -> String {
        match self {
            Self::FftPass(pass, Layouts { source: Layout::Complex, target: Layout::Complex }) => {
                format!("FftColumns {}", pass.length)
            }
            Self::FftPass(pass, _) => format!("FftRows {}", pass.length),
            _ => format!("{self:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
        }
    }

    pub fn entry_point(&self) -> &'static str {
        match self {
            Self::PairsToColumns => "to_columns",
            Self::ColumnsToPairs => "to_pairs",
            Self::SumOverFrames => "sum_over_frames",
            Self::Score | Self::ScoreBySubgroups => "score",
            Self::GetPixels => "get_pixels",
            Self::SetPixels => "set_pixels",
            Self::SumRows => "sum_rows",
            Self::SumColumns => "sum_columns",
            Self::Pool => "pool",
            Self::Spread => "spread",
            _ => "main",
        }
    }
}

impl Sample {
    fn source(self) -> String {
        format!("const SAMPLE_BITS = {}u;\nconst SAMPLE_IS_SIGNED = {};\n", self.bits, self.is_signed)
            + wgsl!("shared/counts")
    }
}

/// Repeats each line that contains `name` once for each number below `count`, with the number in place of `name`.
fn repeated(template: &str, name: &str, count: usize) -> String {
    let copies = |line: &str| {
        let numbers = 0..if line.contains(name) { count } else { 1 };
        numbers.map(|number| line.replace(name, &format!("{number}u"))).collect::<String>()
    };
    template.split_inclusive('\n').map(copies).collect()
}
