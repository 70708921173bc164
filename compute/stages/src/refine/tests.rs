//! Two starts are tested by themselves. Only a narrow range of doses both needs a shell and gives a map, and only a long
//! list starts from a subset.

use nilas_formats::images::mrc::Precision;
use nilas_kernels::cpu::Cpu;
use tempfile::TempDir;

use super::*;
use crate::pose::angle_between_rad;
use crate::simulate::{BoxTruth, Recipe, Specimen, StackRecipe, StackViews, Stacks, write_stacks};

fn simulate(imaging: Recipe, count: usize, junk: f64) -> (TempDir, Stacks) {
    let (precision, views) = (Precision::F32, StackViews { are_independent: true, preferred: 0.0 });
    let (folder, (troubles, variety)) = (tempfile::tempdir().unwrap(), Default::default());
    let recipe =
        StackRecipe { imaging, count, box_px: 56, pixel_size_a: None, junk, precision, troubles, views, variety };
    let stacks = write_stacks(&recipe, folder.path()).unwrap();
    (folder, stacks)
}

fn halves(particles: &Particles) -> Vec<Option<u8>> {
    (0..particles.count()).map(|row| Some((row % 2) as u8)).collect()
}

/// The halves are still to be given.
fn only(particles: &Particles) -> Input<'_> {
    Input { particles, halves: &[], poses: None, reference: None, mask: None, earlier: None }
}

