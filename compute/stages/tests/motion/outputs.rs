//! The sums are what they claim to be, on every device.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::Cpu;
use nilas_kernels::cpu::fft::Spectrum;
use nilas_kernels::{Device, DeviceOptions, open_device};
use nilas_stages::dose::surviving_amplitude;
use nilas_stages::simulate::{CameraFlaws, Motion, Recipe};

use crate::{Case, correlation, recipe, sum_of};

fn band(image: &Image, pixel_size_a: f32, resolutions_a: std::ops::Range<f32>) -> Image {
    let mut spectrum = Spectrum::of(image);
    spectrum
        .map(|kx, ky, value| if resolutions_a.contains(&(pixel_size_a / kx.hypot(ky))) { value } else { 0.0.into() });
    spectrum.into_image()
}

#[test]
fn the_sum_shows_the_specimen_where_the_first_frame_had_it() {
    let fine_detail = |case: &Case| {
        let [sum, real] = [case.micrograph(), case.simulator.reference(0)].map(|image| band(&image, 1.25, 5.0..10.0));
        correlation(&sum, &real)
    };
    let (moving, still) =
        (fine_detail(&Case::new(recipe())), fine_detail(&Case::new(Recipe { motion: Motion::default(), ..recipe() })));
    assert!(still > 0.05 && moving > 0.9 * still, "{moving} against {still}");
}

#[test]
fn frames_are_weighted_by_their_dose() {
    let mut case =
        Case::new(Recipe { size: Size::new(256, 192), empty_hole: true, flaws: CameraFlaws::default(), ..recipe() });
    (case.settings.frames, case.settings.pre_exposure, case.detector.gain) = (2..17, 3.0, None);
    let weight =
        |frame: usize, k: f32| surviving_amplitude(3.0 + 2.5 * (frame + 1) as f64, f64::from(k) / 1.25, 300.0) as f32;
    let mut expected = Spectrum::zeros(case.movie.size);
    for frame in 2..17 {
        let mut spectrum = Spectrum::of(&case.movie.image(frame));
        let share = |k: f32| weight(frame, k) / (2..17).map(|other| weight(other, k).powi(2)).sum::<f32>().sqrt();
        spectrum.map(|kx, ky, value| value * share(kx.hypot(ky)));
        expected.values.iter_mut().zip(spectrum.values).for_each(|(sum, value)| *sum += value);
    }
    let (sum, expected) = (case.micrograph(), expected.into_image());
    assert!(correlation(&sum, &expected) > 0.9999);
    assert!((sum.mean() / expected.mean() - 1.0).abs() < 1e-4);
}

#[test]
fn the_halves_add_up_to_the_sum_and_share_no_noise() {
    let mut case = Case::new(recipe());
    case.settings.full_size_halves = true;
    let corrected = case.correct();
    let add = |a: &Image, b: &Image| Image::from_fn(a.size, |x, y| a.at(x, y) + b.at(x, y));
    let ([odd, even], [small_odd, small_even]) = (corrected.full_size_halves.unwrap(), corrected.halves);
    let sum = corrected.micrograph.fetch().unwrap().image;
    assert!(correlation(&add(&odd, &even), &sum) > 0.99999);
    let small = Cpu::default().resample(&sum, small_odd.image.size).unwrap();
    assert!(correlation(&add(&small_odd.image, &small_even.image), &small) > 0.9999);
    let shared = |resolutions: std::ops::Range<f32>| {
        correlation(&band(&odd, 1.25, resolutions.clone()), &band(&even, 1.25, resolutions))
    };
    assert!(shared(20.0..100.0) > 0.3 && shared(2.0..2.6).abs() < 0.03);
}

#[test]
fn binning_is_a_fourier_crop() {
    let mut case = Case::new(Recipe { size: Size::new(768, 576), ..recipe() });
    let whole = case.micrograph();
    case.settings.bin = 1.5;
    let binned = case.correct().micrograph.fetch().unwrap();
    assert_eq!((binned.image.size, binned.pixel_size_a), (Size::new(512, 384), 1.875));
    assert!(correlation(&binned.image, &Cpu::default().resample(&whole, binned.image.size).unwrap()) > 0.9999);
}

#[test]
fn the_bytes_do_not_depend_on_the_thread_count_or_on_earlier_movies() {
    let (case, cpu) = (Case::new(recipe()), Cpu::default());
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| case.try_on(&cpu).unwrap())
    };
    let (first, second) = (on_threads(1), on_threads(5));
    assert!(first.field == second.field && first.micrograph.fetch().unwrap() == second.micrograph.fetch().unwrap());
}

#[test]
fn a_gpu_agrees_with_the_cpu_even_if_the_movie_does_not_fit_on_it() {
    let case = Case::new(Recipe {
        size: Size::new(803, 641),
        frames: 12,
        motion: Motion { drift_a: 70.0, ..recipe().motion },
        ..recipe()
    });
    let (expected, expected_sum) = (case.correct(), case.micrograph());
    for gpu_memory_bytes in [None, Some(20 << 20)] {
        let Ok(gpu) = open_device("gpu0", &DeviceOptions { gpu_memory_bytes }) else {
            assert!(std::env::var_os("NILAS_REQUIRE_GPU").is_none(), "there is no GPU adapter");
            return eprintln!("skipped: there is no GPU adapter");
        };
        let found = case.try_on(gpu.as_ref()).unwrap();
        assert_eq!(found.defects, expected.defects);

        assert!((found.mean_counts / expected.mean_counts - 1.0).abs() < 1e-5);
        assert!(correlation(&found.unaligned.image, &expected.unaligned.image) > 0.9999);
        let [power, expected_power] = [&found, &expected].map(|it| &it.power.as_ref().unwrap().power);
        assert!(correlation(power, expected_power) > 0.9999);
        assert!(correlation(&sum_of(found), &expected_sum) > 0.9999);
    }
}
