//! Gathers the rows of a list of particles as they stream past. All threads parse, and one numbers the names.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::columns::{Columns, ListedParticle};
use super::optics::key_columns;
use super::{CENTRE, FRAME_WIDTH, HALF, ID, IMAGE, MICROGRAPH, ORIGIN_A, ORIGIN_PX, ParticleId, image_name};
use crate::text::star::{Block, Column};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Reader {
    /// A particle's optics index is a row of `examples`, since the optics table may be yet to come.
    pub columns: Columns,
    pub ids: Vec<ParticleId>,
    pub stacks: Names,
    pub micrographs: Names,
    pub lines: LineIndex,
    pub optics_table: Option<Block>,
    /// This holds the first row with each combination of values in the columns that can decide a particle's optics.
    pub examples: Option<Block>,
    /// The first bad value is held back, since a fault in the file's structure would be the better explanation.
    pub bad_value: Option<Error>,
    example_rows: HashMap<String, usize>,
}

/// Numbers paths in the order of their first use.
#[derive(Default)]
pub(super) struct Names {
    pub paths: Vec<PathBuf>,
    indices: HashMap<String, usize>,
    last: usize,
}

/// This holds the row and line at which each run of rows on consecutive lines starts.
#[derive(Debug, Default)]
pub(super) struct LineIndex(Vec<(usize, usize)>);

/// The row has been parsed, but its names have no indices yet.
struct Row<'a> {
    particle: ListedParticle,
    id: ParticleId,
    stack: &'a str,
    micrograph: Option<&'a str>,
    centre_px: Option<[f64; 2]>,
    has_optics_of_previous: bool,
}

impl Reader {
    pub fn take(&mut self, blocks: &[Block]) -> Result<()> {
        for block in blocks.iter().filter(|block| block.name() == "optics") {
            (0..block.row_count()).try_for_each(|row| {
                self.optics_table.get_or_insert_with(|| block.without_rows()).copy_row(block, row)
            })?;
        }
        let Some(first) = blocks.iter().find(|block| block.column(IMAGE).is_some()) else { return Ok(()) };
        let name = self.examples.get_or_insert_with(|| first.without_rows()).name();
        let parts: Vec<_> = blocks.iter().filter(|block| block.name() == name && self.bad_value.is_none()).collect();
        let parsed: Vec<_> = parts.par_iter().map(|part| parse(part)).collect();
        for (part, rows) in parts.into_iter().zip(parsed) {
            match rows {
                Ok(rows) => self.add(part, rows)?,
                Err(error) => _ = self.bad_value.get_or_insert(error),
            }
        }
        Ok(())
    }

    fn add(&mut self, part: &Block, rows: Vec<Row>) -> Result<()> {
        let (images, keys, mut optics) = (part.required_column(IMAGE)?, key_columns(part), 0);
        for (index, row) in rows.into_iter().enumerate() {
            if !row.has_optics_of_previous {
                optics = self.example_for(part, &keys, index)?;
            }
            let place = row.micrograph.map(|name| self.micrographs.index_of(name)).zip(row.centre_px);
            self.lines.push(self.columns.len(), images.line(index));
            self.columns.push(&ListedParticle {
                stack: self.stacks.index_of(row.stack),
                optics,
                place,
                ..row.particle
            });
            self.ids.push(row.id);
        }
        Ok(())
    }

    fn example_for(&mut self, part: &Block, keys: &[Column], row: usize) -> Result<usize> {
        let key: String = keys.iter().flat_map(|column| [column.text(row), "\n"]).collect();
        let next = self.example_rows.len();
        let example = *self.example_rows.entry(key).or_insert(next);
        if example == next {
            self.examples.get_or_insert_with(|| part.without_rows()).copy_row(part, row)?;
        }
        Ok(example)
    }
}

impl Names {
    fn index_of(&mut self, name: &str) -> usize {
        if self.paths.get(self.last).is_none_or(|last| last.as_os_str() != name) {
            self.last = self.indices.get(name).copied().unwrap_or_else(|| {
                self.indices.insert(name.to_owned(), self.paths.len());
                self.paths.push(name.into());
                self.paths.len() - 1
            });
        }
        self.last
    }
}

impl LineIndex {
    pub fn line(&self, row: usize) -> usize {
        let (first_row, first_line) = self.0[self.0.partition_point(|&(first_row, _)| first_row <= row) - 1];
        first_line + (row - first_row)
    }

    fn push(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|&(first_row, first_line)| line - first_line != row - first_row) {
            self.0.push((row, line));
        }
    }
}

/// Classification needs no micrograph, coordinates, half or id, so a bad value there counts as none.
fn parse(part: &Block) -> Result<Vec<Row<'_>>> {
    let (images, keys, numbers) = (part.required_column(IMAGE)?, key_columns(part), number_reader(part));
    let [micrographs, x, y, widths, halves, ids] =
        [MICROGRAPH, CENTRE[0], CENTRE[1], FRAME_WIDTH, HALF, ID].map(|label| part.column(label));
    let mut rows = Vec::with_capacity(part.row_count());
    for row in 0..part.row_count() {
        let particle = numbers(row)?;
        let (image, stack) = image_name::split(images.text(row)).map_err(|problem| images.error(row, problem))?;
        let centre_px = x.zip(y).and_then(|(x, y)| Some([x.number(row).ok()?, y.number(row).ok()?]));
        let half = halves.and_then(|halves| halves.integer(row).ok()).filter(|half| matches!(half, 1 | 2));
        let id = ids.and_then(|ids| ParticleId::parse(ids.text(row)));
        let frame_width_px = widths.and_then(|widths| widths.number(row).ok());
        rows.push(Row {
            particle: ListedParticle { image, frame_width_px, half: half.map(|half| half as u8), ..particle },
            id: id.unwrap_or_else(|| ParticleId::of_image(stack, image, centre_px)),
            stack,
            micrograph: micrographs.map(|names| names.text(row)).filter(|name| image_name::check(name).is_ok()),
            centre_px,
            has_optics_of_previous: row > 0 && keys.iter().all(|column| column.text(row) == column.text(row - 1)),
        });
    }
    Ok(rows)
}

/// Gives a function that reads the CTF and the origin of a row.
fn number_reader(part: &Block) -> impl Fn(usize) -> Result<ListedParticle> {
    let [u, v, angle, phase, b_factor, scale] =
        ["rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle", "rlnPhaseShift", "rlnCtfBfactor", "rlnCtfScalefactor"]
            .map(|label| part.column(label));
    let [[x_a, y_a], [x_px, y_px]] = [ORIGIN_A, ORIGIN_PX].map(|labels| labels.map(|label| part.column(label)));
    move |row| {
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
    }
}
