//! Results folders as releases stored them. Never change those in `tests/stored`: add one for each new format.

use std::path::Path;

use serde_json::Value;

use crate::project::{CTF_LIST, FIRST, PARTICLE_LIST, Project};
use crate::shards::tiny;

fn copy_tree(project: &Project, from: &Path, to: &str) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let to = format!("{to}/{}", entry.file_name().to_str().unwrap());
        match entry.path().is_dir() {
            true => copy_tree(project, &entry.path(), &to),
            false => project.write(&to, std::fs::read(entry.path()).unwrap()),
        }
    }
}

/// The first movie of `movies.star` is the folder's, and has gone to an archive. The second is new.
fn stored(name: &str) -> Project {
    let project = Project::with(&tiny(), 2);
    ["tif", "tif.mdoc"].iter().for_each(|extension| project.remove(&format!("{FIRST}.{extension}")));
    copy_tree(&project, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name), ".");
    project
}

/// Later releases may add keys.
#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().for_each(|(key, then)| assert_holds(&now[key], then)),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then));
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn format_1_opens_whole() {
    let project = stored("format_1");
    for command in ["status", "classes"] {
        let then = serde_json::from_slice(&project.bytes(&format!("{command}.json"))).unwrap();
        assert_holds(&project.json(&format!("{command} out")), &then);
    }
    let then = project.centres(PARTICLE_LIST, "particles");
    project.nilas("report out", 0);
    project.nilas("export out", 0);
    assert_eq!(project.centres("out/exports/relion_1/particles.star", "particles"), then);

    let written = || ["micrographs", "denoised"].map(|it| project.modified(&format!("out/{it}/{FIRST}.mrc")));
    let written_then = written();
    project.run("movies.star --settings out/settings.toml --until classify", 0).has("2 done (2 accepted");
    assert_eq!(written(), written_then);
    let now = project.centres(PARTICLE_LIST, "particles");
    assert!(now.len() > then.len() + 5 && project.listed(CTF_LIST).len() == 2);
}

#[test]
fn format_1_can_be_fitted_and_picked_again_from_its_cache() {
    let project = stored("format_1");
    let count = || project.item(&format!("{FIRST}.tif"))["figures"]["particles"].as_f64().unwrap();
    let then = count();
    project.run("movies.star --settings out/settings.toml --until extract --cs 2.6", 0).has("2 to do");
    assert!(then > 0.0 && (count() - then).abs() <= 1.0);
}