#[test]
fn a_weak_cage_is_found_as_a_shell_and_keeps_its_symmetry() {
    let (folder, stacks) = simulate(Recipe { total_dose: 10.0, ..Recipe::default() }, 400, 0.0);
    let particles = &Particles::open(&stacks.star, folder.path()).unwrap();
    let (rows, device) = (Vec::from_iter(0..particles.count()), &Cpu::default());
    let input = Input { halves: &halves(particles), ..only(particles) };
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

/// No test has the time for a long list, so the subset is just under half of a short one.
fn subset_size(particles: &Particles) -> usize {
    particles.count() * 10 / 21
}

/// Refines from a subset. It gives `None` if `stops_at` says so of an activity.
fn refine_from_subset(refiner: &mut Refiner, given: Input, stops_at: &mut dyn FnMut(&str) -> bool) -> Option<Outcome> {
    let (particles, device) = (given.particles, &Cpu::default());
    let (rows, input) = (Vec::from_iter(0..particles.count()), Input { halves: &halves(particles), ..given });
    let (noise, options) = (&Noise::measure(particles, &rows).unwrap(), refiner.options);
    let context = Context { devices: [device; 2], input, options, noise, rows, subset_size: subset_size(particles) };
    let on_step =
        &mut |step: &Step| if stops_at(step.activity) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    unless_stopped(refiner.refine(&context, on_step)).unwrap()
}

fn truth(stacks: &Stacks) -> Vec<Option<Pose>> {
    let read = |path| serde_json::from_slice::<Vec<BoxTruth>>(&std::fs::read(path).unwrap()).unwrap();
    stacks.truths.iter().flat_map(read).map(|it| it.pose()).collect()
}

fn true_poses(stacks: &Stacks) -> Vec<Pose> {
    truth(stacks).into_iter().flatten().collect()
}

fn refiner() -> Refiner {
    Refiner {
        options: Options { diameter_a: None, symmetry: None, keeps_optics: false, seed: 1 },
        state: None,
        preview: None,
    }
}

#[test]
fn a_long_list_gets_all_its_poses_from_a_subset_and_may_stop_on_the_way() {
    let (folder, stacks) =
        simulate(Recipe { specimen: Specimen::Symmetric("D2".parse().unwrap()), ..Recipe::default() }, 1100, 0.15);
    let particles = &Particles::open(&stacks.star, folder.path()).unwrap();
    let (mut first, mut batches) = (refiner(), 0);
    let stops_at = &mut |activity: &str| {
        batches += usize::from(activity == "Aligning all particles");
        batches == 2
    };
    assert!(refine_from_subset(&mut first, only(particles), stops_at).is_none());
    let mut stored: Refiner = serde_json::from_str(&serde_json::to_string(&first).unwrap()).unwrap();
    let [resumed, whole] =
        [&mut stored, &mut refiner()].map(|it| refine_from_subset(it, only(particles), &mut |_| false).unwrap());
    assert!(serde_json::to_string(&resumed).unwrap() == serde_json::to_string(&whole).unwrap());
    assert!(stored.state.unwrap().goes_on_from_subset());

    let Outcome::Map(refined) = whole else { panic!("{whole:?}") };
    let truth = truth(&stacks);
    let is_found = |member: &&Member| {
        truth[member.row]
            .is_some_and(|pose| (0..2).all(|axis| (pose.origin_a[axis] - member.pose.origin_a[axis]).abs() < 2.0))
    };
    let (found, good) = (refined.members.iter().filter(is_found).count(), truth.iter().flatten().count());
    assert_eq!(refined.symmetry.to_string(), "D2");
    assert!(found > good * 97 / 100 && refined.members.len() < good * 102 / 100, "{found} of {good}");
    let fit = refined.optics.unwrap().fit;
    assert!(!fit.is_kept && fit.groups[0].particles <= subset_size(particles), "{fit:?}");
}

#[test]
fn the_optics_of_all_particles_are_fitted_if_the_subset_shows_errors() {
    let (folder, stacks) = simulate(Recipe::default(), 1100, 0.0);
    let mut particles = Particles::open(&stacks.star, folder.path()).unwrap();
    particles.set.change_defocus(&Vec::from_iter((0..1100).map(|row| 700.0 * (row as f32 * 2.4).sin())));
    let outcome = refine_from_subset(
        &mut refiner(),
        Input { poses: Some(&true_poses(&stacks)), ..only(&particles) },
        &mut |_| false,
    );
    let Some(Outcome::Map(Refined { optics: Some(optics), .. })) = outcome else { panic!("{outcome:?}") };
    assert!(optics.fit.is_kept && optics.fit.groups[0].particles > 1000, "{:?}", optics.fit);
}

#[test]
fn a_subset_without_a_map_leaves_the_search_to_all_particles() {
    let (folder, stacks) = simulate(Recipe::default(), 530, 1.0);
    let (particles, mut refiner, mut activities) =
        (&Particles::open(&stacks.star, folder.path()).unwrap(), refiner(), Vec::new());
    let starts_again = &mut |activity: &str| {
        activities.push(activity.to_owned());
        activity == "Finding a first map" && activities.iter().any(|it| it == "Refining a subset")
    };
    assert!(refine_from_subset(&mut refiner, only(particles), starts_again).is_none());
    assert!(refiner.state.is_none() && !activities.iter().any(|it| it == "Aligning all particles"));
}

#[test]
fn a_wrong_symmetry_of_a_long_list_is_warned_of() {
    let (folder, stacks) = simulate(Recipe { specimen: Specimen::Ring, ..Recipe::default() }, 2100, 0.0);
    let (particles, mut refiner) = (&Particles::open(&stacks.star, folder.path()).unwrap(), refiner());
    (refiner.options.symmetry, refiner.options.keeps_optics) = (Some(Symmetry::Cyclic(6)), true);
    let outcome =
        refine_from_subset(&mut refiner, Input { reference: Some(&stacks.true_map()), ..only(particles) }, &mut |_| {
            false
        });
    let Some(Outcome::Map(refined)) = outcome else { panic!("{outcome:?}") };
    assert!(refiner.state.unwrap().goes_on_from_subset());
    assert_eq!(refined.warnings, ["C6 was imposed as asked, but the particles are less symmetric than that"]);
}

#[test]
fn listed_poses_that_are_some_degrees_off_are_mended_as_well_from_a_subset() {
    let (folder, stacks) = simulate(Recipe { specimen: Specimen::Cluster, ..Recipe::default() }, 2100, 0.0);
    let (particles, truth) = (&Particles::open(&stacks.star, folder.path()).unwrap(), true_poses(&stacks));
    let turn = |row: usize| Pose::from_euler([37.0 * row as f32, 5.0, -37.0 * row as f32], [0.0; 2]).rotation();
    let listed =
        Vec::from_iter(truth.iter().enumerate().map(|(row, it)| Pose::new(turn(row) * it.rotation(), it.origin_a)));
    let (mut long, input) = (refiner(), Input { halves: &halves(particles), poses: Some(&listed), ..only(particles) });
    let outcomes = [
        refine_from_subset(&mut long, input, &mut |_| false),
        refiner().run([&Cpu::default(); 2], &input, &mut |_| ControlFlow::Continue(())).unwrap(),
    ];
    let [from_subset, of_all] = outcomes.map(|outcome| {
        let Some(Outcome::Map(refined)) = outcome else { panic!("{outcome:?}") };
        let error_rad = |it: &Member| angle_between_rad(&it.pose.rotation(), &truth[it.row].rotation());
        refined.members.iter().filter(|it| error_rad(it) < 3f32.to_radians()).count()
    });
    assert!(long.state.unwrap().goes_on_from_subset());
    assert!(of_all > truth.len() / 2 && from_subset > of_all * 97 / 100, "{from_subset} and {of_all}");
}
