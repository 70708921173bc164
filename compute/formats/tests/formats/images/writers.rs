use nilas_formats::images::eer::{self, Compression, Event, Metadata};
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::images::{EerRendering, tiff};
use nilas_formats::{Image, Movie, SampleType, Size};

use super::support::{Order, Scratch, assert_fails, noise, read_path, values};

#[test]
fn an_mrc_stack_has_the_standard_header() {
    let images = [[2.0, 4.0, 4.0, 4.0], [5.0, 5.0, 7.0, 9.0]].map(|pixels| Image::new(Size::new(4, 1), pixels.into()));
    let scratch = Scratch::named("stack.mrcs");
    mrc::write(&scratch.path, &images.each_ref(), 1.0, Precision::F32).unwrap();
    let bytes = std::fs::read(&scratch.path).unwrap();
    assert_eq!(bytes.len(), 1024 + 32);
    assert_eq!(bytes[..40], Order::Little.bytes(4, [4, 1, 2, 2, 0, 0, 0, 4, 1, 1]));
    assert_eq!(bytes[76..88], Order::Little.floats(&[2.0, 9.0, 5.0]));
    assert_eq!(bytes[208..220], [b"MAP DD\0\0", &2_f32.to_le_bytes()[..]].concat());
    let (header, movie) = read_path(&scratch.path, EerRendering::default()).unwrap();
    assert_eq!((header.pixel_size_a, movie.image(1)), (Some(1.0), images[1].clone()));
}

#[test]
fn an_image_in_parts_gives_the_same_file_and_a_failed_part_leaves_the_old_one() {
    let (image, scratch) =
        (Image::from_fn(Size::new(70, 49), |x, y| x as f32 - 2.0 * y as f32), Scratch::named("sum.mrc"));
    mrc::write(&scratch.path, &[&image], 1.0, Precision::F32).unwrap();
    let whole = std::fs::read(&scratch.path).unwrap();
    for (count, is_whole) in [(4, true), (2, false)] {
        let written = mrc::write_in_parts(&scratch.path, (image.size, 1), 1.0, Precision::F32, |add| {
            image.pixels.chunks(1000).take(count).for_each(add);
            if is_whole { Ok(()) } else { Err::<_, Box<dyn std::error::Error>>("the card was lost".into()) }
        });
        assert_eq!(written.err().map(|it| it.to_string()), (!is_whole).then(|| "the card was lost".to_owned()));
        assert!(std::fs::read(&scratch.path).unwrap() == whole);
    }
}

#[test]
fn halves_round_trip_through_several_bands() {
    let image = Image::from_fn(Size::new(701, 499), |x, y| x as f32 - 2.0 * y as f32);
    let scratch = Scratch::named("half.mrc");
    mrc::write(&scratch.path, &[&image], 0.83, Precision::F16).unwrap();
    let (header, movie) = read_path(&scratch.path, EerRendering::default()).unwrap();
    assert_eq!((header.storage.as_str(), header.pixel_size_a), ("16-bit float", Some(0.83)));
    assert!(movie.image(0) == image);
}

#[test]
fn values_that_a_file_cannot_hold_are_refused() {
    let scratch = Scratch::named("refused.mrc");
    let write =
        |value, precision| mrc::write(&scratch.path, &[&Image::new(Size::new(2, 1), vec![0.0, value])], 1.0, precision);
    assert_fails(write(f32::NAN, Precision::F32), "not finite");
    assert_fails(write(70_000.0, Precision::F16), "range of 16-bit floats");
    assert!(!scratch.path.exists());
}

#[test]
fn movies_of_every_type_round_trip() {
    let small =
        [SampleType::I8, SampleType::U16, SampleType::I16, SampleType::F32].map(|kind| (kind, Size::new(33, 5), 63));
    // The first has frames of two bands and a short last strip.
    for (sample_type, size, highest) in [(SampleType::U8, Size::new(1201, 901), 255)].into_iter().chain(small) {
        let mut movie = Movie::zeros(size, sample_type, 2);
        let frame_bytes = size.area() * sample_type.bytes();
        for (frame, bytes) in movie.frames.iter_mut().zip(noise(2 * frame_bytes, highest).chunks(frame_bytes)) {
            frame.bytes_mut().copy_from_slice(bytes);
        }
        for write in [mrc::write_movie, tiff::write_movie] {
            let scratch = Scratch::named("movie");
            write(&scratch.path, &movie, 0.83).unwrap();
            let (header, read) = read_path(&scratch.path, EerRendering::default()).unwrap();
            assert_eq!(header.pixel_size_a, Some(0.83));
            assert!(read == movie, "{} of {sample_type:?}", header.format);
        }
    }
}

#[test]
fn events_round_trip_in_every_compression() {
    let (size, raw_frames) = (Size::new(310, 220), 20);
    let draws = noise(raw_frames * size.area(), 255);
    let events = |frame: usize| {
        let hits =
            (0..).zip(&draws[frame * size.area()..][..size.area()]).filter(move |&(_, &draw)| draw < frame as u8);
        hits.map(|(pixel, &draw)| Event { pixel, quarter_x: draw & 3, quarter_y: draw >> 2 & 3 })
    };
    let mut expected = vec![0.0; 4 * size.area()];
    for Event { pixel, quarter_x, quarter_y } in (0..raw_frames).flat_map(events) {
        let (x, y) = (pixel as usize % size.width, pixel as usize / size.width);
        expected[(2 * y + usize::from(quarter_y / 2)) * 2 * size.width + 2 * x + usize::from(quarter_x / 2)] += 1.0;
    }
    for compression in Compression::ALL {
        let frames: Vec<_> = (0..raw_frames).map(|frame| eer::encode_frame(size, compression, events(frame))).collect();
        let metadata = Metadata { pixel_size_a: 0.5, total_dose_e_per_pixel: 10.0, exposure_s: 3.0 };
        let scratch = Scratch::named("movie.eer");
        eer::write(&scratch.path, size, compression, &frames, &metadata).unwrap();
        let rendering = EerRendering { raw_frames_per_fraction: raw_frames, upsample: 2 };
        let (header, movie) = read_path(&scratch.path, rendering).unwrap();
        assert_eq!((header.pixel_size_a, header.total_dose_e_per_a2), (Some(0.5), Some(40.0)));
        assert!(values(&movie) == expected, "{compression:?}");
    }
}
