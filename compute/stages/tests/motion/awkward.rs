//! Movies with flaws give the result of clean ones, or a clear refusal.

use nilas_formats::{Movie, SampleType, Size};
use nilas_kernels::cpu::Cpu;
use nilas_stages::motion::MotionError;
use nilas_stages::simulate::{Flaws, Recipe};

use crate::{Case, correlation, recipe};

fn tiny() -> Case {
    Case::new(Recipe { size: Size::new(129, 67), frames: 4, flaws: Flaws::default(), ..recipe() })
}

fn as_floats(movie: &Movie, change: impl Fn(f32) -> f32) -> Movie {
    let mut floats = Movie::zeros(movie.size, SampleType::F32, movie.frames.len());
    for (index, frame) in floats.frames.iter_mut().enumerate() {
        let bytes: Vec<_> =
            movie.image(index).pixels.into_iter().flat_map(|value| change(value).to_ne_bytes()).collect();
        frame.bytes_mut().copy_from_slice(&bytes);
    }
    floats
}

#[test]
fn bad_pixels_and_lines_are_found_and_leave_no_trace() {
    let flaws = Flaws { hot_pixels: 50, dead_pixels: 50, dead_rows: 2, dead_columns: 3, ..recipe().flaws };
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
    assert_eq!(corrected.blank_frames, [0, 19]);
    assert_eq!(corrected.field.used_frames().collect::<Vec<_>>(), (1..19).collect::<Vec<_>>());
    assert_eq!(corrected.field.track_a([0.1, 0.9])[1], [0.0; 2]);
}

#[test]
fn scale_and_offset_do_not_matter() {
    let mut case = Case::new(Recipe { flaws: Flaws::default(), ..recipe() });
    case.detector.gain = None;
    let (counts, expected) = (case.movie.clone(), case.correct());
    for (scale, offset) in [(1e-4, 0.0), (300.0, 5000.0), (1.0, -3.9), (1.0, -100.0)] {
        case.movie = as_floats(&counts, |count| count * scale + offset);
        let found = case.correct();
        assert_eq!(found.blank_frames, [0; 0]);
        assert!(correlation(&found.micrograph.image, &expected.micrograph.image) > 0.999, "{scale}, {offset}");
    }
}

#[test]
fn a_few_values_that_are_not_numbers_are_defects() {
    let mut case = Case::new(recipe());
    case.movie = as_floats(&case.movie, |count| count);
    for (frame, pixel, value) in [(0, 0, f32::NAN), (3, 400_000, f32::INFINITY), (19, 500_321, f32::NEG_INFINITY)] {
        case.movie.frames[frame].bytes_mut()[4 * pixel..][..4].copy_from_slice(&value.to_ne_bytes());
    }
    assert!(case.assert_follows(0.5).micrograph.image.pixels.iter().all(|value| value.is_finite()));
}

#[test]
fn a_tiny_odd_movie_or_a_single_frame_gives_an_even_sum() {
    let mut case = tiny();
    for frames in [0..4, 2..3] {
        case.settings.frames = frames;
        let image = case.correct().micrograph.image;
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
        case.try_on(&Cpu::default()).unwrap_err().to_string()
    };
    assert!(refusal(|case| case.settings.frames = 0..9).contains("frames 1 to 9"));
    assert!(refusal(|case| case.settings.frame_doses[1] = 0.0).contains("dose"));
    assert!(refusal(|case| case.settings.bin = 0.5).contains("binned by 0.5"));
    assert!(
        refusal(|case| case.movie.reshape(Size::new(67, 129), SampleType::U8, 4))
            .contains("gain reference is 129 × 67")
    );
}
