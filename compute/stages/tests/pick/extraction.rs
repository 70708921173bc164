//! Boxes are cut, cropped and normalised as RELION expects.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::Cpu;
use nilas_stages::Micrograph;
use nilas_stages::extract::{BoxSize, BoxSizeError, Particles, extract};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Returns noise on a slope, with a dark spot at (100, 60) and a fainter one 12 pixels along +x from it.
fn micrograph() -> Micrograph {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let image = Image::from_fn(Size::new(240, 160), |x, y| {
        let spot = |left: f32| (-((x as f32 - left).powi(2) + (y as f32 - 60.0).powi(2)) / 8.0).exp();
        900.0 + 0.5 * x as f32 - 0.2 * y as f32 + random.random_range(-3.0..3.0)
            - 200.0 * spot(100.0)
            - 90.0 * spot(112.0)
    });
    Micrograph { image, pixel_size_a: 1.5 }
}

fn cut(sum: &Micrograph, centres_px: &[[f64; 2]], cropped_side: usize) -> Particles {
    let size = BoxSize::new(60.0, sum.pixel_size_a, Some(64), Some(cropped_side)).unwrap();
    extract((&sum.clone().load_on(&Cpu::default()).unwrap(), nilas_stages::Contrast::Dark), centres_px, 60.0, size)
        .unwrap()
}

#[test]
fn a_particle_is_centred_bright_unmirrored_and_normalised() {
    for side in [64, 32] {
        let particles = cut(&micrograph(), &[[100.9, 60.2]], side);
        assert_eq!(particles.pixel_size_a, 1.5 * 64.0 / side as f64);
        let (image, middle, step) = (&particles.images[0], side / 2, 12 * side / 64);
        assert!(image.pixels.iter().all(|&value| value <= image.at(middle, middle)));
        assert!(image.at(middle + step, middle) > image.at(middle - step, middle) + 10.0);
        let offset = |index: usize| [index % side, index / side].map(|along| along as f32 - middle as f32);
        let is_outside = |[x, y]: [f32; 2]| x.hypot(y) > 0.375 * side as f32;
        let outside: Vec<_> = (0..side * side).filter(|&index| is_outside(offset(index))).collect();
        let mean = |of: fn(f32, [f32; 2]) -> f32| {
            outside.iter().map(|&index| of(image.pixels[index], offset(index))).sum::<f32>() / outside.len() as f32
        };
        assert!((mean(|value, _| value * value) - 1.0).abs() < 1e-3 && mean(|value, _| value).abs() < 1e-3);
        assert!(mean(|value, [x, _]| value * x).abs() < 1e-2 && mean(|value, [_, y]| value * y).abs() < 1e-2);
    }
}

#[test]
fn cut_blank_and_broken_particles_are_left_out() {
    let centres_px = [[19.0, 80.0], [21.0, 80.0], [100.0, 141.0], [218.0, 21.0], [-5.0, 1e12], [f64::NAN, 80.0]];
    let mut sum = micrograph();
    assert_eq!(cut(&sum, &centres_px, 32).kept, [1, 3]);
    sum.image.pixels[80 * 240 + 21] = f32::NAN;
    assert_eq!(cut(&sum, &centres_px, 64).kept, [3]);
    sum.image.pixels.fill(7.3);
    assert!(cut(&sum, &centres_px, 32).images.is_empty() && cut(&sum, &[], 32).images.is_empty());
}

#[test]
fn box_sizes_follow_the_diameter_unless_they_are_given() {
    let sides = |diameter_a, pixel_size_a, side, cropped_side| {
        BoxSize::new(diameter_a, pixel_size_a, side, cropped_side).map(|size| (size.side(), size.cropped_side()))
    };
    assert_eq!(sides(128.0, 0.83, None, None), Ok((256, 112)));
    assert_eq!(sides(128.0, 3.0, None, None), Ok((72, 72)));
    assert_eq!(sides(128.0, 0.83, Some(300), None), Ok((300, 300)));
    assert_eq!(sides(128.0, 0.83, None, Some(64)), Ok((256, 64)));
    assert_eq!(sides(128.0, 0.83, Some(301), None), Err(BoxSizeError::Side { side: 301 }));
    assert_eq!(sides(128.0, 0.83, Some(64), Some(96)), Err(BoxSizeError::Enlarged { side: 64, cropped_side: 96 }));
}
