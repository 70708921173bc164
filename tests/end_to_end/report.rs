//! `report.html`.

use crate::project::{FIRST, Project, QUICKLY, SECOND, Said, small};

pub fn page(project: &Project, folder: &str) -> Said {
    Said(String::from_utf8(project.bytes(&format!("{folder}/report.html"))).unwrap().replace("&#x2f;", "/"))
}

#[test]
fn the_report_tells_what_ran_and_follows_the_selection() {
    let project = Project::with(&small(), 2);
    project.run("Movies --gain gain.mrc --until motion --frames 2..", 0);
    let html = page(&project, "out");
    html.has("2 of 2 movies accepted").has("No CTF has been fitted").has("(first 2, last 8) were dose-weighted");
    html.has("(300 kV, 1.5 Å per pixel, 8 frames, 40 e/Å² in total). Frames were gain-corrected");
    assert!(!html.0.contains("Thon rings") && !html.0.contains("U-Net"));

    project.run(&format!("Movies --gain gain.mrc --frames 2.. {QUICKLY}"), 0);
    project.nilas(&format!("select out --accept drift<0.01 --keep {SECOND}"), 0);
    let (html, particles) = (page(&project, "out"), &project.json("status out")["particles"]);
    html.has("1 of 2 movies accepted").has("<span>fails drift&lt;0.01</span>").has(&format!("<td><bdi>{FIRST}</bdi>"));
    html.has("the total drift was below 0.01 Å; 0 were rejected and 1 kept by hand. This left 1 micrograph");
    html.has("a U-Net trained on simulated images. Particles").has(&format!(", {particles} particles were extracted"));
    assert_eq!(html.0.matches("src=\"").count(), 4);
    assert_eq!(html.0.matches("src=\"data:image/png;base64,iVBOR").count(), 4);

    std::fs::remove_dir_all(project.path("out/cache")).unwrap();
    std::fs::rename(project.path("out"), project.path("moved")).unwrap();
    project.nilas("report moved", 0).has("Wrote moved/report.html");
    page(&project, "moved").has("1 of 2 movies accepted").has("No picture");
}

#[test]
#[cfg(unix)]
fn names_stay_text_and_an_unfinished_folder_says_so() {
    let project = Project::with(&small(), 1);
    project.copy(&format!("{FIRST}.tif"), "Movies/<b>{{1}}&.tif");
    project.write("Movies/<script>.tif", "no movie");
    project.run(&format!("Movies --gain gain.mrc {}", crate::project::MICROSCOPE), 1);
    let html = page(&project, "out");
    html.has("Movies/&lt;b&gt;{{1}}&amp;").has("Movies/&lt;script&gt;.tif").has("1 input could not be processed");
    assert!(!html.0.contains("<script") && !html.0.contains("<b>{{"));

    std::fs::remove_dir_all(project.path("out/records")).unwrap();
    project.nilas("report out", 0);
    page(&project, "out").has("Not finished").has("No results yet").has("3 inputs pending");
    project.nilas("report Movies", 2).has("not a results folder");
}
