//! Refinements of simulated particles on the CPU, against their true poses.

use std::ops::ControlFlow;

use nalgebra::{Matrix3, Vector3};
use nilas_formats::Volume;
use nilas_formats::images::mrc::Precision;
use nilas_kernels::cpu::Cpu;
use nilas_stages::classify::Particles;
use nilas_stages::pose::{Pose, angle_between_rad};
use nilas_stages::refine::{Input, Options, Outcome, Refined, Refiner, Result};
use nilas_stages::simulate::{BoxTruth, Recipe, Specimen, StackRecipe, StackViews, write_stacks};
use nilas_stages::symmetry::Symmetry;
use nilas_stages::volume::Voxels;
use tempfile::TempDir;

const UNSET: Options = Options { diameter_a: None, symmetry: None, keeps_optics: false, seed: 1 };

struct Case {
    particles: Particles,
    /// Junk has no pose.
    truth: Vec<Option<Pose>>,
    map: Volume,
    mask: Option<Volume>,
    _folder: TempDir,
}

fn simulate(specimen: Specimen, count: usize, junk: f64, preferred: f64) -> Case {
    let (folder, imaging) = (tempfile::tempdir().unwrap(), Recipe { specimen, ..Recipe::default() });
    let (precision, troubles, views) =
        (Precision::F32, Default::default(), StackViews { are_independent: true, preferred });
    let recipe = StackRecipe {
        imaging,
        count,
        box_px: 56,
        pixel_size_a: None,
        junk,
        precision,
        troubles,
        views,
        variety: Default::default(),
    };
    let stacks = write_stacks(&recipe, folder.path()).unwrap();
    let read = |path| serde_json::from_slice::<Vec<BoxTruth>>(&std::fs::read(path).unwrap()).unwrap();
    let truth = stacks.truths.iter().flat_map(read).map(|it| it.pose()).collect();
    Case {
        particles: Particles::open(&stacks.star, folder.path()).unwrap(),
        truth,
        map: stacks.true_map(),
        mask: None,
        _folder: folder,
    }
}

impl Case {
    fn refine(&self, options: Options, reference: Option<&Volume>, poses: Option<&[Pose]>) -> Result<Outcome> {
        let halves = Vec::from_iter((0..self.truth.len()).map(|row| Some((row % 2) as u8)));
        let input = Input {
            particles: &self.particles,
            halves: &halves,
            poses,
            reference,
            mask: self.mask.as_ref(),
            earlier: None,
        };
        let outcome =
            Refiner::new(&input, options)?.run([&Cpu::default(); 2], &input, &mut |_| ControlFlow::Continue(()))?;
        Ok(outcome.expect("nothing stops it"))
    }

    fn map_from(&self, options: Options, reference: Option<&Volume>, poses: Option<&[Pose]>) -> Refined {
        match self.refine(options, reference, poses).unwrap() {
            Outcome::Map(refined) => refined,
            Outcome::NoMap(reason) => panic!("no map: {reason}"),
        }
    }

    /// Returns the share of the true particles whose pose is right to 10°, on whatever axes and in whichever hand.
    fn share_right(&self, refined: &Refined) -> f64 {
        let mates = refined.symmetry.rotations();
        let in_hand = |hand: fn(&Pose) -> Pose| {
            let frame = |it: &nilas_stages::refine::Member| {
                Some(self.truth[it.row]?.rotation().transpose() * hand(&it.pose).rotation())
            };
            let frames: Vec<_> = refined.members.iter().filter_map(frame).collect();
            let agree =
                |a: &Matrix3<f32>, b| mates.iter().any(|mate| angle_between_rad(&(a * mate), b) < 10f32.to_radians());
            frames[..10].iter().map(|a| frames.iter().filter(|b| agree(a, b)).count()).max().unwrap()
        };
        in_hand(|pose| *pose).max(in_hand(Pose::inverted)) as f64 / self.truth.iter().flatten().count() as f64
    }
}

#[test]
fn with_nothing_given_it_finds_the_symmetry_and_the_poses_and_leaves_out_the_junk() {
    let case = simulate(Specimen::Symmetric(Symmetry::Dihedral(3)), 900, 0.15, 0.0);
    let refined = case.map_from(UNSET, None, None);
    assert_eq!(refined.symmetry, Symmetry::Dihedral(3));
    assert!(case.share_right(&refined) > 0.9, "{}", case.share_right(&refined));
    let junk_kept = refined.members.iter().filter(|member| case.truth[member.row].is_none()).count();
    assert!(junk_kept < 20 && refined.warnings.is_empty(), "{junk_kept}, {:?}", refined.warnings);
}

