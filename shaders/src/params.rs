//! The parameters of each kernel, which the GPU receives as immediates (push constants).
//!
//! Each struct mirrors the `Params` of the WGSL file that it names, and that file explains the fields. A boolean is a
//! `u32` of 0 or 1, as WGSL cannot receive a `bool`. `tests/kernels.rs` checks that the two sides match.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::{FftPass, Kernel, Layouts, Sample};

/// This describes the memory layout of a parameter struct, in WGSL's terms.
#[derive(Debug, PartialEq, Eq)]
pub struct ParamsLayout {
    /// The scalar fields are in order. A nested Rust struct is flattened, as it is in WGSL.
    pub fields: Vec<Field>,
    pub size_bytes: usize,
}

/// A field is one scalar of a [`ParamsLayout`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub wgsl_type: &'static str,
    pub offset_bytes: usize,
}

/// A parameter struct may contain a type that has this trait.
trait Flatten {
    /// Lists the scalars of a value that has this name and offset in its struct.
    fn flatten(name: &str, offset_bytes: usize) -> Vec<Field>;
}

impl Flatten for u32 {
    fn flatten(name: &str, offset_bytes: usize) -> Vec<Field> {
        vec![Field { name: name.to_owned(), wgsl_type: "u32", offset_bytes }]
    }
}

impl Flatten for f32 {
    fn flatten(name: &str, offset_bytes: usize) -> Vec<Field> {
        vec![Field { name: name.to_owned(), wgsl_type: "f32", offset_bytes }]
    }
}

/// Defines each parameter struct, and pairs it with the kernels after its `for`. The match in
/// [`Kernel::params_layout`] does not compile until every kernel has exactly one struct.
macro_rules! kernel_params {
    ($(
        $(#[$doc:meta])*
        struct $params:ident for [$($kernel:ident $(($($option:ident: $option_type:ty),+))?),*] {
            $($field:ident: $type:ty),+ $(,)?
        }
    )+) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Pod, Zeroable)]
            pub struct $params { $(pub $field: $type),+ }

            impl Flatten for $params {
                fn flatten(_: &str, start: usize) -> Vec<Field> {
                    [$(<$type>::flatten(stringify!($field), start + offset_of!(Self, $field))),+].concat()
                }
            }
        )+

        /// A call is a [`Kernel`] together with its parameters. A dispatch takes this, so it cannot get another
        /// kernel's struct.
        #[derive(Clone, Copy, Debug)]
        pub enum KernelCall {
            $($($kernel($($($option_type,)+)? $params),)*)+
        }

        impl KernelCall {
            pub fn kernel(&self) -> Kernel {
                match *self {
                    $($(Self::$kernel($($($option,)+)? _) => Kernel::$kernel $(($($option),+))?,)*)+
                }
            }

            /// Returns the parameters as the bytes that the shader reads.
            pub fn params(&self) -> &[u8] {
                match self {
                    $($(Self::$kernel(.., params) => bytemuck::bytes_of(params),)*)+
                }
            }
        }

        impl Kernel {
            /// Describes the struct that this kernel's [`KernelCall`] carries.
            #[deny(unreachable_patterns)]
            pub fn params_layout(&self) -> ParamsLayout {
                match self {
                    $($(Self::$kernel { .. } => {
                        ParamsLayout { fields: $params::flatten("", 0), size_bytes: size_of::<$params>() }
                    })*)+
                }
            }
        }
    };
}

