//! Compares every GPU kernel with its CPU twin on the best available adapter, which may be lavapipe.

mod averaging;
mod decode;
mod image;
mod sampling;
mod slices;
mod steerable;

use std::borrow::Cow;
use std::sync::Arc;

use nilas_formats::{Image, Movie, SampleType, Size};
use num_complex::Complex32;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Caps, Gpu};
use crate::cpu::Cpu;
use crate::matching::{RANK, Templates};
use crate::power::Bins;
use crate::summation::{FILTER_LENGTH, NODE_SPACING, SumOutput, Summation, WarpedFrame, node_counts};
use crate::tiles::{LANES, Patch, References, Tile, TileFrame, TileLayout, Weights};
use crate::{DefectMask, Device, DeviceOptions, Error, Repair};

/// Opens a GPU with adjusted capabilities, or returns `None` if there is no adapter. CI sets `NILAS_REQUIRE_GPU`, so
/// that these tests cannot be skipped there.
fn gpu_with(adjust: impl FnOnce(&mut Caps)) -> Option<Gpu> {
    let gpu = Gpu::open_with("gpu0", &DeviceOptions::default(), adjust);
    assert!(gpu.is_ok() || std::env::var_os("NILAS_REQUIRE_GPU").is_none(), "there is no GPU adapter");
    gpu.inspect_err(|error| eprintln!("skipped: {error}")).ok()
}

fn gpu() -> Option<Gpu> {
    gpu_with(|_| ())
}

/// Opens a GPU with no fast paths and with so little memory that arrays are split, sums take several passes and frames
/// come from the host.
fn constrained_gpu() -> Option<Gpu> {
    gpu_with(|caps| {
        (caps.piece_bytes, caps.binding_bytes) = (100_000, 100_000);
        (caps.budget_bytes, caps.workgroup_bytes) = (1_900_000, 2048);
        (caps.has_subgroups, caps.has_matrices) = (false, false);
    })
}

fn noise(size: Size) -> Image {
    let mut random = ChaCha8Rng::seed_from_u64(size.area() as u64);
    Image::from_fn(size, |_, _| random.random_range(-1.0..1.0))
}

/// Asserts that the largest difference is at most `tolerance` times the root mean square of the expected values.
#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}");
    let rms = (expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / expected.len() as f64).sqrt();
    let worst = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(rms > 0.0 && worst <= tolerance * rms, "{what:?}: off by {worst}, against {rms}");
}

/// Computes a spectrum with rustfft alone, by a complex transform of every row and then of every column.
fn reference_spectrum(image: &Image) -> Vec<Complex32> {
    let (Size { width, height }, mut planner) = (image.size, rustfft::FftPlanner::new());
    let mut rows: Vec<_> = image.pixels.iter().map(Complex32::from).collect();
    planner.plan_fft_forward(width).process(&mut rows);
    let mut columns: Vec<_> = (0..(width / 2 + 1) * height).map(|at| rows[at % height * width + at / height]).collect();
    planner.plan_fft_forward(height).process(&mut columns);
    columns
}

fn check_fft(device: &dyn Device, size: Size) {
    let image = noise(size);
    let spectrum = device.spectrum(&image).unwrap();
    assert_close(bytemuck::cast_slice(&spectrum.values), bytemuck::cast_slice(&reference_spectrum(&image)), 2e-5, size);
    assert_close(&device.resample(&image, size).unwrap().pixels, &image.pixels, 2e-5, size);
}

const AWKWARD_SIZES: [(usize, usize); 5] = [(1, 1), (2, 7), (91, 64), (331, 257), (480, 323)];

#[test]
fn cpu_fft_matches_rustfft() {
    AWKWARD_SIZES.iter().for_each(|&(width, height)| check_fft(&Cpu::default(), Size::new(width, height)));
}

#[test]
fn fft_matches_rustfft_at_odd_and_prime_sizes_and_in_pieces() {
    for gpu in [gpu(), constrained_gpu()].into_iter().flatten() {
        AWKWARD_SIZES.iter().for_each(|&(width, height)| check_fft(&gpu, Size::new(width, height)));
    }
}

#[test]
fn fft_matches_rustfft_at_every_camera_size() {
    let Some(gpu) = gpu() else { return };
    for (width, height) in [(5760, 4092), (3838, 3710), (4096, 4096), (11520, 8184), (7676, 18), (18, 7420), (4093, 18)]
    {
        check_fft(&gpu, Size::new(width, height));
    }
}

