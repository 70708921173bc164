//! Compares the GPU's samples of particles' boxes with the CPU's.

use std::ops::Range;

use bytemuck::cast_slice;
use nilas_formats::{Cause, Image, Size};

use super::{constrained_gpu, gpu, noise};
use crate::gpu::{Gpu, sampling::sample_boxes};
use crate::sampling::{Cut, NoiseModel, ParticleBox, Quadrature, Sampling};
use crate::slices::Sample;
use crate::transfer::{CtfPhase, GroupAberrations, Transfer};
use crate::zernike::Polynomial;
use crate::{Error, Result, cpu};

const BOXES: usize = 21;
const WHOLE: Cut = Cut { box_side: 32, pixel_size_a: 2.0, padded_side: 32, resampled_side: None, field_side: 32 };

fn aberrations() -> [GroupAberrations; 2] {
    let (odd, even) =
        (Polynomial::odd(&[0.5, -1.0, 9.0, 20.0, -15.0, 4.0, 90.0]), Polynomial::even(&[0.2, 3.0, 0.0, -4.0, 60.0]));
    let plain = GroupAberrations {
        magnification: [[1.0, 0.0], [0.0, 1.0]],
        odd: Polynomial::default(),
        even: Polynomial::default(),
    };
    [plain, GroupAberrations { magnification: [[1.02, 0.03], [-0.01, 0.97]], odd, even }]
}

/// The boxes go through every kind of stack.
fn particle_box(groups: &[GroupAberrations; 2], at: usize) -> ParticleBox<'_> {
    let ctf = CtfPhase { quadratic: [500.0 + 9.0 * at as f32, 40.0, 560.0], spherical: 320.0, constant: 0.1 };
    let transfer = Transfer {
        ctf: (at % 7 != 6).then_some(ctf),
        aberrations: &groups[at % 2],
        scale: 1.0 - 0.01 * at as f32,
        b_factor_a2: [0.0, 30.0, 0.0][at % 3],
        sign: if at % 4 == 3 { -1.0 } else { 1.0 },
        is_premultiplied: at % 5 == 1,
        is_phase_flipped: at % 5 == 2,
    };
    ParticleBox { transfer, origin_a: [0.7 * at as f32 - 6.0, 2.3] }
}

fn with_work<T>(cut: Cut, is_in_quadrature: bool, take: impl FnOnce(Sampling) -> T) -> T {
    let (groups, half) = (aberrations(), cut.field_side as u32 / 2);
    let all = noise(Size::new(cut.box_side * cut.box_side, BOXES));
    let image = |at: usize| {
        Image::from_fn(Size::square(cut.box_side), |x, y| 3.0 + all.at(y * cut.box_side + x, at) * (1 + at) as f32)
    };
    let read = &|boxes: Range<usize>, take: &mut dyn FnMut(Image)| {
        boxes.for_each(|at| take(image(at)));
        Ok(())
    };
    let ctf_lines = (0..14).map(|shell| [0.5 + 0.01 * shell as f32, 0.9]).collect();
    let noise = &NoiseModel { level_band: 0.081..0.203, step_per_a: 0.01561, ctf_lines };
    let points = &Vec::from_iter((1..half * half).map(|at| [at / half, at % half]));
    let gains = &Vec::from_iter((0..points.len()).map(|at| cut.extent_a() * (1.0 + 0.001 * at as f32)));
    let boxes = &Vec::from_iter((0..BOXES).map(|at| particle_box(&groups, at)));
    take(Sampling { boxes, read, cut, noise, points, gains, is_in_quadrature })
}

fn on_gpu(gpu: &Gpu, work: &Sampling) -> Result<Vec<Vec<u32>>> {
    gpu.streams.with(|stream| sample_boxes(stream, work))
}

fn unpacked(words: &[u32], is_in_quadrature: bool) -> Vec<[f32; 4]> {
    if is_in_quadrature {
        cast_slice(words)
            .iter()
            .map(|it: &Quadrature| [it.value().re, it.value().im, it.weights()[0], it.weights()[1]])
            .collect()
    } else {
        cast_slice(words).iter().map(|it: &Sample| [it.value().re, it.value().im, it.weight(), 0.0]).collect()
    }
}

#[test]
fn samples_and_quadratures_agree_for_every_cut_and_kind_of_stack() {
    let cuts = [
        WHOLE,
        Cut { field_side: 20, ..WHOLE },
        Cut { padded_side: 45, resampled_side: Some(27), field_side: 20, ..WHOLE },
        Cut { box_side: 27, padded_side: 32, resampled_side: Some(27), ..WHOLE },
        Cut { box_side: 27, padded_side: 27, ..WHOLE },
    ];
    for gpu in [gpu(), constrained_gpu()].iter().flatten() {
        for (cut, is_in_quadrature) in cuts.into_iter().flat_map(|cut| [(cut, false), (cut, true)]) {
            let [found, expected] = with_work(cut, is_in_quadrature, |work| {
                [on_gpu(gpu, &work), cpu::sampling::sample_boxes(&work)]
                    .map(|it| unpacked(&it.unwrap().concat(), is_in_quadrature))
            });
            let (found, expected) = (found.as_flattened(), expected.as_flattened());
            let power = expected.iter().map(|it| it * it).sum::<f32>() / expected.len() as f32;
            let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            // The two may round to neighbouring steps of 1/64.
            assert!(found.len() == expected.len() && power > 0.05 && worst < 0.02, "{cut:?}: {worst} against {power}");
        }
    }
}

#[test]
fn a_box_that_cannot_be_read_is_no_fault_of_the_device() {
    let Some(gpu) = gpu() else { return };
    with_work(WHOLE, false, |work| {
        let read =
            &|_: Range<usize>, _: &mut dyn FnMut(Image)| Err(Cause::invalid("it is blank").at("stack.mrcs".as_ref()));
        assert!(matches!(on_gpu(&gpu, &Sampling { read, ..work }), Err(Error::Read(_))));
        assert_eq!(on_gpu(&gpu, &work).unwrap().len(), BOXES);
    });
}
