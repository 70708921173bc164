//! Compares the GPU's measurements of an image with the CPU's. The image's last piece is lower than a block.

use std::borrow::Cow;

use nilas_formats::Size;

use super::{compare, noise};
use crate::Device;
use crate::image::{LoadedImage, block_counts};

const SIZE: Size = Size::new(301, 200);

/// Runs `work` on noise that has a hot pixel, an infinite one, a row of zeros, and a whole block of NaN.
fn on_image(device: &dyn Device, work: impl Fn(&dyn LoadedImage) -> Vec<Vec<f32>>) -> Vec<Vec<f32>> {
    let mut loaded = device.load_image(Cow::Owned(noise(SIZE))).unwrap();
    let block = (0..40 * 40).map(|at| ((60 + at / 40) * SIZE.width + 30 + at % 40, f32::NAN));
    let row = (0..SIZE.width).map(|x| (130 * SIZE.width + x, 0.0));
    loaded.set_pixels(&Vec::from_iter(block.chain(row).chain([(5, 40.0), (SIZE.area() - 1, f32::INFINITY)]))).unwrap();
    work(loaded.as_ref())
}

fn marked(values: Vec<f32>) -> Vec<f32> {
    values.into_iter().map(|value| if value.is_finite() { value } else { 99.0 }).collect()
}

#[test]
fn listed_pixels_are_written_and_read_in_every_piece() {
    let read = |image: &dyn LoadedImage| {
        assert_eq!(image.pixels_at(&[SIZE.area() - 1, 130 * SIZE.width, 5]).unwrap(), [f32::INFINITY, 0.0, 40.0]);
        assert!(image.pixels_at(&[]).unwrap().is_empty());
        let mut all = Vec::new();
        image.read_in_parts(&mut |part| all.extend(part)).unwrap();
        vec![marked(all), marked(image.pixels_at(&Vec::from_iter((0..SIZE.area()).rev().step_by(7))).unwrap())]
    };
    compare(0.0, |device| on_image(device, read));
}

#[test]
fn blocks_have_the_same_statistics() {
    let measure = |image: &dyn LoadedImage| {
        let blocks: Vec<[f32; 6]> = bytemuck::cast_vec(image.measure_blocks().unwrap());
        assert_eq!((blocks.len(), blocks[2 * 10 + 1]), (70, [0.0; 6]));
        (0..6).map(|field| blocks.iter().map(|block| block[field]).collect()).collect()
    };
    compare(1e-4, |device| on_image(device, measure));
}

#[test]
fn the_same_outliers_are_found_and_lines_have_the_same_sums() {
    let ranges = Vec::from_iter((0..block_counts(SIZE).area()).map(|at| [-0.99, 1.0 - 0.001 * at as f32]));
    let find = |image: &dyn LoadedImage| {
        let found = image.find_outliers(&ranges).unwrap();
        assert!(found.pixels.contains(5) && found.pixels.contains(SIZE.area() - 1));
        assert_eq!((found.rows[130].mean(), found.rows[70].count), (Some(0.0), 261.0));
        let lines = || found.rows.iter().chain(&found.columns);
        let marks = (0..SIZE.area()).map(|index| f32::from(found.pixels.contains(index)));
        vec![marks.collect(), lines().map(|line| line.sum).collect(), lines().map(|line| line.count).collect()]
    };
    compare(1e-4, |device| on_image(device, find));
}

#[test]
fn checkerboards_agree_and_leave_out_squares_with_a_bad_pixel() {
    let measure = |image: &dyn LoadedImage| {
        assert!(image.checkerboard(7..10, 2).unwrap().is_empty());
        [(0..200, 1), (67..190, 3)].map(|(rows, cell)| marked(image.checkerboard(rows, cell).unwrap())).into()
    };
    compare(1e-5, |device| on_image(device, measure));
}
