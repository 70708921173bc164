//! Flawed movies give the same result as clean ones, or a clear error.

use nilas_formats::{Movie, SampleType, Size};
use nilas_kernels::cpu::Cpu;
use nilas_stages::motion::MotionError;
use nilas_stages::simulate::{CameraFlaws, Recipe};

use crate::{Case, correlation, recipe, sum_of};

fn tiny() -> Case {
    Case::new(Recipe { size: Size::new(129, 67), frames: 4, flaws: CameraFlaws::default(), ..recipe() })
}

fn as_floats(movie: &Movie, change: impl Fn(f32, usize) -> f32) -> Movie {
    let mut floats = Movie::zeros(movie.size, SampleType::F32, movie.frames.len());
    for (index, frame) in floats.frames.iter_mut().enumerate() {
        let bytes: Vec<_> = movie
            .image(index)
            .pixels
            .into_iter()
            .zip(0..)
            .flat_map(|(value, pixel)| change(value, pixel).to_ne_bytes())
            .collect();
        frame.bytes_mut().copy_from_slice(&bytes);
    }
    floats
}

#[test]
fn bad_pixels_and_lines_are_found_and_leave_no_trace() {
    let flaws = CameraFlaws { hot_pixels: 50, dead_pixels: 50, dead_rows: 2, dead_columns: 3, ..recipe().flaws };
    let corrected = Case::new(Recipe { flaws, ..recipe() }).assert_follows(0.5);
    let found = &corrected.defects;
    assert_eq!((found.rows.len(), found.columns.len()), (2, 3));
    assert!((97..=100).contains(&found.pixels.len()), "{} pixels", found.pixels.len());
    let image = &corrected.unaligned.image;
    let mean = image.mean() as f32;
    assert!(image.pixels.iter().all(|value| (value / mean - 1.0).abs() < 0.35));
}

#[test]
fn blank_frames_are_left_out() {
    let mut case = Case::new(recipe());
    [0, 19].iter().for_each(|&frame| case.movie.frames[frame].bytes_mut().fill(0));
    case.movie.frames[19].bytes_mut()[..50].fill(1);
    let corrected = case.assert_follows(0.5);
    assert_eq!(corrected.bad_frames.blank, [0, 19]);
    assert_eq!(corrected.field.used_frames().collect::<Vec<_>>(), (1..19).collect::<Vec<_>>());
    assert_eq!(corrected.field.track_a([0.1, 0.9])[1], [0.0; 2]);
}

#[test]
fn corrupt_and_repeated_frames_are_left_out() {
    let mut case = Case::new(recipe());
    case.movie.frames[7].bytes_mut().iter_mut().for_each(|count| *count = count.wrapping_mul(37));
    case.movie.frames[12] = case.movie.frames[11].clone();
    assert_eq!(case.assert_follows(0.5).bad_frames.faulty, [7, 12]);
}

#[test]
fn a_shadow_fixed_to_the_camera_does_not_hold_the_frames_still() {
    let mut case = Case::new(Recipe { size: Size::new(1280, 960), ..recipe() });
    let counts = case.movie.clone();
    type Shape = fn(usize, usize) -> bool;
    let (corner, half) = (|x: usize, y: usize| x * x + y * y < 300 * 300, |x: usize, _: usize| x > 800);
    let shadows: [(Shape, f32); 5] = [(corner, 0.02), (corner, 0.4), (corner, 0.8), (half, 0.01), (half, 0.3)];
    for (is_shaded, transmission) in shadows {
        let shade = |pixel: usize| if is_shaded(pixel % 1280, pixel / 1280) { transmission } else { 1.0 };
        case.movie = as_floats(&counts, |count, pixel| count * shade(pixel));
        case.assert_follows(0.7);
    }
}

