//! Where values come from, and what keeps a run from starting.

use nilas_formats::{Image, Size};

use crate::project::{CTF_LIST, FIRST, MICROSCOPE, Project, small};

#[test]
fn each_source_beats_the_next_and_is_named() {
    let project = Project::with(&small(), 1);
    let list = "data_\nloop_\n_rlnMicrographMovieName\n_rlnVoltage\n_rlnAmplitudeContrast\n_rlnSphericalAberration\n";
    project.write("list.star", format!("{list}{FIRST}.tif 290 0.07 2.6\n"));
    project.write("my.toml", "cs = 2.5\namplitude-contrast = 0.08\n");
    project.write(&format!("{FIRST}.tif.mdoc"), "Voltage = 200\n[FrameSet = 0]\nExposureDose = 32\n");
    (project.run("list.star --settings my.toml --cs 2,4", 0))
        .has("Cs 2.4 mm (flag)")
        .has("amplitude contrast 0.08 (settings file)")
        .has("voltage 290 kV (STAR list)")
        .has("32 e/Å² in all, 4 a frame (sidecar)")
        .has("pixel size 1.5 Å (header)")
        .has("binning 1 (default)")
        .has("but the sidecar says 200 kV");
    let optics = ["rlnSphericalAberration", "rlnAmplitudeContrast", "rlnVoltage"];
    assert_eq!(
        optics.map(|label| project.numbers("out/corrected_micrographs.star", "optics", label)[0]),
        [2.4, 0.08, 290.0]
    );
    project.nilas("run list.star --out out --settings out/settings.toml", 0).has("0 to do, 1 up to date");
}

#[test]
fn one_message_names_all_that_is_missing_and_nothing_is_written() {
    let project = Project::with(&small(), 1);
    project.remove(&format!("{FIRST}.tif.mdoc"));
    project.run("Movies", 2).has("the voltage (--voltage) and the dose (--total-dose or --dose-per-frame)");
    project.write_image("small.mrc", &Image::from_fn(Size::new(100, 90), |_, _| 1.0));
    project.run(&format!("Movies {MICROSCOPE} --gain small.mrc"), 2).has("100 × 90").has("896 × 640");
    project.run(&format!("Movies {MICROSCOPE} --gain absent.mrc"), 2).has("absent.mrc");
    project.run(&format!("Movies {MICROSCOPE} --frames 9.."), 2).has("none of its 8 frames");
    project.run(&format!("Movies {MICROSCOPE} --dose-per-frame 1"), 2).has("not both");
    project.run("Movies --pixel-size 0", 2).has("--pixel-size is 0");
    project.run("Moveis", 2).has("Moveis");
    project.nilas(&format!("run Movies {MICROSCOPE} --out out --device gpu99"), 2).has("gpu99");
    assert!(!project.path("out").exists());
}

#[test]
fn a_dose_given_as_the_pixel_size_draws_warnings() {
    let said = Project::with(&small(), 1).run("Movies --pixel-size 8 --until motion", 0);
    said.has("a pixel size of 8 Å (flag) is unlikely").has("but the sidecar says 1.5 Å");
}

#[test]
fn a_turned_gain_is_turned_back_and_defects_are_saved_for_relion() {
    let project = Project::with(&small(), 1);
    let gain = project.image("gain.mrc");
    project.write_image("transposed.mrc", &Image::from_fn(Size::new(640, 896), |x, y| gain.at(y, x)));
    project.write("bad.txt", "\u{feff}# x y w h\r\n10\t20 2 1\r\n");
    project.run("Movies --gain transposed.mrc", 2).has("a quarter turn");
    project.run("Movies --gain transposed.mrc --gain-rotate 90 --gain-flip x --defects bad.txt", 0);
    assert!(project.image("out/gain.mrc") == gain);
    assert_eq!(project.bytes(&project.general(FIRST, "rlnMicrographDefectFile")), b"10 20 2 1\n");
}

#[test]
fn rules_are_kept_with_the_folder_and_redo_nothing() {
    let project = Project::with(&small(), 2);
    let limit = project.truth(0).defocus.u_a.midpoint(project.truth(1).defocus.v_a).round();
    project.run(&format!("Movies --accept defocus<{limit} ctf-fit<50"), 0).has("1 accepted, 1 rejected");
    project.run("Movies", 0).has("0 to do").has(&format!("which fails defocus<{limit}"));
    assert!(project.numbers(CTF_LIST, "micrographs", "rlnDefocusV").iter().map(|&it| it < limit).eq([true]));
    project.run("Movies --accept all", 0).has("0 to do");
    assert_eq!(project.listed(CTF_LIST).len(), 2);
}