#[test]
fn cropping_keeps_a_slow_wave_and_drops_a_fast_one() {
    let wave = |x: f32, y: f32| 5.0 + (std::f32::consts::TAU * (3.0 * x - 2.0 * y) + 1.0).cos();
    let image = Image::from_fn(Size::new(90, 64), |x, y| wave(x as f32 / 90.0, y as f32 / 64.0) + (x % 2) as f32 - 0.5);
    let expected = Image::from_fn(Size::new(40, 21), |x, y| wave(x as f32 / 40.0, y as f32 / 21.0));
    let devices = gpu().map(|gpu| Box::new(gpu) as Box<dyn Device>).into_iter().chain([Box::new(Cpu::default()) as _]);
    for device in devices {
        assert_close(&device.resample(&image, expected.size).unwrap().pixels, &expected.pixels, 1e-5, device.info());
    }
}

#[test]
fn power_spectra_agree_and_give_white_noise_its_variance() {
    let (image, corners) = (noise(Size::new(301, 200)), [[0, 0], [100, 0], [211, 0], [7, 70], [150, 110]]);
    let expected = Cpu::default().mean_power_spectrum(&image, 90, &corners).unwrap();
    assert!((expected.mean() * 3.0 - 1.0).abs() < 0.03);
    for gpu in [gpu(), constrained_gpu()].into_iter().flatten() {
        assert_close(&gpu.mean_power_spectrum(&image, 90, &corners).unwrap().pixels, &expected.pixels, 1e-4, "power");
    }
}

#[test]
fn each_tiles_bins_hold_the_power_of_their_members() {
    let (image, corners) = (noise(Size::new(301, 200)), [[0, 0], [100, 0], [211, 0], [7, 70], [150, 110]]);
    // Of the 70 bins, the last is empty. The first column holds the zero frequency, and is in none.
    let pairs: Vec<_> = (90..46 * 90).map(|index| [index, index * 7 % 69]).collect();
    let of_tile = |corner: &[usize; 2]| {
        let (sum, mut bins) = (
            Cpu::default()
                .load_image(Cow::Borrowed(&image))
                .unwrap()
                .tile_power(90, &[*corner], &Bins::default())
                .unwrap()
                .sum,
            [0.0; 70],
        );
        pairs.iter().for_each(|&[index, bin]| bins[bin as usize] += sum[index as usize]);
        bins
    };
    let expected: Vec<f32> = corners.iter().flat_map(of_tile).collect();
    let gpus = [gpu(), constrained_gpu()].into_iter().flatten().map(|gpu| Box::new(gpu) as Box<dyn Device>);
    for device in gpus.chain([Box::new(Cpu::default()) as _]) {
        let power =
            device.load_image(Cow::Borrowed(&image)).unwrap().tile_power(90, &corners, &Bins::new(70, &pairs)).unwrap();
        assert_close(&power.binned, &expected, 1e-4, device.info());
    }
}

#[test]
fn matches_agree_and_find_a_template_where_it_lies() {
    let (side, mut random) = (11, ChaCha8Rng::seed_from_u64(2));
    for rank in [5, RANK] {
        let mut value = || random.random_range(-1.0_f32..1.0);
        let basis: Vec<_> = (0..rank).map(|_| Image::from_fn(Size::square(side), |_, _| value())).collect();
        let mixtures: Vec<[f32; RANK]> = (0..7).map(|_| std::array::from_fn(|_| value())).collect();
        let (templates, mut image) = (Templates { basis: &basis, mixtures: &mixtures }, noise(Size::new(251, 140)));
        for (basis, amount) in basis.iter().zip(mixtures[6]) {
            for (at, value) in basis.pixels.iter().enumerate() {
                image.pixels[(60 + at / side) * 251 + 113 + at % side] += amount * value;
            }
        }
        let expected = Cpu::default().match_templates(&image, &templates).unwrap();
        let (at, best) = expected.iter().enumerate().max_by(|a, b| a.1.score.total_cmp(&b.1.score)).unwrap();
        assert_eq!((at % 251, at / 251, best.template), (118, 65, 6));
        for gpu in [gpu(), constrained_gpu()].into_iter().flatten() {
            let found = gpu.match_templates(&image, &templates).unwrap();
            let [a, b] = [&found, &expected].map(|all| all.iter().map(|one| one.score).collect::<Vec<_>>());
            assert_close(&a, &b, 1e-4, rank);
            assert!(found.iter().zip(&expected).filter(|(a, b)| a.template != b.template).count() < 5);
        }
    }
}

