//! Inputs as they really come.

use nilas_formats::{Image, Size};
use nilas_stages::simulate::{Recipe, write_dataset};

use crate::project::{CTF_LIST, FIRST, MICROSCOPE, MOTION_LIST, Project, small};

#[test]
fn each_bad_input_fails_alone_with_its_path_and_cause() {
    let project = Project::with(&small(), 2);
    let sound = project.bytes(&format!("{FIRST}.tif"));
    let mut damaged = sound.clone();
    damaged[2000..6000].fill(0xff);
    project.write("Movies/damaged.tif", damaged);
    project.write("Movies/cut.tif", &sound[..sound.len() / 2]);
    project.write("Movies/empty.mrc", "");
    project.write("Movies/text.mrc", "not an image");
    project.write(&format!("{FIRST}.tiff"), &sound);

    (project.run(&format!("Movies absent.tif {MICROSCOPE}"), 1))
        .has("Movies/empty.mrc: the file is empty")
        .has("Movies/text.mrc: this is not an MRC")
        .has(&format!("{FIRST}.tiff: its name, {FIRST}, is taken by {FIRST}.tif"));
    assert_eq!(project.counts(), [2, 6, 0]);
    let reason = project.item("Movies/damaged.tif")["reason"].to_string();
    assert!(reason.contains("Movies/damaged.tif") && reason.contains("frame"), "{reason}");
    project.assert_defocus_is_found(2);
    project.run(&format!("{FIRST}.tiff {MICROSCOPE}"), 1).has("is taken");
}

#[test]
fn no_beam_and_no_rings_are_processed_but_rejected() {
    let project = Project::with(&Recipe { empty_hole: true, ..small() }, 1);
    project.derive_movie("Movies/dark.tif", |movie| movie.frames.iter_mut().for_each(|it| it.bytes_mut().fill(0)));
    project.write_image("Movies/flat.mrc", &Image::zeros(small().size));
    project.run(&format!("Movies {MICROSCOPE}"), 0).has("3 done (0 accepted, 3 rejected)");
    assert_eq!(project.item("Movies/dark.tif")["reason"], "no signal");
    assert_eq!(project.item("Movies/flat.mrc")["reason"], "no signal");
    assert!(project.item(&format!("{FIRST}.tif"))["reason"].as_str().unwrap().starts_with("no fit"));
    assert!(project.listed(CTF_LIST).is_empty());
}

#[test]
fn a_short_movie_keeps_the_dose_per_frame_and_is_flagged() {
    let project = Project::with(&small(), 2);
    project.derive_movie("Movies/a_short.tif", |movie| movie.frames.truncate(5));
    project.derive_movie("Movies/blank.tif", |movie| movie.frames[0].bytes_mut().fill(0));
    (project.run(&format!("Movies {MICROSCOPE}"), 0))
        .has("Movies/a_short.tif: has 5 frames where most movies have 8")
        .has("Movies/blank.tif: has blank frames, which were left out: 1");
    assert_eq!(project.general("Movies/a_short", "rlnMicrographDoseRate").parse(), Ok(5.0));
    project.run(&format!("Movies/a_short.tif {MICROSCOPE}"), 0).has("0 to do");
}

#[test]
fn a_short_movie_has_the_dose_that_its_own_sidecar_states() {
    let project = Project::with(&small(), 2);
    for (name, more) in [("whole", ""), ("cut", "NumSubFrames = 10\n")] {
        project.derive_movie(&format!("Movies/{name}.tif"), |movie| movie.frames.truncate(4 + more.len().min(1)));
        project.write(&format!("Movies/{name}.tif.mdoc"), format!("Voltage = 300\nExposureDose = 30\n{more}"));
    }
    project.run("Movies --until motion", 0).has("Movies/cut.tif: has 5 of the 10 frames that its sidecar lists");
    let dose_per_frame = |name| project.general(name, "rlnMicrographDoseRate").parse::<f64>().unwrap();
    assert_eq!(["Movies/whole", "Movies/cut"].map(dose_per_frame), [7.5, 3.0]);
}

#[test]
fn two_collections_keep_their_own_optics_and_gains() {
    let project = Project::empty();
    let other = Recipe { size: Size::new(577, 513), pixel_size_a: 1.6, seed: 2, ..small() };
    for (recipe, folder) in [(small(), "GridA"), (other, "GridB")] {
        write_dataset(&recipe, 1, &project.path(folder), |_| ()).unwrap();
    }
    project.run(".", 0).has("2 inputs");
    assert_eq!(project.numbers(MOTION_LIST, "optics", "rlnMicrographOriginalPixelSize"), [1.5, 1.6]);
    assert_eq!(project.numbers(MOTION_LIST, "micrographs", "rlnOpticsGroup"), [1.0, 2.0]);
    assert_eq!(project.image(&format!("out/micrographs/GridB/{FIRST}.mrc")).size.area() % 4, 0);
    for grid in ["GridA", "GridB"] {
        let saved = project.general(&format!("{grid}/{FIRST}"), "rlnMicrographGainName");
        assert!(project.image(&saved) == project.image(&format!("{grid}/gain.mrc")));
    }
    project.run(".", 0).has("2 inputs: 0 to do");
}

#[test]
#[cfg(unix)]
fn odd_paths_survive_a_trip_through_the_lists() {
    let project = Project::with(&small(), 1);
    let name = "Odd/#1 grid's/Größe \"a\".b";
    project.copy(&format!("{FIRST}.tif"), &format!("{name}.TIFF"));
    project.run(&format!("Odd/*/*.TIFF {MICROSCOPE}"), 0);
    assert_eq!(project.general(name, "rlnMicrographMovieName"), format!("{name}.TIFF"));
    project.nilas(&format!("run {CTF_LIST} --out again --device cpu --until ctf"), 0).has("voltage 300 kV (STAR list)");
    assert_eq!(project.listed("again/micrographs_ctf.star"), [format!("out/micrographs/{name}.mrc")]);
}

#[test]
fn results_stay_inside_their_folder_and_never_replace_an_input() {
    let project = Project::with(&small(), 1);
    project.write("work/micrographs/mine.mrc", "the user's");
    let run_in_work = |out: &str| {
        let mut command = project.command(&format!("run ../Movies --device cpu --out {out} --until ctf"));
        command.current_dir(project.path("work")).output().unwrap().status.code()
    };
    assert_eq!([run_in_work("."), run_in_work("out")], [Some(2), Some(0)]);
    assert_eq!(project.listed("work/out/micrographs_ctf.star"), [format!("out/micrographs/outside/{FIRST}.mrc")]);

    let gain = project.bytes("gain.mrc");
    project.nilas("run Movies --gain gain.mrc --gain-flip y --device cpu --out . --until ctf", 0);
    assert!(project.bytes("gain.mrc") == gain && project.path("gain_2.mrc").exists());
    project.nilas("run micrographs_ctf.star --out . --until ctf", 2).has("could overwrite");
}
