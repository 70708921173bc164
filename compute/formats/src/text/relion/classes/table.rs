//! Reads a list of particles from RELION 3.0 to 5.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::optics::{self, ParticleOptics};
use crate::text::star::{Block, Column, StarFile};
use crate::{Cause, Result};

const IMAGE: &str = "rlnImageName";

/// A particle STAR file. It keeps the file's text, so that what is written from it loses no column.
#[derive(Debug)]
pub struct ParticleTable {
    pub path: PathBuf,
    /// In the order of their first use.
    pub stacks: Vec<PathBuf>,
    pub optics: Vec<ParticleOptics>,
    pub particles: Vec<ListedParticle>,
    /// Whether the particles have a defocus.
    pub has_ctf: bool,
    star: StarFile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ListedParticle {
    /// In [`ParticleTable::stacks`].
    pub stack: usize,
    /// In the stack, from 0.
    pub image: usize,
    /// In [`ParticleTable::optics`].
    pub optics: usize,
    pub defocus_u_a: f32,
    pub defocus_v_a: f32,
    pub defocus_angle_deg: f32,
    pub phase_shift_deg: f32,
    pub ctf_b_factor_a2: f32,
    pub ctf_scale: f32,
    /// The shift that centres it, from an earlier job. RELION 3.0 gives the part in pixels, and later ones that in Å.
    pub origin_a: [f32; 2],
    pub origin_px: [f32; 2],
}

impl ParticleTable {
    pub fn read(path: &Path) -> Result<Self> {
        let star = StarFile::read(path)?;
        let list = find_list(&star).map_err(|cause| cause.at(path))?;
        let (optics, groups) = optics::groups(list, find_optics(&star))?;
        let mut particles = read_numbers(list)?;
        let (names, mut stacks, mut places) = (list.required_column(IMAGE)?, Vec::new(), HashMap::new());
        for (row, (particle, group)) in particles.iter_mut().zip(groups).enumerate() {
            let (image, name) = split_name(names.text(row)).map_err(|problem| names.error(row, problem))?;
            let stack = *places.entry(name).or_insert_with(|| {
                stacks.push(PathBuf::from(name));
                stacks.len() - 1
            });
            (particle.stack, particle.image, particle.optics) = (stack, image, group);
        }
        let has_ctf = list.column("rlnDefocusU").is_some();
        Ok(Self { path: path.to_owned(), stacks, optics, particles, has_ctf, star })
    }

    /// Of the whole file.
    pub fn text(&self) -> &str {
        self.star.text()
    }

    /// Any column of the particles.
    pub fn column(&self, label: &str) -> Option<Column<'_>> {
        self.list().column(label)
    }

    /// An error about a particle's image, which names its line.
    pub fn error(&self, row: usize, problem: impl std::fmt::Display) -> crate::Error {
        self.column(IMAGE).expect("the list was found by it").error(row, problem)
    }

    pub(super) fn list(&self) -> &Block {
        find_list(&self.star).expect("it was found on reading")
    }

    pub(super) fn optics_block(&self) -> Option<&Block> {
        find_optics(&self.star)
    }
}

fn find_optics(star: &StarFile) -> Option<&Block> {
    star.block("optics").filter(|optics| optics.row_count() > 0)
}

fn find_list(star: &StarFile) -> std::result::Result<&Block, Cause> {
    match star.blocks().iter().filter(|block| block.column(IMAGE).is_some()).collect::<Vec<_>>()[..] {
        [list] => Ok(list),
        [] => Err(Cause::invalid(format!("not a list of extracted particles: no loop has _{IMAGE}"))),
        [first, second, ..] => {
            Err(Cause::invalid(format!("both data_{} and data_{} list images; keep one", first.name(), second.name())))
        }
    }
}

/// `000007@a.mrcs` is image 6 of that stack, and a name with no number is a file of one image.
fn split_name(name: &str) -> std::result::Result<(usize, &str), &'static str> {
    let numbered = name.split_once('@').filter(|(number, _)| number.bytes().all(|byte| byte.is_ascii_digit()));
    let (number, stack) = numbered.unwrap_or(("1", name));
    let image = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    // RELION lets a name state its format.
    match stack.strip_suffix(":mrcs").or(stack.strip_suffix(":mrc")).unwrap_or(stack) {
        "" => Err("the name is empty"),
        stack if stack.contains(char::REPLACEMENT_CHARACTER) => {
            Err("the name is not UTF-8; save the list in that encoding")
        }
        stack => Ok((image.ok_or("the number before @ must be 1 or more")?, stack)),
    }
}

fn read_numbers(list: &Block) -> Result<Vec<ListedParticle>> {
    let columns = [
        "rlnDefocusU",
        "rlnDefocusV",
        "rlnDefocusAngle",
        "rlnPhaseShift",
        "rlnCtfBfactor",
        "rlnCtfScalefactor",
        "rlnOriginXAngst",
        "rlnOriginYAngst",
        "rlnOriginX",
        "rlnOriginY",
    ]
    .map(|label| list.column(label));
    let [u, v, angle, phase, b_factor, scale, x_a, y_a, x_px, y_px] = columns;
    let particle = |row| {
        let or = |column: Option<Column>, default| column.map_or(Ok(default), |column| Ok(column.number(row)? as f32));
        Ok(ListedParticle {
            defocus_u_a: or(u, 0.0)?,
            defocus_v_a: or(v.or(u), 0.0)?,
            defocus_angle_deg: or(angle, 0.0)?,
            phase_shift_deg: or(phase, 0.0)?,
            ctf_b_factor_a2: or(b_factor, 0.0)?,
            ctf_scale: or(scale, 1.0)?,
            origin_a: [or(x_a, 0.0)?, or(y_a, 0.0)?],
            origin_px: [or(x_px.filter(|_| x_a.is_none()), 0.0)?, or(y_px.filter(|_| y_a.is_none()), 0.0)?],
            ..ListedParticle::default()
        })
    };
    // Threads give whichever error they meet, so the first in the file is looked for again.
    let rows = (0..list.row_count()).into_par_iter().map(particle).collect::<Result<_>>();
    rows.or_else(|_| (0..list.row_count()).map(particle).collect())
}
