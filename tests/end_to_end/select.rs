//! `nilas select`, and the runs that come after it.

use crate::project::{CTF_LIST, FIRST, MOTION_LIST, Project, SECOND, small};

#[test]
fn choices_by_hand_beat_the_rules_and_outlast_a_run() {
    let (project, run) = (Project::with(&small(), 2), "Movies --gain gain.mrc --until ctf");
    let listed = |name: &str| [format!("out/micrographs/{name}.mrc")];
    project.run(run, 0);
    project.nilas(&format!("select out --reject ./{FIRST}.tif"), 0).has("1 of 2 accepted");
    project.run(run, 0).has("0 to do");
    assert_eq!(project.listed(CTF_LIST), listed(SECOND));
    assert_eq!(project.listed(MOTION_LIST).len(), 2);

    project.nilas(&format!("select out --accept drift<0.1 --keep {FIRST}"), 0).has("0 rejected, 1 kept");
    assert_eq!(project.listed(CTF_LIST), listed(FIRST));

    let stored = project.bytes("out/selection.toml");
    project.nilas(&format!("select out --accept all --reject {FIRST} absent"), 2).has("absent: no micrograph");
    project.nilas(&format!("select out --keep {SECOND} --reject {SECOND}"), 2).has("not both");
    assert_eq!(project.bytes("out/selection.toml"), stored);

    project.nilas(&format!("select out --accept all --forget {FIRST}"), 0).has("2 of 2 accepted");
    assert_eq!(project.listed(CTF_LIST).len(), 2);
}