#[test]
fn a_strong_edge_that_moves_with_the_specimen_is_followed() {
    let mut case = Case::new(Recipe { size: Size::new(1280, 960), ..recipe() });
    let (track, mut shaded) = (case.truth.motion.track_a([0.165, 0.22]), as_floats(&case.movie, |count, _| count));
    for (frame, [dx, dy]) in shaded.frames.iter_mut().zip(track) {
        for (pixel, bytes) in frame.bytes_mut().as_chunks_mut().0.iter_mut().enumerate() {
            let from_rim =
                ((pixel % 1280) as f32 - 211.0 - dx / 1.25).hypot((pixel / 1280) as f32 - 211.0 - dy / 1.25) - 60.0;
            *bytes = (f32::from_ne_bytes(*bytes) * (0.55 + 0.45 * from_rim.tanh())).to_ne_bytes();
        }
    }
    case.movie = shaded;
    // The rim is no defect. Of the camera's 24, one may lie in its shade.
    assert!((23..=24).contains(&case.assert_follows(0.5).defects.pixels.len()));
}

#[test]
fn absurd_values_or_doses_give_a_refusal_or_a_finite_sum() {
    let mut case = Case::new(Recipe { size: Size::new(512, 384), ..recipe() });
    let counts = case.movie.clone();
    for (scale, frame_dose) in [(1.0, 250.0), (1.0, 1e5), (1.0, 1e-9), (1e15, 2.5), (1e-25, 2.5)] {
        (case.movie, case.settings.frame_doses) = (as_floats(&counts, |count, _| count * scale), vec![frame_dose; 20]);
        match case.try_on(&Cpu::default()) {
            Ok(corrected) => assert!(sum_of(corrected).mean().is_finite(), "{scale}, {frame_dose}"),
            Err(error) => assert!(matches!(error, MotionError::InvalidInput(_)), "{error}"),
        }
    }
}

#[test]
fn scale_and_offset_do_not_matter() {
    let mut case = Case::new(Recipe { flaws: CameraFlaws::default(), ..recipe() });
    case.detector.gain = None;
    let (counts, expected) = (case.movie.clone(), case.micrograph());
    for (scale, offset) in [(1e-4, 0.0), (300.0, 5000.0), (1.0, -3.9), (1.0, -100.0)] {
        case.movie = as_floats(&counts, |count, _| count * scale + offset);
        let found = case.correct();
        assert_eq!(found.bad_frames, Default::default());
        assert!(correlation(&sum_of(found), &expected) > 0.999, "{scale}, {offset}");
    }
}

#[test]
fn a_few_values_that_are_not_numbers_are_defects() {
    let mut case = Case::new(recipe());
    case.movie = as_floats(&case.movie, |count, _| count);
    for (frame, pixel, value) in [(0, 0, f32::NAN), (3, 400_000, f32::INFINITY), (19, 500_321, f32::NEG_INFINITY)] {
        case.movie.frames[frame].bytes_mut()[4 * pixel..][..4].copy_from_slice(&value.to_ne_bytes());
    }
    assert!(sum_of(case.assert_follows(0.5)).pixels.iter().all(|value| value.is_finite()));
}

#[test]
fn a_tiny_odd_movie_or_a_single_frame_gives_an_even_sum() {
    let mut case = tiny();
    for frames in [0..4, 2..3] {
        case.settings.frames = frames;
        let image = case.micrograph();
        assert_eq!(image.size, Size::new(128, 66));
        assert!(image.mean() > 1.0);
    }
}

#[test]
fn no_beam_is_no_signal() {
    let mut case = tiny();
    case.movie.frames.iter_mut().for_each(|frame| frame.bytes_mut().fill(0));
    assert!(matches!(case.try_on(&Cpu::default()), Err(MotionError::NoSignal)));
}

#[test]
fn settings_that_do_not_fit_are_refused_with_the_cause() {
    let refusal = |spoil: fn(&mut Case)| {
        let mut case = tiny();
        spoil(&mut case);
        case.try_on(&Cpu::default()).err().unwrap().to_string()
    };
    assert!(refusal(|case| case.settings.frames = 0..9).contains("frames 1 to 9"));
    assert!(refusal(|case| case.settings.frame_doses[1] = 0.0).contains("dose"));
    assert!(refusal(|case| case.settings.bin = 0.5).contains("binned by 0.5"));
    assert!(
        refusal(|case| case.movie.reshape(Size::new(67, 129), SampleType::U8, 4))
            .contains("gain reference is 129 × 67")
    );
}
