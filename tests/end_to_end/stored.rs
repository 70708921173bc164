//! Results folders as releases stored them. Never change those in `tests/stored`: add one for each new format.

use std::path::Path;

use serde_json::Value;

use crate::project::{CTF_LIST, MOTION_LIST, PARTICLE_LIST, Project};

/// What made `format_1`, whose movie has since gone to an archive.
const COMMAND: &str = "movies.star --settings out/settings.toml --until classify";

fn copy_tree(project: &Project, from: &Path, to: &str) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let to = format!("{to}/{}", entry.file_name().to_str().unwrap());
        match entry.path().is_dir() {
            true => copy_tree(project, &entry.path(), &to),
            false => project.write(&to, std::fs::read(entry.path()).unwrap()),
        }
    }
}

fn stored(name: &str) -> Project {
    let project = Project::empty();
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
    let listed =
        || (project.listed(MOTION_LIST), project.listed(CTF_LIST), project.centres(PARTICLE_LIST, "particles"));
    let then = listed();
    project.nilas("report out", 0);
    assert!(!project.nilas("export out", 0).0.contains("warning"));
    project.run(COMMAND, 0).has("0 to do, 1 up to date");
    assert_eq!(listed(), then);
}

#[test]
fn format_1_can_be_picked_again_from_its_cache() {
    let project = stored("format_1");
    let count = project.centres(PARTICLE_LIST, "particles").len();
    project.run("movies.star --settings out/settings.toml --until extract --cs 2.6 --cropped-size 24", 0);
    assert!(count > 0 && project.centres(PARTICLE_LIST, "particles").len().abs_diff(count) <= 1);
}