#[test]
fn boxes_agree_in_any_order_and_over_the_edges() {
    let (image, cpu) = (noise(Size::new(301, 200)), Cpu::default());
    let corners = [[280, 170], [-9, -20], [100, 130], [7, 63], [150, 64], [40, 2]];
    let whole = cpu.load_image(Cow::Borrowed(&image)).unwrap().cut_boxes(&corners, 48, 48).unwrap();
    assert_eq!(whole[1], Image::from_fn(Size::square(48), |x, y| image.at(x.saturating_sub(9), y.saturating_sub(20))));
    for cropped_side in [48, 20] {
        let devices = [gpu(), constrained_gpu()].into_iter().flatten().map(|gpu| Box::new(gpu) as Box<dyn Device>);
        for device in devices.chain([Box::new(Cpu::default()) as _]) {
            let boxes =
                device.load_image(Cow::Borrowed(&image)).unwrap().cut_boxes(&corners, 48, cropped_side).unwrap();
            assert_eq!(boxes.len(), whole.len());
            for (found, whole) in boxes.iter().zip(&whole) {
                let expected = cpu.resample(whole, Size::square(cropped_side)).unwrap();
                assert_close(&found.pixels, &expected.pixels, 1e-4, device.info());
            }
        }
    }
}

const FRAME: Size = Size::new(203, 301);
const FRAME_COUNT: usize = 5;

/// Makes a movie of random counts, a gain, and defects that include a dead area too wide for any donor to reach.
fn scene(sample_type: SampleType) -> (Movie, Arc<Image>, Repair) {
    let (mut movie, mut random) = (Movie::zeros(FRAME, sample_type, FRAME_COUNT), ChaCha8Rng::seed_from_u64(1));
    for frame in &mut movie.frames {
        match sample_type {
            SampleType::F32 => bytemuck::cast_slice_mut(frame.bytes_mut()).fill_with(|| random.random::<f32>()),
            _ => random.fill(frame.bytes_mut()),
        }
    }
    let mut defects = DefectMask::new(FRAME);
    let is_bad =
        |x: usize, y: usize| x == 17 || y == 256 || (x * 7 + y * 13).is_multiple_of(101) || (x / 12, y / 12) == (5, 5);
    (0..FRAME.area())
        .filter(|index| is_bad(index % FRAME.width, index / FRAME.width))
        .for_each(|index| defects.insert(index));
    let frame_means = (0..FRAME_COUNT).map(|frame| movie.image(frame).mean() as f32).collect();
    (movie, Arc::new(Image::from_fn(FRAME, |_, _| random.random_range(0.5..1.5))), Repair { defects, frame_means })
}

/// Runs `work` on the CPU, the normal GPU and the constrained GPU, and compares the results.
fn compare(tolerance: f64, work: impl Fn(&dyn Device) -> Vec<Vec<f32>>) {
    let expected = work(&Cpu::default());
    for gpu in [gpu(), constrained_gpu()].into_iter().flatten() {
        let found = work(&gpu);
        for (at, expected) in expected.iter().enumerate() {
            assert_close(&found[at], expected, tolerance, at);
        }
    }
}

#[test]
fn unaligned_sums_agree_for_every_sample_type() {
    compare(1e-5, |device| {
        let sum = |sample_type| {
            let (movie, gain, _) = scene(sample_type);
            let gain = (sample_type != SampleType::I16).then_some(&gain);
            device
                .load_movie((&movie).into(), gain)
                .unwrap()
                .sum_frames(&[0, 2, 3, 4], 7..300)
                .unwrap()
                .into_image()
                .unwrap()
                .pixels
        };
        [SampleType::U8, SampleType::I8, SampleType::U16, SampleType::I16, SampleType::F32].map(sum).into()
    });
}

fn tile_cut() -> TileLayout {
    let tile = |corner| Tile { corner, brightness: 0.9 };
    TileLayout {
        taper: (0..96).map(|at| (at as f32 / 30.0).min(1.0)).collect(),
        tiles: [[0, -30], [50, -30], [107, 0], [9, 205]].map(tile).into(),
        frames: [(0, [0, 0]), (1, [-20, 9]), (3, [5, -30]), (4, [1, 1])]
            .map(|(index, offset)| TileFrame { index, offset })
            .into(),
        patches: (0..30).map(|at| [at / 6 * 4, (at % 6 - 3) * 4]).collect(),
    }
}

fn weights_and_displacements() -> (Weights, Vec<[f32; 2]>) {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let weights = Weights {
        damage: (0..25 * 4).map(|_| random.random()).collect(),
        likelihood: (0..25).map(|_| random.random()).collect(),
    };
    (weights, (0..16).map(|_| [random.random_range(-0.2..0.2), random.random_range(-0.2..0.2)]).collect())
}

