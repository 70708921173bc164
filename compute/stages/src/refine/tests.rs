//! The start from a shell is tested by itself, as only a narrow range of doses both needs it and gives a map.

use nilas_formats::images::mrc::Precision;
use nilas_kernels::cpu::Cpu;

use super::*;
use crate::simulate::{Recipe, StackRecipe, StackViews, write_stacks};

#[test]
fn a_weak_cage_is_found_as_a_shell_and_keeps_its_symmetry() {
    let (folder, imaging) = (tempfile::tempdir().unwrap(), Recipe { total_dose: 10.0, ..Recipe::default() });
    let (precision, troubles, views) =
        (Precision::F32, Default::default(), StackViews { are_independent: true, preferred: 0.0 });
    let recipe = StackRecipe {
        imaging,
        count: 400,
        box_px: 56,
        pixel_size_a: None,
        junk: 0.0,
        precision,
        troubles,
        views,
        variety: Default::default(),
    };
    let particles = &Particles::open(&write_stacks(&recipe, folder.path()).unwrap().star, folder.path()).unwrap();
    let (rows, device) = (Vec::from_iter(0..particles.count()), &Cpu::default());
    let halves = &Vec::from_iter(rows.iter().map(|row| Some((row % 2) as u8)));
    let input = Input { particles, halves, poses: None, reference: None, mask: None, earlier: None };
    let options = Options { diameter_a: None, symmetry: None, keeps_optics: true, seed: 1 };
    let (noise, subset_size) = (&Noise::measure(particles, &rows).unwrap(), subset::SUBSET_SIZE);
    let context = Context { devices: [device; 2], input, options, noise, rows, subset_size };

    let state = start::state_of_shell(&context, &mut |_, _| Ok(())).unwrap();
    let outcome =
        Refiner { options, state, preview: None }.run([device; 2], &input, &mut |_| ControlFlow::Continue(()));
    let Ok(Some(Outcome::Map(refined))) = outcome else { panic!("{outcome:?}") };
    assert_eq!((refined.symmetry, refined.is_broken), (Symmetry::Octahedral, false));
    assert!(refined.warnings[0].contains("too weak to be refined without symmetry"), "{:?}", refined.warnings);
}
