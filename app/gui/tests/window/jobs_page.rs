//! Starting jobs from the Jobs page and from a selection of classes, and going back among them.

use nilas_project::{JobStatus, Settings};

use crate::driver::Window;
use crate::folder::{Folder, PARTICLE_LIST};

const OUT: &str = "Movies-results";

/// Classifies the particles, and keeps only the second of the two classes. It returns that class's size. The folder
/// needs two movies, as the few particles of one often leave a class empty.
fn with_one_class_selected(folder: &Folder) -> (Window, usize) {
    let mut window = folder.classified();
    window.click("Classes");
    window.click("Select…");
    window.click("All");
    window.click("Deselect class 1");
    (window, folder.classes().classes[1].count)
}

/// Presses the button that starts a job, and returns the job once it is done.
fn run(folder: &Folder, window: &mut Window, button: &str) -> JobStatus {
    let number = folder.jobs(OUT).len() + 1;
    window.click(button);
    window.wait_for(&format!("Job {number} is done"));
    folder.jobs(OUT).pop().unwrap()
}

#[test]
fn the_selected_particles_are_classified_again_and_the_user_goes_back() {
    let folder = Folder::with_movies(2);
    let (mut window, selected) = with_one_class_selected(&folder);
    window.click("Next step…");
    window.click("Classify them again…");
    window.enter("Number of classes", "none");
    window.wait_for("is not a whole number");
    assert!(!window.can_click("Start the classification"));
    window.enter("Number of classes", "1");
    let job = run(&folder, &mut window, "Start the classification");
    assert_eq!((job.particles, &job.parents[..], job.settings["diameter"].as_f64()), (selected, &[1][..], Some(130.0)));
    window.wait_for(&format!("of {selected} particles selected"));

    window.open_page("Jobs");
    window.click_beginning("Job 1: 2D classification");
    window.click("Make current");
    window.click("Show the classes");
    window.wait_for("Classification: job 1");
    assert_eq!(folder.classes().job, 1);
    window.open_page("Jobs");
    window.wait_until_idle();
}

#[test]
fn a_job_that_is_not_current_is_extracted_with_its_own_selection_and_marked_when_damaged() {
    let folder = Folder::with_movies(2);
    let (mut window, selected) = with_one_class_selected(&folder);
    window.open_page("Jobs");
    window.click_beginning("Accepted particles");
    window.enter("Number of classes", "1");
    let all = run(&folder, &mut window, "Start the classification");
    assert_eq!(all.particles, folder.centres(PARTICLE_LIST).len());

    window.open_page("Jobs");
    window.click_beginning("Job 1: 2D classification");
    window.click("Extract again");
    window.wait_for("and makes job 1 current");
    window.enter("Box size (pixels)", "96");
    window.enter("Cropped size (pixels)", "48");
    let job = run(&folder, &mut window, "Start the extraction");
    assert_eq!((job.particles, &job.parents[..]), (selected, &[1][..]));
    assert_eq!(folder.column("Movies-results/extracted/particles.star", "optics", "rlnImageSize"), ["48"]);
    window.wait_for("96 pixels");

    drop(window);
    std::fs::remove_file(folder.path("").join(job.folder).join("stacks/000001.mrcs")).unwrap();
    let mut window = folder.open(OUT);
    window.click("Jobs");
    window.wait_for("current · damaged");
    assert!(window.shows("One of its files is missing") && !window.can_click("Start the refinement"));
}

#[test]
fn picking_with_the_selected_classes_replaces_the_picks() {
    let folder = Folder::with_movies(2);
    let (mut window, _) = with_one_class_selected(&folder);
    let picks = folder.text(PARTICLE_LIST);
    window.click("Next step…");
    window.click("Pick with these classes…");
    window.wait_for("This replaces the picks of all micrographs");
    window.click("Replace all picks");
    window.wait_for("Finished");
    let templates = Settings::of_folder(&folder.results()).unwrap().templates.unwrap();
    let templates = nilas_formats::images::ImageFile::open(&folder.path("").join(templates)).unwrap();
    assert_eq!(templates.header().frames, 1);
    assert_ne!(folder.text(PARTICLE_LIST), picks);
    window.open_page("Jobs");
    window.wait_for("particles · earlier set");
}
