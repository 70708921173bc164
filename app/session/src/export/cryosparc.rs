//! `exports/cryosparc_N/`. cryoSPARC imports micrographs by a wildcard, with one set of optics a job, and ties particles
//! to them by file name. So each set of optics gets flat folders of links with plain names that all differ.

use std::collections::HashSet;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

use nilas_formats::text::relion::{self, CtfRow, ParticleStack};

use super::accepted::Member;
use super::{Accepted, Destination};
use crate::folder::PARTICLE_LIST;
use crate::{Error, Result, WorkingFolder};

const MICROGRAPHS: &str = "micrographs";
const STACKS: &str = "particles";

pub(super) fn write(accepted: &Accepted, to: &Destination, _: &mut Vec<String>) -> Result<String> {
    let (mut guide, mut taken) = (String::new(), HashSet::new());
    for (number, set) in (1..).zip(sets(&accepted.members)) {
        let name = format!("set_{number}");
        let stacks = link_files(accepted, &set, &to.path.join(&name), &mut taken)?;
        let final_path = accepted.here.absolute(&to.as_named.join(&name));
        guide += &micrograph_job(&set, &final_path);
        if !stacks.is_empty() {
            relion::write_particles(&to.path.join(&name).join(PARTICLE_LIST), &stacks)?;
            guide += &particle_job(&final_path);
        }
    }
    Ok(guide + "These are links, and cryoSPARC links to them in turn: leave the results folder where it is.\n")
}

/// Those that one job can import.
fn sets<'a>(members: &'a [Member<'a>]) -> Vec<Vec<&'a Member<'a>>> {
    let optics = |it: &Member| (it.results.micrograph.map(|it| (it.size, it.pixel_size_a)), it.results.recipe.ctf);
    let boxes = |it: &Member| it.results.particles.as_ref().map(|particles| particles.box_size);
    let mut sets: Vec<Vec<&Member>> = Vec::new();
    for member in members {
        match sets.iter_mut().find(|set| optics(set[0]) == optics(member) && boxes(set[0]) == boxes(member)) {
            Some(set) => set.push(member),
            None => sets.push(vec![member]),
        }
    }
    sets
}

/// Gives the particles under the links' names.
fn link_files(
    accepted: &Accepted,
    set: &[&Member],
    folder: &Path,
    taken: &mut HashSet<String>,
) -> Result<Vec<ParticleStack>> {
    let micrographs = WorkingFolder::create(&folder.join(MICROGRAPHS))?;
    let mut stacks = Vec::new();
    for member in set {
        let stem = plain_stem(&member.record.name, taken);
        let [micrograph, stack] = ["mrc", "mrcs"].map(|extension| PathBuf::from(format!("{stem}.{extension}")));
        link(&micrographs, &micrograph, &accepted.micrograph_path(member))?;
        if let Some(particles) = &member.stack {
            link(&WorkingFolder::create(&folder.join(STACKS))?, &stack, &accepted.stack_path(member))?;
            let micrograph = CtfRow { micrograph, ..member.row.clone() };
            stacks.push(ParticleStack { micrograph, stack, ..particles.clone() });
        }
    }
    Ok(stacks)
}

/// By a relative path, which holds when the project is moved or mounted elsewhere.
fn link(folder: &WorkingFolder, name: &Path, target: &Path) -> Result<()> {
    symlink(folder.relative(target), folder.absolute(name)).map_err(|error| Error::io(&folder.absolute(name), error))
}

/// Not hidden, with no blank, quote or wildcard, and like no other even where case does not count.
fn plain_stem(name: &str, taken: &mut HashSet<String>) -> String {
    let last = name.rsplit('/').next().unwrap_or(name).trim_start_matches('.');
    let plain = last.replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter), "_");
    let numbered = (2..).map(|number| format!("{plain}_{number}"));
    [plain.clone()]
        .into_iter()
        .chain(numbered)
        .find(|it| taken.insert(it.to_lowercase()))
        .expect("numbers do not run out")
}

fn micrograph_job(set: &[&Member], folder: &Path) -> String {
    let (row, movies) = (&set[0].row, set.iter().filter_map(|member| member.results.recipe.sum.movie.as_ref()));
    let doses: Vec<f64> = movies.map(|movie| movie.frame_doses.iter().sum()).collect();
    let dose = match doses.len() {
        0 => "not known to Nilas".to_owned(),
        count => format!("{:.1}", doses.iter().sum::<f64>() / count as f64),
    };
    job(
        "Import Micrographs",
        &[
            ("Micrographs data path", folder.join(MICROGRAPHS).join("*.mrc").display().to_string()),
            ("Pixel size (A)", format!("{:.5}", row.pixel_size_a)),
            ("Accelerating Voltage (kV)", row.optics.voltage_kv.to_string()),
            ("Spherical Aberration (mm)", row.optics.cs_mm.to_string()),
            ("Total exposure dose (e/A^2)", dose),
            ("Phase Plate Data", if set[0].results.recipe.ctf.phase_plate { "on" } else { "off" }.to_owned()),
        ],
    )
}

fn particle_job(folder: &Path) -> String {
    job(
        "Import Particle Stack",
        &[
            ("Source Exposures", "the micrographs of the job above".to_owned()),
            ("Particle meta path", folder.join(PARTICLE_LIST).display().to_string()),
            ("Particle data path", folder.join(STACKS).display().to_string()),
            ("Remove leading UID", "on".to_owned()),
        ],
    )
}

fn job(name: &str, fields: &[(&str, String)]) -> String {
    let lines: String = fields.iter().map(|(field, value)| format!("    {field:<29}{value}\n")).collect();
    format!("{name}\n{lines}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_get_plain_names_that_all_differ() {
        let mut taken = HashSet::new();
        let stems = ["A/a.1", "B/A.1", "a.1_2", "C/.b c*"].map(|name| plain_stem(name, &mut taken));
        assert_eq!(stems, ["a.1", "A.1_2", "a.1_2_2", "b_c_"]);
    }
}