#[test]
fn tile_spectra_and_their_scores_agree() {
    let ((movie, gain, repair), (weights, displacements)) = (scene(SampleType::U8), weights_and_displacements());
    compare(2e-3, |device| {
        let mut spectra =
            device.load_movie((&movie).into(), Some(&gain)).unwrap().tile_spectra(&repair, &tile_cut()).unwrap();
        spectra.subtract_mean(1..4, 0.3).unwrap();
        let score = spectra.score(&weights, &displacements).unwrap();
        let coefficients = bytemuck::cast_slice(&spectra.coefficients(&[3, 1], 20).unwrap()).to_vec();
        let power = bytemuck::cast_slice(&spectra.power(&weights, &displacements).unwrap()).to_vec();
        vec![coefficients, power, vec![score.value as f32], score.gradient.concat()]
    });
}

/// Gives a reference for the last 20 of the weighted patches of each tile.
fn references() -> Vec<Patch> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    (0..4 * 20).map(|_| Patch { re: random.random(), im: random.random() }).collect()
}

#[test]
fn sums_of_tiles_and_their_correlations_agree() {
    let ((movie, gain, repair), (weights, displacements)) = (scene(SampleType::U8), weights_and_displacements());
    compare(2e-3, |device| {
        let mut spectra =
            device.load_movie((&movie).into(), Some(&gain)).unwrap().tile_spectra(&repair, &tile_cut()).unwrap();
        let sums = spectra.sums(&weights, &displacements).unwrap();
        let references = References { first_patch: 5, patches: &references(), step: 0.011 };
        let maps = spectra.correlate(&weights, &displacements, references).unwrap();
        vec![bytemuck::cast_slice(&sums).to_vec(), bytemuck::cast_slice(&maps).to_vec()]
    });
}

#[test]
fn a_correlation_is_the_product_of_the_reference_and_the_shifted_sum() {
    let ((movie, gain, repair), (weights, displacements)) = (scene(SampleType::U8), weights_and_displacements());
    let mut spectra =
        Cpu::default().load_movie((&movie).into(), Some(&gain)).unwrap().tile_spectra(&repair, &tile_cut()).unwrap();
    let (patches, step) = (&references(), 0.011);
    let maps = spectra.correlate(&weights, &displacements, References { first_patch: 5, patches, step }).unwrap();
    let shifted = Vec::from_iter(displacements.iter().map(|[x, y]| [x + 3.0 * step, y - 6.0 * step]));
    let sums = spectra.sums(&weights, &shifted).unwrap();
    let product = |tile: usize| {
        let terms = sums[25 * tile + 5..].iter().zip(&patches[20 * tile..]).zip(&weights.likelihood[5..]);
        let of_patch = |((a, b), weights): ((&Patch, &Patch), &[f32; LANES])| {
            (0..LANES).map(|lane| weights[lane] * (a.re[lane] * b.re[lane] + a.im[lane] * b.im[lane])).sum::<f32>()
        };
        terms.map(of_patch).sum()
    };
    let found = Vec::from_iter(maps.chunks(4).map(|frames| frames.iter().map(|map| map[8 + 3][8 - 6]).sum()));
    assert_close(&found, &Vec::from_iter((0..4).map(product)), 1e-3, "correlation");
}

#[test]
fn the_gradient_is_the_slope_of_the_score() {
    let ((movie, gain, repair), (weights, displacements)) = (scene(SampleType::I8), weights_and_displacements());
    let mut spectra =
        Cpu::default().load_movie((&movie).into(), Some(&gain)).unwrap().tile_spectra(&repair, &tile_cut()).unwrap();
    let gradient = spectra.score(&weights, &displacements).unwrap().gradient.concat();
    let slope = |at: usize| {
        let [ahead, behind] = [3e-4, -3e-4].map(|step| {
            let mut moved = displacements.clone();
            moved[at / 2][at % 2] += step;
            spectra.score(&weights, &moved).unwrap().value
        });
        ((ahead - behind) / 6e-4) as f32
    };
    assert_close(&gradient, &(0..gradient.len()).map(slope).collect::<Vec<_>>(), 0.01, "gradient");
}