#[test]
fn a_nearly_symmetric_ring_stays_c1_and_imposing_its_symmetry_is_warned_of() {
    let case = simulate(Specimen::Ring, 1200, 0.0, 0.0);
    let refined = case.map_from(UNSET, Some(&case.map), None);
    assert_eq!(refined.symmetry, Symmetry::C1);
    assert!(case.share_right(&refined) > 0.8, "{}", case.share_right(&refined));
    assert_eq!(refined.warnings, ["the map is nearly C6, but its subunits differ, so that symmetry was not imposed"]);
    let imposed = case.map_from(Options { symmetry: Some(Symmetry::Cyclic(6)), ..UNSET }, Some(&case.map), None);
    assert_eq!(imposed.warnings, ["C6 was imposed as asked, but the particles are less symmetric than that"]);
}

#[test]
fn junk_gives_no_map_even_with_a_sharp_reference_and_its_symmetry() {
    let case = simulate(Specimen::Cage, 500, 1.0, 0.0);
    for symmetry in [None, Some(Symmetry::Octahedral)] {
        assert!(matches!(case.refine(Options { symmetry, ..UNSET }, Some(&case.map), None), Ok(Outcome::NoMap(_))));
    }
}

#[test]
fn one_view_and_too_few_particles_give_no_map_with_the_cause() {
    for (count, preferred, cause) in [(600, 1.0, "from one side"), (50, 0.0, "only 25 particles")] {
        let case = simulate(Specimen::Cluster, count, 0.0, preferred);
        let Ok(Outcome::NoMap(reason)) = case.refine(UNSET, Some(&case.map), None) else {
            panic!("{cause} gave a map")
        };
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_local_search_mends_poses_and_needs_the_symmetry_of_those_in_one_asymmetric_unit() {
    let (case, symmetry) = (simulate(Specimen::Cage, 200, 0.0, 0.0), Symmetry::Octahedral);
    let (mates, nudge) = (symmetry.rotations(), Pose::from_euler([0.0, 4.0, 0.0], [0.0; 2]).rotation());
    let in_one_unit = |(row, pose): (usize, &Pose)| {
        let copies = mates.iter().map(|mate| pose.rotation() * mate);
        let copy =
            copies.max_by(|a, b| (a[(2, 2)] + 0.1 * a[(2, 0)]).total_cmp(&(b[(2, 2)] + 0.1 * b[(2, 0)]))).unwrap();
        Pose::new(if row % 4 < 2 { nudge } else { nudge.transpose() } * copy, pose.origin_a)
    };
    let poses: Vec<_> = case.truth.iter().flatten().enumerate().map(in_one_unit).collect();
    assert!(case.refine(UNSET, None, Some(&poses)).unwrap_err().to_string().contains("--symmetry"));
    let refined = case.map_from(Options { symmetry: Some(symmetry), ..UNSET }, None, Some(&poses));
    let is_mended = |row: usize, pose: Pose| {
        mates.iter().any(|mate| {
            angle_between_rad(&(case.truth[row].unwrap().rotation() * mate), &pose.rotation()) < 2.5f32.to_radians()
        })
    };
    assert!(refined.members.iter().filter(|it| is_mended(it.row, it.pose)).count() > 160);
}

#[test]
fn errors_of_defocus_are_mended_and_a_right_defocus_is_left_alone() {
    let mut case = simulate(Specimen::Cage, 600, 0.0, 0.0);
    let (poses, options) = (
        Vec::from_iter(case.truth.iter().flatten().copied()),
        Options { symmetry: Some(Symmetry::Octahedral), ..UNSET },
    );
    assert_eq!(case.map_from(options, None, Some(&poses)).optics.unwrap().changed, None);
    let truth = Vec::from_iter((0..poses.len()).map(|row| case.particles.set.get(row).defocus_u_a));
    let errors_a: Vec<_> = (0..poses.len()).map(|row| 500.0 * (row as f32 * 2.4).sin()).collect();
    case.particles.set.change_defocus(&errors_a);
    assert!(case.map_from(Options { keeps_optics: true, ..options }, None, Some(&poses)).optics.is_none());
    case.map_from(options, None, Some(&poses)).apply_optics(&mut case.particles);
    let before = errors_a.iter().map(|it| it * it).sum::<f32>();
    let after =
        truth.iter().enumerate().map(|(row, it)| (case.particles.set.get(row).defocus_u_a - it).powi(2)).sum::<f32>();
    assert!(after < 0.7 * before, "{after} of {before}");
}

#[test]
fn a_stop_while_the_optics_are_fitted_changes_nothing() {
    let mut case = simulate(Specimen::Cage, 200, 0.0, 0.0);
    case.particles.set.change_defocus(&Vec::from_iter((0..200).map(|row| 700.0 * (row as f32 * 2.4).sin())));
    let (poses, options) = (
        Vec::from_iter(case.truth.iter().flatten().copied()),
        Options { symmetry: Some(Symmetry::Octahedral), ..UNSET },
    );
    let (halves, particles) = (&Vec::from_iter((0..200).map(|row| Some((row % 2) as u8))), &case.particles);
    let input = Input { particles, halves, poses: Some(&poses), reference: None, mask: None, earlier: None };
    let (mut refiner, mut steps) = (Refiner::new(&input, options).unwrap(), 0);
    let stopped = refiner.run([&Cpu::default(); 2], &input, &mut |step| {
        steps += usize::from(step.activity == "Fitting the optics");
        if steps == 4 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(stopped.unwrap().is_none());
    let mut stored: Refiner = serde_json::from_str(&serde_json::to_string(&refiner).unwrap()).unwrap();
    let resumed = stored.run([&Cpu::default(); 2], &input, &mut |_| ControlFlow::Continue(())).unwrap().unwrap();
    let whole = case.map_from(options, None, Some(&poses));
    assert!(whole.optics.as_ref().unwrap().fit.is_kept);
    assert!(serde_json::to_string(&resumed).unwrap() == serde_json::to_string(&Outcome::Map(whole)).unwrap());
}

#[test]
fn a_reference_may_be_dark_off_centre_and_off_its_axes_unless_a_mask_fixes_it() {
    let (mut case, options) =
        (simulate(Specimen::Cage, 300, 0.0, 0.0), Options { symmetry: Some(Symmetry::Octahedral), ..UNSET });
    let turn = Pose::from_euler([20.0, 35.0, 10.0], [0.0; 2]).rotation();
    let moved = |shift_a: f32, sign: f32| {
        let sample =
            |at: [f32; 3]| sign * case.map.sample((turn * (Vector3::from(at) - Vector3::x() * shift_a)).into());
        Volume::from_fn(90, 3.0, sample)
    };
    let (awkward, turned) = (moved(35.0, -40.0), moved(0.0, 1.0));
    let refined = case.map_from(options, Some(&awkward), None);
    assert!(case.share_right(&refined) > 0.9, "{}", case.share_right(&refined));
    assert_eq!(refined.warnings, ["the reference lies 35 Å off centre, so the map does not overlay it"]);
    case.mask = Some(Volume::from_fn(20, 9.0, |_| 1.0));
    for (reference, cause) in [(&awkward, "off the centre"), (&turned, "RELION's axes")] {
        assert!(case.refine(options, Some(reference), None).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_hard_mask_of_any_scale_round_a_part_loses_no_particles() {
    let mut case = simulate(Specimen::Cluster, 900, 0.0, 0.0);
    let poses = Vec::from_iter(case.truth.iter().flatten().copied());
    let whole = case.map_from(UNSET, None, Some(&poses));
    case.mask = Some(Volume::from_fn(40, 5.0, |[x, _, _]| if x > 0.0 { 255.0 } else { 0.0 }));
    let focused = case.map_from(UNSET, None, Some(&poses));
    assert_eq!(focused.junk, whole.junk);
    assert!(focused.members != whole.members && case.share_right(&focused) > 0.8, "{}", case.share_right(&focused));
}

#[test]
fn a_difference_between_subunits_is_found_after_the_poses_have_averaged_it_away() {
    let (case, mates) = (simulate(Specimen::Ring, 2400, 0.0, 0.0), Symmetry::Cyclic(6).rotations());
    let on_any_mate = |(row, pose): (usize, &Pose)| Pose::new(pose.rotation() * mates[row / 2 % 6], pose.origin_a);
    let poses: Vec<_> = case.truth.iter().flatten().enumerate().map(on_any_mate).collect();
    let refined = case.map_from(UNSET, None, Some(&poses));
    assert_eq!(refined.symmetry, Symmetry::C1);
    // Chance would put a sixth of the particles on the right mate.
    assert!(case.share_right(&refined) > 2.0 / 6.0, "{}", case.share_right(&refined));
    let imposed = case.map_from(Options { symmetry: Some(Symmetry::Cyclic(6)), ..UNSET }, None, Some(&poses));
    assert_eq!(imposed.warnings, ["C6 was imposed as asked, but the particles are less symmetric than that"]);
}
