//! The halves are judged on corrected samples, and the map is made from the new list. So the two must agree.

use nilas_formats::images::mrc::Precision;
use nilas_formats::text::relion::Aberrations;
use nilas_kernels::cpu::Cpu;
use nilas_kernels::slices::Sample;

use super::changes::{Changes, GroupChange, Sets};
use super::correction::Corrector;
use crate::classify::Particles;
use crate::optics::Optics;
use crate::refine::field::Field;
use crate::refine::noise::Noise;
use crate::refine::reader::Reader;
use crate::simulate::{Recipe, StackRecipe, write_stacks};

#[test]
fn an_unseen_curvature_is_ruled_out_only_by_a_small_error() {
    let is_undecided = |curvature, error, is_seen| {
        super::proposal::is_undecided(&super::Ewald { curvature, error, is_seen, phase_rad: 1.0, is_corrected: false })
    };
    assert!(is_undecided(0.0, 0.4, false) && is_undecided(-0.9, 0.3, false));
    assert!(!is_undecided(0.05, 0.05, false) && !is_undecided(-1.0, 0.1, true));
}

/// Returns the relative errors of the values and of the weights.
fn errors(found: &[Sample], expected: &[Sample]) -> [f32; 2] {
    let error = |of: fn(Sample) -> num_complex::Complex32| {
        let squares = found.iter().zip(expected).map(|(&a, &b)| [of(a) - of(b), of(b)].map(|it| it.norm_sqr()));
        let [error, total] = squares.fold([0.0; 2], |sums, it| [sums[0] + it[0], sums[1] + it[1]]);
        (error / total).sqrt()
    };
    [error(Sample::value), error(|it| it.weight().into())]
}

#[test]
fn corrected_samples_equal_those_that_are_read_with_the_new_list() {
    // Without spherical aberration the coma goes into the Zernike terms.
    for cs_mm in [2.7, 0.0] {
        let (folder, optics) =
            (tempfile::tempdir().unwrap(), Optics { voltage_kv: 100.0, cs_mm, amplitude_contrast: 0.1 });
        let imaging = Recipe { optics, defocus_a: [1500.0, 2500.0], ..Recipe::default() };
        let (precision, (troubles, views, variety)) = (Precision::F32, Default::default());
        let recipe = StackRecipe {
            imaging,
            count: 100,
            box_px: 96,
            pixel_size_a: Some(2.2),
            junk: 1.0,
            precision,
            troubles,
            views,
            variety,
        };
        let mut particles =
            Particles::open(&write_stacks(&recipe, folder.path()).unwrap().star, folder.path()).unwrap();
        let listed = [Aberrations { magnification: [[1.01, 0.02], [0.0, 0.98]], ..Aberrations::default() }];
        particles.change_aberrations(&listed);
        let noise = &Noise::measure(&particles, &Vec::from_iter(0..100)).unwrap();
        let (field, sets) = (&Field::new(&particles, noise, 96.0 * 2.2, 96), &Sets::new(&particles, 0.2));
        let reader = Reader { device: &Cpu::default(), particles: &particles, noise, field };
        let (old, quadrature) =
            (reader.read(&[3]).unwrap().remove(0), reader.read_quadratures(&[3], 45.0).unwrap().remove(0));

        let group = GroupChange {
            factors: [[90.0, -60.0], [50.0, 80.0], [400.0, 0.0], [-500.0, 300.0], [350.0, -450.0], [0.008, -0.006]],
            lower_factors: [[-3.0, 2.0], [0.0; 2], [-10.0, 0.0], [12.0, -15.0], [0.0; 2], [0.0; 2]],
        };
        let (defocus, scale, astigmatism) = (vec![25.0; 100], vec![0.8; 100], vec![[15.0, -20.0]]);
        let changes = &Changes { defocus, scale, astigmatism, groups: vec![group], ..Changes::none(&particles) };
        let corrector = Corrector { particles: &particles, listed: &listed, sets, changes };
        let corrected = corrector.of(&old, &quadrature).samples(&field.summing_points(45.0));

        let (ctfs, aberrations) = changes.applied_to(&particles, &listed, sets);
        particles.set.change_ctfs(|row, _| ctfs[row]);
        particles.change_aberrations(&aberrations);
        let new = Reader { device: &Cpu::default(), particles: &particles, noise, field }.read(&[3]).unwrap().remove(0);
        assert_eq!(corrected.magnification, new.magnification);
        let [before, after] = [&old.samples, &corrected.samples].map(|it| errors(it, &new.samples));
        assert!(before[0] > 0.8 && after.iter().all(|&error| error < 0.05), "Cs {cs_mm}: {before:?}, {after:?}");
    }
}
