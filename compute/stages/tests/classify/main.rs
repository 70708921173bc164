//! 2D classification of simulated particles, against their truth.

mod troubles;

use std::ops::ControlFlow;
use std::sync::LazyLock;

use nilas_formats::images::ImageFile;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::text::relion::Assignment;
use nilas_formats::{Image, Size};
use nilas_kernels::cpu::Cpu;
use nilas_kernels::cpu::fft::Spectrum;
use nilas_stages::classify::{Classification, Classifier, JUNK_SCORE_LIMIT, Options, Particles, Phase};
use nilas_stages::simulate::{BoxTruth, Recipe, Specimen, StackRecipe, StackTroubles, write_stacks};
use tempfile::TempDir;

const CLASSES: usize = 8;
const BOX_PX: usize = 32;

struct Case {
    folder: TempDir,
    truth: Vec<BoxTruth>,
    options: Options,
}

/// Simulates particles of a rod, whose views differ mainly by their tilt.
fn case(count: usize, classes: usize) -> Case {
    case_of(&rods(count), classes)
}

fn rods(count: usize) -> StackRecipe {
    let (imaging, troubles) = (Recipe { specimen: Specimen::Rod, ..Recipe::default() }, StackTroubles::default());
    StackRecipe {
        imaging,
        count,
        box_px: BOX_PX,
        pixel_size_a: None,
        junk: 0.2,
        precision: Precision::F32,
        troubles,
        views: Default::default(),
        variety: Default::default(),
    }
}

fn case_of(recipe: &StackRecipe, classes: usize) -> Case {
    let folder = tempfile::tempdir().unwrap();
    let stacks = write_stacks(recipe, folder.path()).unwrap();
    let read = |path| serde_json::from_slice::<Vec<BoxTruth>>(&std::fs::read(path).unwrap()).unwrap();
    let options = Options { classes, diameter_a: Some(stacks.diameter_a), seed: 1 };
    Case { folder, truth: stacks.truths.iter().flat_map(read).collect(), options }
}

impl Case {
    fn particles(&self, list: &str) -> Particles {
        Particles::open(&self.folder.path().join(list), self.folder.path()).unwrap()
    }

    fn classify(&self, list: &str) -> Classification {
        let particles = self.particles(list);
        finish(&mut Classifier::new(&particles, self.options).unwrap(), &particles)
    }

    fn rewrite_list(&self, name: &str, change: impl FnOnce(String) -> String) {
        let text = std::fs::read_to_string(self.folder.path().join("particles.star")).unwrap();
        std::fs::write(self.folder.path().join(name), change(text)).unwrap();
    }

    fn image(&self, particle: usize) -> Image {
        let stack = self.folder.path().join(format!("Particles/stack_{:05}.mrcs", particle / 250));
        ImageFile::open(&stack).unwrap().read_image(particle % 250).unwrap()
    }

    /// Returns the root mean square error of the centres of the true particles, in pixels.
    fn centring_error_px(&self, result: &Classification) -> f32 {
        let true_ones = self.truth.iter().zip(&result.assignments).filter(|(truth, _)| truth.rotation.is_some());
        let square = |(truth, found): (&BoxTruth, &Assignment)| {
            (0..2).map(|axis| (truth.centre_a[axis] + found.origin_a[axis]).powi(2)).sum::<f32>()
        };
        (true_ones.clone().map(square).sum::<f32>() / true_ones.count() as f32).sqrt() / result.pixel_size_a as f32
    }

    /// Returns how many boxes of a class hold junk.
    fn junk_in(&self, result: &Classification, class: usize) -> usize {
        let members = self.truth.iter().zip(&result.assignments).filter(|(_, found)| found.class == class);
        members.filter(|(truth, _)| truth.rotation.is_none()).count()
    }
}

fn finish(classifier: &mut Classifier, particles: &Particles) -> Classification {
    classifier.run(&[&Cpu::default()], particles, &mut |_| ControlFlow::Continue(())).unwrap().unwrap()
}

static DEFAULT_CASE: LazyLock<(Case, Classification)> = LazyLock::new(|| {
    let case = case(750, CLASSES);
    let result = case.classify("particles.star");
    (case, result)
});

