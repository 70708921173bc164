//! `nilas sharpen`, and the view of the jobs that give a map.

use nilas_formats::{Volume, read_volume, write_volume};
use nilas_stages::volume::{VolumeSpectrum, Voxels, soft_edge};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::project::Project;

const SIDE: usize = 48;

fn noise(seed: u64) -> Volume {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Volume { side: SIDE, pixel_size_a: 2.0, voxels: (0..SIDE.pow(3)).map(|_| random.random_range(-1.0..1.0)).collect() }
}

/// The halves `a.mrc` and `b.mrc` share a ball with detail to about 5 Å. `c.mrc` and `d.mrc` share nothing.
fn project() -> Project {
    let mut ball = VolumeSpectrum::of(&noise(0)).filtered(|shell| 8.0 * soft_edge(shell - 14.0, 3.0)).into_volume();
    ball.map(|[x, y, z], value| (value + 2.0) * soft_edge(x.hypot(y).hypot(z) - 18.0, 8.0));
    let project = Project::empty();
    for (seed, (name, signal)) in (1..).zip([("a.mrc", 1.0), ("b.mrc", 1.0), ("c.mrc", 0.0), ("d.mrc", 0.0)]) {
        write_volume(&project.path(name), &ball.zip(&noise(seed), |ball, noise| signal * ball + noise)).unwrap();
    }
    project
}

fn summary(project: &Project) -> Value {
    serde_json::from_slice(&project.bytes("out/map/map.json")).unwrap()
}

#[test]
fn half_maps_give_a_job_with_every_file_which_is_not_done_twice_and_follows_a_move() {
    let project = project();
    project.nilas("sharpen a.mrc b.mrc --out out", 0).has("The result is a map at").has("hand is undetermined");
    let found = summary(&project);
    let resolution_a = found["resolution_a"].as_f64().unwrap();
    assert!((4.7..5.7).contains(&resolution_a), "{found}");
    let stated = ["verdict", "hand", "limited_by_pixel", "warnings"].map(|key| found[key].clone());
    assert_eq!(stated, [json!("map"), json!("undetermined"), json!(false), json!([])]);
    for name in ["run_class001", "postprocess", "mask", "local_resolution", "local_filtered"] {
        let map = read_volume(&project.path(&format!("out/map/{name}.mrc"))).unwrap();
        assert!(map.side == SIDE && map.pixel_size_a == 2.0 && map.voxels.iter().any(|&it| it > 0.0), "{name}");
    }
    assert_eq!(project.bytes("out/map/run_half2_class001_unfil.mrc"), project.bytes("b.mrc"));
    assert!(project.bytes("out/map/map.png").starts_with(b"\x89PNG"));
    assert!(project.bytes("out/map/fsc.xml").ends_with(b"</coordinate>\n</fsc>\n"));
    let star = "out/map/postprocess.star";
    assert!((project.numbers(star, "general", "rlnFinalResolution")[0] - resolution_a).abs() < 0.01);
    assert_eq!(project.numbers(star, "fsc", "rlnFourierShellCorrelationCorrected").len(), SIDE / 2 + 1);

    let written = project.modified("out/map/mask.mrc");
    project.nilas("sharpen a.mrc b.mrc --out out", 0).has("Job 1 is up to date");
    assert_eq!(project.modified("out/map/mask.mrc"), written);
    std::fs::rename(project.path("out"), project.path("moved")).unwrap();
    project.nilas("jobs moved", 0).has("sharpen").has("current");
    let mask = project.texts("moved/map/postprocess.star", "general", "rlnMaskName");
    assert_eq!(mask, ["moved/jobs/001-sharpen/mask.mrc"]);
}

#[test]
fn the_view_follows_the_current_job_and_clean_keeps_what_that_builds_on() {
    let project = project();
    project.nilas("sharpen a.mrc b.mrc --out out", 0);
    let halves = "out/map/run_half1_class001_unfil.mrc out/map/run_half2_class001_unfil.mrc";
    project.nilas(&format!("sharpen {halves} --out out --mask out/map/mask.mrc --b-factor -40"), 0);
    assert_eq!(summary(&project)["b_factor_a2"], -40.0);
    assert_eq!(project.json("jobs out")["jobs"][1]["parents"], json!([1]));

    project.nilas("sharpen c.mrc d.mrc --out out", 0).has("No map:");
    assert_eq!([&summary(&project)["verdict"], &summary(&project)["resolution_a"]], [&json!("no map"), &Value::Null]);
    assert!(!project.path("out/map/postprocess.mrc").exists());

    project.nilas("jobs out --use 2", 0);
    project.nilas("clean out --yes", 0);
    let exists = ["001", "002", "003"].map(|number| project.path(&format!("out/jobs/{number}-sharpen")).exists());
    assert_eq!(exists, [true, true, false]);
    assert_eq!(project.bytes("out/map/postprocess.mrc"), project.bytes("out/jobs/002-sharpen/postprocess.mrc"));

    project.write("out/jobs/002-sharpen/postprocess.mrc", "");
    project.nilas("jobs out", 0).has("damaged");
    assert!(!project.path("out/map/map.json").exists());
}

#[test]
fn a_corrected_pixel_size_scales_the_resolution_and_the_mask() {
    let project = project();
    project.nilas("sharpen a.mrc b.mrc --out out", 0);
    let before = summary(&project)["resolution_a"].as_f64().unwrap();
    project.nilas("sharpen a.mrc b.mrc --out out --mask out/map/mask.mrc --pixel-size 2,4", 0);
    assert!((summary(&project)["resolution_a"].as_f64().unwrap() - 1.2 * before).abs() < 0.02);
}

#[test]
fn unusable_input_is_refused_before_anything_is_written() {
    let project = project();
    project.copy("a.mrc", "copy.mrc");
    project.write("mtf.star", "data_mtf\nloop_\n_rlnResolutionInversePixel\n_rlnMtfValue\n0 1\n0.5 0\n");
    write_volume(&project.path("small.mrc"), &noise(9).windowed(32)).unwrap();
    let cases = [
        ("a.mrc ./a.mrc", "the same file"),
        ("a.mrc copy.mrc", "identical"),
        ("a.mrc small.mrc", "differ in size"),
        ("a.mrc b.mrc --mask c.mrc", "c.mrc: a mask lies between 0 and 1"),
        ("a.mrc b.mrc --mtf mtf.star", "an MTF lies between"),
        ("a.mrc b.mrc --b-factor -9000", "a B-factor lies between"),
    ];
    for (arguments, cause) in cases {
        project.nilas(&format!("sharpen {arguments} --out out"), 2).has(cause);
    }
    assert!(!project.path("out").exists());
}
