//! The training loop, and the patches that it is fed.

use std::f32::consts::PI;
use std::ops::ControlFlow;

use nilas_formats::{Image, Size};
use nilas_kernels::network::{Batch, Cell};
use nilas_kernels::{Device, Error, Result};
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Model;
use super::cells::cell;

/// The side of a patch in pixels: twice the network's reach.
pub(super) const PATCH: usize = 128;
/// How many points a training curve has, at most.
const REPORTS: usize = 100;
/// The share of the steps in which the learning rate rises. It then falls to zero along a cosine.
const WARM_UP: f32 = 0.05;

/// A point of the training curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// How many steps are done.
    pub step: usize,
    /// The mean squared error since the last point, less that of a blank picture, in units of the noise's variance.
    /// It is negative, and the lower the more of the specimen is shown.
    pub loss: f64,
}

pub(super) struct Schedule {
    pub steps: usize,
    pub peak_learning_rate: f32,
    /// How many lessons make a step.
    pub lessons: usize,
}

/// Some patches, one after another, and what the network should make of them.
pub(super) struct Lesson {
    pub input: Vec<Cell>,
    pub target: Vec<Cell>,
}

/// A patch's place in an image, and which of the square's eight symmetries it is seen in.
pub(super) struct Cut {
    corner: [usize; 2],
    mirrored: [bool; 2],
    transposed: bool,
}

impl Cut {
    pub fn random(size: Size, rng: &mut impl Rng) -> Self {
        let corner = [size.width, size.height].map(|length| rng.random_range(0..=length - PATCH));
        Self { corner, mirrored: rng.random(), transposed: rng.random() }
    }

    pub fn of(&self, image: &Image) -> Vec<Cell> {
        let along = |axis: usize, at: usize| self.corner[axis] + if self.mirrored[axis] { PATCH - 1 - at } else { at };
        let pixel_at = |x, y| {
            if self.transposed { image.at(along(0, y), along(1, x)) } else { image.at(along(0, x), along(1, y)) }
        };
        (0..PATCH * PATCH / 4).map(|at| cell(at % (PATCH / 2), at / (PATCH / 2), pixel_at)).collect()
    }
}

/// `first` times its weight plus `second` times its own.
pub(super) fn mixed(first: &[Cell], second: &[Cell], [a, b]: [f32; 2]) -> Vec<Cell> {
    first.iter().zip(second).map(|(first, second)| std::array::from_fn(|at| a * first[at] + b * second[at])).collect()
}

/// `None` if `on_progress` stops it. Each lesson has its own random numbers, so the threads' order does not matter.
pub(super) fn train(
    device: &dyn Device,
    start: &Model,
    schedule: &Schedule,
    draw: impl Fn(&mut ChaCha8Rng) -> Lesson + Sync,
    mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Option<Model>> {
    let mut network = start.load(device)?;
    let (mut blank_error, mut pixels) = (0.0, 0);
    for step in 0..schedule.steps {
        let lessons = step * schedule.lessons..(step + 1) * schedule.lessons;
        let (batch, target, power) =
            gather(lessons.into_par_iter().map(|at| draw(&mut ChaCha8Rng::seed_from_u64(at as u64))));
        network.train(&batch, &target, schedule.learning_rate(step))?;
        (blank_error, pixels) = (blank_error + power, pixels + target.as_flattened().len());
        let step = step + 1;
        if step % schedule.steps.div_ceil(REPORTS) == 0 || step == schedule.steps {
            let loss = (network.take_squared_error()? - blank_error) / pixels as f64;
            (blank_error, pixels) = (0.0, 0);
            if on_progress(Progress { step, loss }).is_break() {
                return Ok(None);
            }
        }
    }
    let model = Model { parameters: network.parameters()? };
    let diverged =
        || Error::Failed { device: device.info().name.clone(), cause: "the denoiser's training diverged".into() };
    model.is_finite().then_some(Some(model)).ok_or_else(diverged)
}

/// The inputs, the targets, and the sum of the targets' squares.
fn gather(lessons: impl IndexedParallelIterator<Item = Lesson>) -> (Batch, Vec<Cell>, f64) {
    let power =
        |cells: &[Cell]| cells.iter().map(|cell| f64::from(cell.iter().map(|it| it * it).sum::<f32>())).sum::<f64>();
    let lessons: Vec<_> = lessons.map(|lesson| (power(&lesson.target), lesson)).collect();
    let joined =
        |part: fn(&Lesson) -> &[Cell]| lessons.iter().map(|(_, lesson)| part(lesson)).collect::<Vec<_>>().concat();
    let (cells, target) = rayon::join(|| joined(|lesson| &lesson.input), || joined(|lesson| &lesson.target));
    (Batch { size: Size::square(PATCH / 2), cells }, target, lessons.iter().map(|(power, _)| power).sum())
}

impl Schedule {
    fn learning_rate(&self, step: usize) -> f32 {
        let done = (step as f32 + 0.5) / self.steps as f32;
        self.peak_learning_rate * (done / WARM_UP).min(0.5 + 0.5 * (PI * done).cos())
    }
}