#[test]
fn aligned_sums_agree() {
    let ((movie, gain, repair), canvas) = (scene(SampleType::U16), Size::new(200, 300));
    let nodes = node_counts(canvas);
    // The displacement at every block's centre is a whole number of sub-pixel steps, so that the devices cannot round
    // it differently.
    let displacement = |frame: usize, node: usize| {
        let [x, y] = [node % nodes.width, node / nodes.width].map(|at| (at * NODE_SPACING) as f32);
        [frame as f32 * -7.25 + y / 128.0, frame as f32 * 11.125 - 20.0 + x / 64.0]
    };
    let frame = |index: usize| WarpedFrame {
        index,
        displacements_px: (0..nodes.area()).map(|node| displacement(index, node)).collect(),
        amounts: [1.0, index as f32 - 2.0, 0.3, -0.1 * index as f32],
    };
    let filter =
        |slope: f32| Some((0..FILTER_LENGTH).map(|entry| 1.0 + slope * entry as f32 / FILTER_LENGTH as f32).collect());
    let all = [filter(-0.5), filter(0.1), filter(0.2), filter(0.3)];
    let outputs = vec![
        SumOutput { size: canvas, filters: vec![all.clone(), all.clone()] },
        SumOutput { size: Size::new(66, 100), filters: vec![[None, None, filter(1.0), None], all] },
    ];
    let summation = Summation { canvas, groups: vec![[0, 2, 4].map(frame).into(), [1, 3].map(frame).into()], outputs };
    compare(1e-4, |device| {
        let sums = device.load_movie((&movie).into(), Some(&gain)).unwrap().aligned_sums(&repair, &summation).unwrap();
        sums.into_iter().map(|sum| sum.into_image().unwrap().pixels).collect()
    });
}

#[test]
fn a_tall_movie_of_many_frames_is_summed_in_all_its_bands() {
    let (size, count) = (Size::new(36, 1100), 70);
    let (mut movie, mut random) = (Movie::zeros(size, SampleType::U8, count), ChaCha8Rng::seed_from_u64(1));
    movie.frames.iter_mut().for_each(|frame| random.fill(frame.bytes_mut()));
    let repair = Repair { defects: DefectMask::new(size), frame_means: vec![127.5; count] };
    let frame = |index: usize| WarpedFrame {
        index,
        displacements_px: vec![[index as f32 / 16.0, index as f32 / -8.0]; node_counts(size).area()],
        amounts: [1.0; 4],
    };
    let outputs = vec![SumOutput { size, filters: vec![[Some(vec![1.0; FILTER_LENGTH]), None, None, None]] }];
    let summation = Summation { canvas: size, groups: vec![(0..count).map(frame).collect()], outputs };
    compare(1e-4, |device| {
        let mut loaded = device.load_movie((&movie).into(), None).unwrap();
        let mut sums = loaded.aligned_sums(&repair, &summation).unwrap();
        sums.push(loaded.sum_frames(&[0, 69], 0..size.height).unwrap());
        sums.into_iter().map(|sum| sum.into_image().unwrap().pixels).collect()
    });
}

#[test]
fn a_fault_is_an_error_and_the_device_works_on() {
    let Some(gpu) = gpu() else { return };
    let refused = gpu.streams.with(|stream| stream.zeros(1 << 50).map(drop));
    assert!(matches!(refused, Err(Error::Failed { .. } | Error::OutOfMemory { .. })));
    check_fft(&gpu, Size::new(2, 7));
}

#[test]
fn a_lost_device_gives_errors_and_is_not_opened_again() {
    let Some(lost) = gpu() else { return };
    let device = lost.streams.context.device.clone();
    device.destroy();
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert!(lost.spectrum(&noise(FRAME)).is_err_and(|error| error.to_string().contains("the device was lost")));
    drop(lost);
    check_fft(&gpu().unwrap(), Size::new(2, 7));
    // Closing the device while other tests run could hang the driver.
    std::mem::forget(device);
}

#[test]
fn threads_that_share_a_device_get_what_each_gets_alone() {
    let Some(gpu) = gpu_with(|caps| caps.budget_bytes = 16 << 30) else { return };
    let images = [1.0, 2.0, 3.0, 4.0].map(|scale| Image::from_fn(FRAME, |x, y| scale * ((x * y) % 7) as f32));
    let crop = |image| gpu.resample(image, Size::new(90, 64)).unwrap();
    let alone = images.each_ref().map(crop);
    std::thread::scope(|scope| {
        for (image, alone) in images.iter().zip(&alone) {
            scope.spawn(move || assert!((0..20).all(|_| crop(image) == *alone)));
        }
        assert!(gpu.streams.with(|stream| stream.zeros(1 << 50).map(drop)).is_err(), "only this thread should fail");
    });
}