/// Applies a pose in RELION's convention, to the nearest pixel: the particle's point p lands at R(ψ)(p + origin).
fn posed(image: &Image, pose: &Assignment, pixel_size_a: f32) -> Image {
    let ((sin, cos), half) = (pose.psi_deg.to_radians().sin_cos(), (BOX_PX / 2) as f32);
    Image::from_fn(image.size, |x, y| {
        let (x, y) = (x as f32 - half, y as f32 - half);
        let from =
            [cos * x + sin * y - pose.origin_a[0] / pixel_size_a, cos * y - sin * x - pose.origin_a[1] / pixel_size_a];
        let [x, y] = from.map(|at| (at + half).round().rem_euclid(BOX_PX as f32) as usize);
        image.at(x, y)
    })
}

/// Returns the correlation of two images' gradients, which the outline alone cannot make high.
fn detail_correlation(a: &Image, b: &Image) -> f32 {
    let slopes = |image: &Image| -> Vec<f32> {
        [1, BOX_PX].iter().flat_map(|&step| image.pixels.windows(step + 1).map(move |it| it[step] - it[0])).collect()
    };
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let (a, b) = (slopes(a), slopes(b));
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

#[test]
fn two_devices_that_share_the_particles_give_what_one_gives() {
    let (case, alone) = &*DEFAULT_CASE;
    let (particles, devices) = (case.particles("particles.star"), [&Cpu::default() as _, &Cpu::default() as _]);
    let mut classifier = Classifier::new(&particles, case.options).unwrap();
    let shared = classifier.run(&devices, &particles, &mut |_| ControlFlow::Continue(())).unwrap().unwrap();
    assert!(shared.assignments == alone.assignments);
}

#[test]
fn centres_are_found_within_a_pixel_and_junk_is_set_apart() {
    let (case, result) = &*DEFAULT_CASE;
    assert!(case.centring_error_px(result) < 0.6, "{}", case.centring_error_px(result));
    let classes = result.classes.iter().enumerate().map(|(index, class)| (class, case.junk_in(result, index)));
    let strays: usize = classes.clone().map(|(class, junk)| junk.min(class.count - junk)).sum();
    assert!(strays < 40, "{strays} boxes are in a class of the other kind");
    let mut proposed = classes.filter(|(class, _)| class.junk_score > JUNK_SCORE_LIMIT).peekable();
    assert!(proposed.peek().is_some() && proposed.all(|(class, junk)| 10 * junk > 9 * class.count));
    assert!(result.classes.iter().all(|class| (15..250).contains(&class.count)));
}

#[test]
fn a_class_holds_one_view() {
    let (case, result) = &*DEFAULT_CASE;
    // The rod lies along z. Unsorted, the cosine of its tilt deviates by 0.29.
    let tilts = |class| {
        let members = case.truth.iter().zip(&result.assignments).filter(|(_, found)| found.class == class);
        members.filter_map(|(truth, _)| Some(truth.rotation?[2][2].abs())).collect::<Vec<_>>()
    };
    let deviations = (0..CLASSES).map(tilts).flat_map(|tilts| {
        let mean = tilts.iter().sum::<f32>() / tilts.len() as f32;
        tilts.into_iter().map(move |tilt| (tilt - mean).powi(2))
    });
    let deviation = (deviations.clone().sum::<f32>() / deviations.count() as f32).sqrt();
    assert!(deviation < 0.17, "{deviation}");
}

#[test]
fn particles_posed_as_relion_does_it_average_to_their_class() {
    let (case, result) = &*DEFAULT_CASE;
    for (index, class) in result.classes.iter().enumerate().filter(|(_, class)| class.junk_score < JUNK_SCORE_LIMIT) {
        let mut sum = Image::zeros(Size::square(BOX_PX));
        for (particle, pose) in result.assignments.iter().enumerate().filter(|(_, pose)| pose.class == index) {
            let image = posed(&case.image(particle), pose, result.pixel_size_a as f32);
            sum.pixels.iter_mut().zip(image.pixels).for_each(|(sum, value)| *sum += value);
        }
        let correlation = detail_correlation(&sum, &class.average);
        assert!(correlation > 0.6, "class {index}: {correlation}");
    }
}

#[test]
fn neither_threads_nor_a_stop_change_the_result() {
    let case = case(120, 3);
    let (expected, particles) = (case.classify("particles.star"), case.particles("particles.star"));
    let stopped_and_resumed = || {
        let mut classifier = Classifier::new(&particles, case.options).unwrap();
        let mut stop = |step: &nilas_stages::classify::Step| match (step.phase, step.done) {
            (Phase::Learning, 7) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        assert!(classifier.run(&[&Cpu::default()], &particles, &mut stop).unwrap().is_none());
        let mut stored = Vec::new();
        classifier.write_to(&mut stored).unwrap();
        finish(&mut Classifier::read_from(stored.as_slice()).unwrap(), &particles)
    };
    let found = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(stopped_and_resumed);
    assert_eq!(found.assignments, expected.assignments);
    assert!(found.classes.iter().zip(&expected.classes).all(|(a, b)| a.average == b.average));
}

#[test]
fn an_update_keeps_the_classes_and_takes_in_new_particles() {
    let (case, _) = &*DEFAULT_CASE;
    case.rewrite_list("early.star", |text| {
        text.lines().filter(|it| !it.contains("stack_00002")).collect::<Vec<_>>().join("\n")
    });
    let (early, all) = (case.particles("early.star"), case.particles("particles.star"));
    let mut classifier = Classifier::new(&early, case.options).unwrap();
    let before = finish(&mut classifier, &early);
    classifier.update(true);
    let after = finish(&mut classifier, &all);
    let stayed = before.assignments.iter().zip(&after.assignments).filter(|(a, b)| a.class == b.class).count();
    assert!(after.assignments.len() == 750 && stayed > 250, "{stayed} of 500 stayed");
    assert!(case.centring_error_px(&after) < 0.6);
}

#[test]
fn an_optics_group_with_other_pixels_and_another_scale_joins_the_same_classes() {
    let (case, baseline) = &*DEFAULT_CASE;
    // Pixels of 2/3 the size, in a box that is cut to an odd side.
    let finer = |particle| {
        let (coarse, mut fine) = (Spectrum::of(&case.image(particle)), Spectrum::zeros(Size::square(48)));
        for (kx, ky) in (0..16).flat_map(|kx| (-15..16_isize).map(move |ky| (kx, ky))) {
            fine.values[kx * 48 + ky.rem_euclid(48) as usize] = coarse.values[kx * BOX_PX + ky.rem_euclid(32) as usize];
        }
        let fine = fine.into_image();
        Image::from_fn(Size::square(45), |x, y| 100.0 + 7.0 * fine.at(x + 2, y + 2))
    };
    let (images, pixel_size_a): (Vec<_>, _) = ((500..750).map(finer).collect(), baseline.pixel_size_a / 1.5);
    mrc::write(&case.folder.path().join("fine.mrcs"), &images.iter().collect::<Vec<_>>(), pixel_size_a, Precision::F16)
        .unwrap();
    case.rewrite_list("mixed.star", |text| {
        let line = |line: &str| match line.strip_suffix(" 1") {
            Some(row) if row.contains("stack_00002") => row.replace("Particles/stack_00002", "fine") + " 2\n",
            _ if line.starts_with("opticsGroup1") => format!("{line}\nfine 2 300 2.7 0.1 {pixel_size_a} 45 2\n"),
            _ => format!("{line}\n"),
        };
        text.lines().map(line).collect()
    });
    let result = case.classify("mixed.star");
    assert!(case.centring_error_px(&result) < 0.6, "{}", case.centring_error_px(&result));
    for (index, class) in result.classes.iter().enumerate().filter(|(_, class)| class.junk_score < JUNK_SCORE_LIMIT) {
        let fine = result.assignments[500..].iter().filter(|found| found.class == index).count();
        assert!((0.1..0.7).contains(&(fine as f64 / class.count as f64)), "{fine} of {}", class.count);
    }
}
