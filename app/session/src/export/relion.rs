//! `exports/relion_N/`: STAR files that name the images where they lie.

use nilas_formats::text::relion;

use super::coordinate_lists::{COORDINATE_LIST, SUFFIX_FILE, write_coordinate_lists};
use super::{Accepted, Destination};
use crate::Result;
use crate::folder::{CTF_LIST, MOTION_LIST, Manifest, PARTICLE_LIST, corrected_row};

/// Each file with the jobs that take it.
const USES: [(&str, &str); 5] = [
    (CTF_LIST, "Particle extraction, or any picking job: the micrograph STAR file"),
    (COORDINATE_LIST, "Particle extraction in RELION 4 and 5: the input coordinates"),
    (SUFFIX_FILE, "Particle extraction in RELION 3.1: the input coordinates"),
    (PARTICLE_LIST, "2D classification: the input images"),
    (MOTION_LIST, "Bayesian polishing: the micrographs"),
];

pub(super) fn write(accepted: &Accepted, to: &Destination, warnings: &mut Vec<String>) -> Result<String> {
    let members = &accepted.members;
    relion::write_ctf(&to.path.join(CTF_LIST), &members.iter().map(|it| it.row.clone()).collect::<Vec<_>>())?;
    let corrected: Vec<_> = members
        .iter()
        .filter_map(|it| corrected_row(&accepted.named, &accepted.groups, (it.record, it.results)))
        .collect();
    if !corrected.is_empty() {
        relion::write_corrected(&to.path.join(MOTION_LIST), &corrected)?;
        warnings.extend(stale_gain_paths(accepted)?);
    }
    if members.iter().any(|member| member.results.picks.is_some()) {
        warnings.extend(write_coordinate_lists(accepted, to, &to.as_named.join(CTF_LIST))?);
    }
    let stacks: Vec<_> = members.iter().filter_map(|member| member.stack.clone()).collect();
    if !stacks.is_empty() {
        relion::write_particles(&to.path.join(PARTICLE_LIST), &stacks)?;
    }
    Ok(guide(accepted, to))
}

fn stale_gain_paths(accepted: &Accepted) -> Result<Option<String>> {
    let has_moved = Manifest::read(accepted.folder)?.results_path != accepted.named.path();
    let has_gain = accepted.members.iter().any(|member| member.results.saved_detector().is_some());
    let advice =
        "the results folder has moved; before polishing, run again to mend the gain's path in the motion files";
    Ok((has_moved && has_gain).then(|| advice.to_owned()))
}

fn guide(accepted: &Accepted, to: &Destination) -> String {
    let written = USES.iter().filter(|(file, _)| to.path.join(file).exists());
    let uses: String =
        written.map(|(file, jobs)| format!("\n{}\n    {jobs}\n", to.as_named.join(file).display())).collect();
    format!("Start RELION in {}, from where all paths start.\n{uses}", accepted.here.path().display())
}
