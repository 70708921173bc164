//! Going from one classification to another, and opening a folder that holds only jobs.

use std::path::Path;

use nilas_kernels::{DeviceOptions, open_device};
use nilas_project::{Location, WorkingFolder};
use nilas_session::{ClassificationOptions, Control};

use crate::folder::{Folder, PARTICLE_LIST, SELECTED};

/// Does what `nilas classify LIST --out OUT --classes 1` does.
fn classify_into(folder: &Folder, list: &str, out: &str) {
    let location = Location::new(&WorkingFolder::new(&folder.path("")).unwrap(), Path::new(out));
    let options = ClassificationOptions {
        classes: Some(1),
        diameter_a: None,
        seed: 1,
        update: false,
        optics: Default::default(),
        contrast: None,
    };
    let (mut job, cpu) =
        (options.prepare(&location, Path::new(list)).unwrap(), open_device("cpu", &DeviceOptions::default()));
    job.run(&[cpu.unwrap()], &Control::default(), drop).unwrap().unwrap();
}

#[test]
fn a_job_of_another_process_appears_and_the_user_can_go_back_to_the_earlier_one() {
    let folder = Folder::with_movies(2);
    let mut window = folder.classified();
    let [first, second] = [0, 1].map(|index| folder.classes().classes[index].count);
    window.click("Classes");
    window.click("Select…");
    window.click("All");
    window.click("Deselect class 1");
    window.until("the choice", |_| folder.centres(SELECTED).len() == second);

    classify_into(&folder, SELECTED, "Movies-results");
    window.wait_for(&format!("{second} of {second} particles selected"));
    window.click(&format!("Classification: job {}", folder.classes().job));
    let earlier = window.labels().into_iter().find(|label| label.starts_with("Job 1 · ")).unwrap();
    window.click(&earlier);
    window.wait_for(&format!("{second} of {} particles selected", first + second));
    window.until("the list", |_| folder.column(SELECTED, "particles", "rlnClassNumber") == vec!["2"; second]);
}

#[test]
fn a_folder_of_jobs_alone_shows_its_classes_and_exports_them() {
    let folder = Folder::with_movies(1);
    drop(folder.classified());
    classify_into(&folder, PARTICLE_LIST, "alone");
    let (mut window, particles) = (folder.open("alone"), folder.centres(PARTICLE_LIST));
    window.wait_for(&format!("{0} of {0} particles selected", particles.len()));
    assert!(!window.can_click("Start") && !window.can_click("Overview"));
    window.click("Export");
    window.click("Accepted data for RELION");
    window.wait_for("relion_1");
    assert_eq!(folder.centres("alone/exports/relion_1/selected.star"), particles);
}
