//! Random values come back from a file as they went in.

use std::path::Path;

use nilas_formats::images::eer::{self, Compression, Event, Metadata};
use nilas_formats::images::{EerRendering, ImageFile, mrc, tiff};
use nilas_formats::text::star::{StarFile, StarWriter, Value};
use nilas_formats::{Movie, SampleType, Size};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Calls `check` so many times, each with a fresh path.
fn for_cases(count: u64, mut check: impl FnMut(&Path, &mut ChaCha8Rng)) {
    let folder = tempfile::tempdir().unwrap();
    for case in 0..count {
        check(&folder.path().join(case.to_string()), &mut ChaCha8Rng::seed_from_u64(case));
    }
}

fn awkward_text(random: &mut ChaCha8Rng) -> String {
    let pieces = "a|.|/| | |'|\"|#|#1|;|_|\\|$|data_|loop_|é|格|\u{a0}|\u{2028}|\u{feff}|\t|\n".split('|');
    let pieces: Vec<_> = pieces.collect();
    (0..random.random_range(0..6)).map(|_| *pieces.choose(random).unwrap()).collect()
}

#[test]
fn star_gives_back_any_text_that_it_can_hold() {
    for_cases(3000, |path, random| {
        let texts = [(); 2].map(|()| awkward_text(random));
        let [first, second] = texts.each_ref().map(|text| Value::Text(text));
        let mut writer = StarWriter::new(path);
        let outcome = (writer.list("list", [("a", first), ("b", second)]))
            .and_then(|()| writer.table("column", &["a"], [[first], [second]]))
            .and_then(|()| writer.table("row", &["a", "b"], [[first, second]]))
            .and_then(|()| writer.finish());
        let is_beyond_star =
            |text: &String| text.contains(['\t', '\n']) || (text.contains("' ") && text.contains("\" "));
        assert_eq!(outcome.is_err(), texts.iter().any(is_beyond_star), "{texts:?}");
        if outcome.is_ok() {
            let star = StarFile::read(path).unwrap();
            let text = |(block, label, row)| star.block(block).unwrap().column(label).unwrap().text(row);
            for places in [
                [("list", "a", 0), ("list", "b", 0)],
                [("column", "a", 0), ("column", "a", 1)],
                [("row", "a", 0), ("row", "b", 0)],
            ] {
                assert_eq!(places.map(text), texts);
            }
        }
    });
}

#[test]
fn star_keeps_six_decimals_and_six_digits_of_a_number() {
    for_cases(1, |path, random| {
        let number = |_| 10_f64.powf(random.random_range(-10.0..20.0)) * [-1.0, 1.0].choose(random).unwrap();
        let numbers: Vec<_> = (0..5000).map(number).collect();
        let mut writer = StarWriter::new(path);
        writer.table("", &["a"], numbers.iter().map(|&number| [Value::Number(number)])).unwrap();
        writer.finish().unwrap();
        let star = StarFile::read(path).unwrap();
        for (row, number) in numbers.into_iter().enumerate() {
            let error = (star.blocks()[0].column("a").unwrap().number(row).unwrap() - number).abs();
            assert!(error <= 1e-6 && error <= 1e-5 * number.abs(), "{number}");
        }
    });
}

fn any_size(random: &mut ChaCha8Rng) -> Size {
    Size::new(random.random_range(1..200), random.random_range(1..60))
}

fn read(path: &Path, rendering: EerRendering) -> Movie {
    let mut movie = Movie::default();
    ImageFile::open(path).unwrap().read_movie(&rendering, &mut movie).unwrap();
    movie
}

#[test]
fn mrc_and_tiff_give_back_any_movie() {
    for_cases(200, |path, random| {
        let types = [SampleType::U8, SampleType::I8, SampleType::U16, SampleType::I16, SampleType::F32];
        let mut movie = Movie::zeros(any_size(random), *types.choose(random).unwrap(), random.random_range(1..4));
        let (lowest, mask) = (random.random::<u8>(), u8::MAX >> random.random_range(0..8));
        for frame in &mut movie.frames {
            random.fill(frame.bytes_mut());
            frame.bytes_mut().iter_mut().for_each(|byte| *byte = lowest.wrapping_add(*byte & mask));
        }
        [mrc::write_movie, tiff::write_movie].choose(random).unwrap()(path, &movie, 1.0).unwrap();
        assert!(read(path, EerRendering::default()) == movie, "{}", path.display());
    });
}

#[test]
fn eer_gives_back_any_electrons() {
    for_cases(200, |path, random| {
        let (size, compression) = (any_size(random), *Compression::ALL.choose(random).unwrap());
        let odds = 1 << random.random_range(0..12);
        let mut expected = Movie::zeros(Size::new(2 * size.width, 2 * size.height), SampleType::U8, 1);
        let mut events = Vec::new();
        for pixel in 0..size.area() {
            if random.random_ratio(1, odds) {
                let [quarter_x, quarter_y] = [(); 2].map(|()| random.random_range(0..4_u8));
                let x = 2 * (pixel % size.width) + usize::from(quarter_x / 2);
                let y = 2 * (pixel / size.width) + usize::from(quarter_y / 2);
                expected.frames[0].bytes_mut()[y * 2 * size.width + x] = 1;
                events.push(Event { pixel: pixel as u32, quarter_x, quarter_y });
            }
        }
        let metadata = Metadata { pixel_size_a: 1.0, total_dose_e_per_pixel: 1.0, exposure_s: 1.0 };
        eer::write(path, size, compression, &[eer::encode_frame(size, compression, events)], &metadata).unwrap();
        assert!(read(path, EerRendering { raw_frames_per_fraction: 1, upsample: 2 }) == expected, "{}", path.display());
    });
}