kernel_params! {
    /// These parameters are declared in `decode/lzw.wgsl`.
    struct LzwParams for [DecodeLzw] {
        height: u32,
        stored_row_bytes: u32,
        bytes_per_byte: u32,
        is_high_first: u32,
    }

    /// These parameters are declared in `decode/event_codes.wgsl`.
    struct EventParams for [TryChunks, ChainChunks, CountEvents] {
        run_bits: u32,
        horizontal_bits: u32,
        event_bits: u32,
        skip_bits: u32,
        sensor_width: u32,
        is_upsampled: u32,
        sample_bytes: u32,
    }

    /// These parameters are declared in `fft/lines.wgsl`.
    struct FftParams for [FftPass(pass: FftPass, layouts: Layouts), Modulate(layouts: Layouts)] {
        line_count: u32,
        source_line: u32,
        source_length: u32,
        target_line: u32,
        target_length: u32,
        height: u32,
        load_im: f32,
        store_re: f32,
        store_im: f32,
        first_unused: u32,
        unused_count: u32,
    }

    /// These parameters are declared in `fft/transpose.wgsl`.
    struct TransposeParams for [PairsToColumns, ColumnsToPairs] {
        width: u32,
        height: u32,
        first_row: u32,
        row_count: u32,
        first_column: u32,
        column_count: u32,
    }

    /// These parameters are declared in `spectrum/add_filtered.wgsl`.
    struct AddFilteredParams for [AddFiltered] {
        source_height: u32,
        target_height: u32,
        first_column: u32,
        step_x: f32,
        step_y: f32,
    }

    /// These parameters are declared in `spectrum/cut_squares.wgsl`.
    struct CutSquaresParams for [CutSquares] {
        width: u32,
        side: u32,
    }

    /// These parameters are declared in `spectrum/add_power.wgsl`.
    struct AddPowerParams for [AddPower] {
        side: u32,
        columns: u32,
        batch: u32,
    }

    /// These parameters are declared in `spectrum/bin_power.wgsl`.
    struct BinPowerParams for [BinPower] {
        values: u32,
        bins: u32,
    }

    /// These parameters are declared in `image/piece_params.wgsl`.
    struct PieceParams for [GetPixels, SetPixels, MeasureBlocks, SumRows, SumColumns] {
        width: u32,
        height: u32,
        first_bound_row: u32,
        first_row: u32,
        end_row: u32,
    }

    /// These parameters are declared in `image/checkerboard.wgsl`.
    struct CheckerboardParams for [Checkerboard] {
        piece: PieceParams,
        cell: u32,
    }

    /// These parameters are declared in `classify/spread.wgsl`.
    struct SpreadSpectraParams for [SpreadSpectra] {
        side: u32,
        points: u32,
    }

    /// These parameters are declared in `classify/add_aligned.wgsl`.
    struct AddAlignedParams for [AddAligned] {
        side: u32,
    }

    /// These parameters are declared in `particles/match_templates.wgsl`.
    struct MatchTemplatesParams for [MatchTemplates] {
        width: u32,
        height: u32,
        first_row: u32,
        rows: u32,
        side: u32,
        templates: u32,
    }

    /// These parameters are declared in `particles/cut_boxes.wgsl`.
    struct CutBoxesParams for [CutBoxes] {
        width: u32,
        height: u32,
        side: u32,
    }

    /// These parameters are declared in `particles/crop_columns.wgsl`.
    struct CropColumnsParams for [CropColumns] {
        side: u32,
        cropped_side: u32,
        columns: u32,
    }

    /// These parameters are declared in `classify/layout.wgsl`.
    struct ClassifyParams for [
        FoldSpectra, ProjectOnBasis, ClassPeaks(harmonics: u32), ClassPeaksByThread(harmonics: u32),
        ClassPosterior(harmonics: u32), SumClasses
    ] {
        points: u32,
        blocks: u32,
        coefficients: u32,
        harmonics: u32,
        angles: u32,
        classes: u32,
        candidates: u32,
        wants_sums: u32,
        step: f32,
        shift_precision: f32,
        probes: u32,
        first_particle: u32,
    }

    /// These parameters are declared in `motion/sample_rows.wgsl`.
    struct SampleRowsParams for [SampleRows] {
        row_bytes: u32,
        row_step: u32,
        sampled_bytes: u32,
    }

    /// These fields come first in the parameters of every kernel that includes `shared/counts.wgsl`.
    struct SlabParams for [] {
        width: u32,
        height: u32,
        has_gain: u32,
        gain_start: u32,
        frame_count: u32,
    }

    /// These parameters are declared in `motion/sum_frames.wgsl`.
    struct SumFramesParams for [SumFrames(sample: Sample)] {
        slab: SlabParams,
        top: u32,
    }

    /// These parameters are declared in `motion/cut_tiles.wgsl`.
    struct CutTilesParams for [CutTiles(sample: Sample)] {
        slab: SlabParams,
        side: u32,
    }

    /// These parameters are declared in `motion/warp.wgsl`.
    struct WarpParams for [Warp(sample: Sample)] {
        slab: SlabParams,
        canvas_width: u32,
        top: u32,
        row_count: u32,
        nodes_across: u32,
        node_count: u32,
        term_count: u32,
        is_first: u32,
    }

    /// These parameters are declared in `motion/gather_patches.wgsl`.
    struct GatherPatchesParams for [GatherPatches] {
        side: u32,
        columns: u32,
        patch_count: u32,
        frame_count: u32,
        first_frame: u32,
        batch_frames: u32,
        first_tile: u32,
    }

    /// These parameters are declared in `motion/subtract_mean.wgsl`.
    struct SubtractMeanParams for [SubtractMean] {
        patch_count: u32,
        frame_count: u32,
        first_frame: u32,
        end_frame: u32,
        fraction_of_sum: f32,
    }

    /// These parameters are declared in `motion/align.wgsl`.
    struct AlignParams for [SumOverFrames, Score, ScoreBySubgroups] {
        patch_count: u32,
        frame_count: u32,
        weighted_patches: u32,
        first_tile: u32,
        wants_power: u32,
    }

    /// These parameters are declared in `motion/correlate.wgsl`.
    struct CorrelateParams for [Correlate] {
        patch_count: u32,
        frame_count: u32,
        first_patch: u32,
        end_patch: u32,
        first_tile: u32,
        step: f32,
    }

    /// These parameters are declared in `network/convolve.wgsl`.
    struct ConvolveParams for [Convolve] {
        width: u32,
        height: u32,
        first_parameter: u32,
        inputs: u32,
        outputs: u32,
        leak: f32,
        is_backward: u32,
    }

    /// These parameters are declared in `network/convolve_matrices.wgsl`.
    struct ConvolveMatricesParams for [ConvolveMatrices] {
        width: u32,
        height: u32,
        first_parameter: u32,
        inputs: u32,
        outputs: u32,
        leak: f32,
    }

    /// These parameters are declared in `network/gradient.wgsl`.
    struct GradientParams for [BandGradients] {
        width: u32,
        height: u32,
        rows: u32,
        band_rows: u32,
        inputs: u32,
        outputs: u32,
        leak: f32,
    }

    /// These parameters are declared in `network/add_bands.wgsl`.
    struct AddBandsParams for [AddBands] {
        count: u32,
        bands: u32,
        first_parameter: u32,
    }

    /// These parameters are declared in `network/resample.wgsl`.
    struct ResampleParams for [Pool, Spread] {
        width: u32,
        height: u32,
        scale: f32,
    }

    /// These parameters are declared in `network/error.wgsl`.
    struct ErrorParams for [ErrorSlopes] {
        quads: u32,
        scale: f32,
    }

    /// These parameters are declared in `network/adam.wgsl`.
    struct AdamParams for [Adam] {
        quads: u32,
        step_size: f32,
        mean_decay: f32,
        square_decay: f32,
        epsilon: f32,
    }

    /// These parameters are declared in `slices/fit.wgsl`.
    struct FitParams for [FitPoses] {
        points: u32,
        first_particle: u32,
        radius: u32,
        max_steps: u32,
        origin_precision: f32,
        negligible_gain: f32,
    }

    /// These parameters are declared in `sampling/layout.wgsl`.
    struct SamplingParams for [PadBoxes, NoiseLevels, CorrectSpectra, CutWindows, PackSamples] {
        box_side: u32,
        padded_side: u32,
        columns: u32,
        corrected_side: u32,
        field_side: u32,
        points: u32,
        shells: u32,
        is_in_quadrature: u32,
        padded_extent_a: f32,
        extent_a: f32,
        blur_per_a: f32,
        shell_step_per_a: f32,
        level_start_per_a: f32,
        level_end_per_a: f32,
    }

    /// These parameters are declared in `slices/fixed_point.wgsl`.
    struct BackprojectParams for [Backproject, AddCounts] {
        points: u32,
        first_particle: u32,
        radius: u32,
        first_plane: u32,
        planes: u32,
    }

    /// These parameters are declared in `microbenchmarks/copy.wgsl`.
    struct CopyParams for [Copy] {
        count: u32,
    }

    /// These parameters are declared in `microbenchmarks/multiply_add.wgsl`.
    struct MultiplyAddParams for [MultiplyAdd] {
        iterations: u32,
        factor: f32,
    }
}
