//! Every kernel validates in naga, translates to Metal and HLSL as wgpu does it on macOS and Windows, and declares the
//! same parameters as its Rust struct.

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, Scalar, ShaderStage, TypeInner};
use nilas_shaders::params::{Field, ParamsLayout};
use nilas_shaders::{FftPass, Kernel, Layout, Layouts, MAX_RADIX, Sample};

/// Defines `kernels()`. Its `match` does not compile until a new variant is listed.
macro_rules! every_kernel {
    ($($plain:ident),+; $($specialised:ident => $cases:expr),+ $(,)?) => {
        fn kernels() -> Vec<Kernel> {
            let _is_listed = |kernel: Kernel| match kernel {
                $(Kernel::$plain)|+ | $(Kernel::$specialised(..))|+ => (),
            };
            let mut kernels = vec![$(Kernel::$plain),+];
            $(kernels.extend($cases);)+
            kernels
        }
    };
}

every_kernel! {
    DecodeLzw, TryChunks, ChainChunks, CountEvents, SampleRows, Copy, MultiplyAdd,
    PairsToColumns, ColumnsToPairs, AddFiltered, CutSquares, AddPower, BinPower,
    MatchTemplates, CutBoxes, CropColumns,
    GetPixels, SetPixels, MeasureBlocks, SumRows, SumColumns, Checkerboard,
    FoldSpectra, ProjectOnBasis, SumClasses, SpreadSpectra, AddAligned,
    PadBoxes, NoiseLevels, CorrectSpectra, CutWindows, PackSamples,
    FitPoses, Backproject, AddCounts,
    GatherPatches, SubtractMean, SumOverFrames, Score, ScoreBySubgroups, Correlate,
    Convolve, ConvolveMatrices, BandGradients, AddBands, Pool, Spread, ErrorSlopes, Adam;
    FftPass => fft_passes(),
    ClassPeaks => [Kernel::ClassPeaks(128)],
    ClassPeaksByThread => [16, 64].map(Kernel::ClassPeaksByThread),
    ClassPosterior => [64, 128].map(Kernel::ClassPosterior),
    Modulate => LAYOUTS.map(Kernel::Modulate),
    SumFrames => SAMPLES.map(Kernel::SumFrames),
    CutTiles => SAMPLES.map(Kernel::CutTiles),
    Warp => SAMPLES.map(Kernel::Warp),
}

const FAST_PATHS: [Kernel; 2] = [Kernel::ScoreBySubgroups, Kernel::ConvolveMatrices];

const LAYOUTS: [Layouts; 3] = [
    Layouts { source: Layout::Complex, target: Layout::Complex },
    Layouts { source: Layout::RealRows, target: Layout::Complex },
    Layouts { source: Layout::Complex, target: Layout::RealRows },
];

const SAMPLES: [Sample; 5] = [
    Sample { bits: 8, is_signed: false },
    Sample { bits: 8, is_signed: true },
    Sample { bits: 16, is_signed: false },
    Sample { bits: 16, is_signed: true },
    Sample { bits: 32, is_signed: false },
];

/// Lists passes that between them cover every butterfly, the plain sums of large primes, and both passes of a long
/// line.
fn fft_passes() -> impl Iterator<Item = Kernel> {
    let pass = |length, points, span| FftPass::new(length, points, span, 48 << 10, 512).unwrap();
    let (whole, part) = (|points| pass(points, points, 1), |points, span| pass(90 * 128, points, span));
    let lengths = [4096, 2 * 3 * 5 * 7, 4092, 17 * MAX_RADIX];
    let passes = lengths.map(whole).into_iter().chain([part(90, 1), part(128, 90)]);
    passes.flat_map(|pass| LAYOUTS.map(|layouts| Kernel::FftPass(pass, layouts)))
}

#[test]
fn every_kernel_validates_and_translates_to_metal_and_hlsl() {
    for kernel in kernels().into_iter().filter(|kernel| !FAST_PATHS.contains(kernel)) {
        // Immediates are the only capability that Nilas requires of an adapter.
        let (module, info) = validated(kernel, Capabilities::IMMEDIATES);
        let entry_point = Some((ShaderStage::Compute, kernel.entry_point().to_owned()));
        let metal = to_metal(&module, &info, entry_point.clone()).unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
        let hlsl = to_hlsl(&module, &info, entry_point).unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
        assert_eq!([metal.matches("kernel void ").count(), hlsl.matches("[numthreads(").count()], [1, 1], "{kernel:?}");
    }
}

#[test]
fn the_fast_paths_validate_with_what_they_ask_for() {
    let required = Capabilities::SUBGROUP | Capabilities::SHADER_FLOAT16 | Capabilities::COOPERATIVE_MATRIX;
    for kernel in FAST_PATHS {
        let (module, _) = validated(kernel, Capabilities::IMMEDIATES | required);
        assert!(module.entry_points.iter().any(|entry| entry.name == kernel.entry_point()));
    }
}

#[test]
fn every_kernel_declares_the_parameters_of_its_rust_struct() {
    for kernel in kernels() {
        let (module, _) = validated(kernel, Capabilities::all());
        let immediates = module.global_variables.iter().filter(|(_, global)| global.space == AddressSpace::Immediate);
        let in_wgsl: Vec<_> = immediates.map(|(_, global)| layout_of(&module, global.ty)).collect();
        assert_eq!(in_wgsl, [kernel.params_layout()], "{kernel:?}: WGSL is on the left, Rust on the right");
    }
}

fn layout_of(module: &Module, params: naga::Handle<naga::Type>) -> ParamsLayout {
    let TypeInner::Struct { members, span } = &module.types[params].inner else {
        panic!("the parameters should be a struct, not {:?}", module.types[params]);
    };
    let field = |member: &naga::StructMember| Field {
        name: member.name.clone().unwrap(),
        wgsl_type: match module.types[member.ty].inner {
            TypeInner::Scalar(Scalar::U32) => "u32",
            TypeInner::Scalar(Scalar::F32) => "f32",
            _ => "neither u32 nor f32",
        },
        offset_bytes: member.offset as usize,
    };
    ParamsLayout { fields: members.iter().map(field).collect(), size_bytes: *span as usize }
}

fn validated(kernel: Kernel, capabilities: Capabilities) -> (Module, ModuleInfo) {
    let source = kernel.source();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)));
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)));
    (module, info)
}

type EntryPoint = Option<(ShaderStage, String)>;
type Translated = Result<String, Box<dyn std::error::Error>>;

fn to_metal(module: &Module, info: &ModuleInfo, entry_point: EntryPoint) -> Translated {
    // Metal 2.0 is the version of macOS 10.13.
    let options = msl::Options { lang_version: (2, 0), ..Default::default() };
    let pipeline = msl::PipelineOptions { entry_point, ..Default::default() };
    let (text, translation) = msl::write_string(module, info, &options, &pipeline)?;
    translation.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

/// Translates for shader model 5.1, which is the default and the highest that Windows's own compiler accepts.
fn to_hlsl(module: &Module, info: &ModuleInfo, entry_point: EntryPoint) -> Translated {
    let immediates_target = Some(hlsl::BindTarget { space: 1, ..Default::default() });
    let options = hlsl::Options { immediates_target, ..Default::default() };
    let (mut text, pipeline) = (String::new(), hlsl::PipelineOptions { entry_point });
    let reflection = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    reflection.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}
