//! Writes the lists of movies, micrographs and particles. Each row carries its optics, and equal optics share a group.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::AccumulatedMotion;
use crate::text::coordinates::Pick;
use crate::text::star::StarWriter;
use crate::text::star::Value::{self, Count, Number};
use crate::{Result, Size};

/// Rows that differ in any of these fall into different groups.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpticsGroup {
    /// `None` gives `opticsGroup1` and so on.
    pub name: Option<String>,
    /// Of the movie. It is not written, but RELION's polishing takes one size for a whole group.
    pub original_size: Size,
    /// The movie's pixel, or the micrograph's where there was no movie.
    pub original_pixel_size_a: f64,
    pub voltage_kv: f64,
    pub cs_mm: f64,
    pub amplitude_contrast: f64,
}

/// A row of `movies.star`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MovieRow {
    pub movie: PathBuf,
    pub optics: OpticsGroup,
}

/// A row of `corrected_micrographs.star`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CorrectedRow {
    pub micrograph: PathBuf,
    pub optics: OpticsGroup,
    /// Of the micrograph, after binning.
    pub pixel_size_a: f64,
    pub motion_file: PathBuf,
    pub motion: AccumulatedMotion,
}

/// A row of `micrographs_ctf.star`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CtfRow {
    pub micrograph: PathBuf,
    pub optics: OpticsGroup,
    /// Of the micrograph, after binning.
    pub pixel_size_a: f64,
    pub defocus_u_a: f64,
    pub defocus_v_a: f64,
    pub defocus_angle_deg: f64,
    pub phase_shift_deg: f64,
    pub figure_of_merit: f64,
    pub max_resolution_a: f64,
}

/// One micrograph's rows of `particles.star`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParticleStack {
    pub micrograph: CtfRow,
    pub stack: PathBuf,
    /// Of the stack, after cropping.
    pub pixel_size_a: f64,
    pub side: usize,
    /// One for each image of the stack, in its order.
    pub picks: Vec<Pick>,
}

pub fn write_movies(path: &Path, rows: &[MovieRow]) -> Result<()> {
    write_list(
        path,
        "movies",
        rows,
        |row| (&row.optics, Sampling::Movies),
        &[("rlnMicrographMovieName", |row| Value::Path(&row.movie))],
    )
}

pub fn write_corrected(path: &Path, rows: &[CorrectedRow]) -> Result<()> {
    let columns: &[Field<CorrectedRow>] = &[
        ("rlnMicrographName", |row| Value::Path(&row.micrograph)),
        ("rlnMicrographMetadata", |row| Value::Path(&row.motion_file)),
        ("rlnAccumMotionTotal", |row| Number(row.motion.total_px())),
        ("rlnAccumMotionEarly", |row| Number(row.motion.early_px)),
        ("rlnAccumMotionLate", |row| Number(row.motion.late_px)),
    ];
    write_list(
        path,
        "micrographs",
        rows,
        |row| (&row.optics, Sampling::Micrographs { pixel_size_a: row.pixel_size_a }),
        columns,
    )
}

pub fn write_ctf(path: &Path, rows: &[CtfRow]) -> Result<()> {
    let columns: &[Field<CtfRow>] = &[
        ("rlnMicrographName", |row| Value::Path(&row.micrograph)),
        ("rlnDefocusU", |row| Number(row.defocus_u_a)),
        ("rlnDefocusV", |row| Number(row.defocus_v_a)),
        ("rlnCtfAstigmatism", |row| Number((row.defocus_u_a - row.defocus_v_a).abs())),
        ("rlnDefocusAngle", |row| Number(row.defocus_angle_deg)),
        ("rlnPhaseShift", |row| Number(row.phase_shift_deg)),
        ("rlnCtfFigureOfMerit", |row| Number(row.figure_of_merit)),
        ("rlnCtfMaxResolution", |row| Number(row.max_resolution_a)),
    ];
    write_list(
        path,
        "micrographs",
        rows,
        |row| (&row.optics, Sampling::Micrographs { pixel_size_a: row.pixel_size_a }),
        columns,
    )
}

/// A pick with no score gets 0.
pub fn write_particles(path: &Path, stacks: &[ParticleStack]) -> Result<()> {
    struct Row<'a> {
        of: &'a ParticleStack,
        pick: &'a Pick,
        image: PathBuf,
    }
    let mut rows = Vec::new();
    for of in stacks {
        for (number, pick) in (1..).zip(&of.picks) {
            let mut image = OsString::from(format!("{number:06}@"));
            image.push(&of.stack);
            rows.push(Row { of, pick, image: image.into() });
        }
    }
    let columns: &[Field<Row>] = &[
        ("rlnCoordinateX", |row| Number(row.pick.centre_px[0])),
        ("rlnCoordinateY", |row| Number(row.pick.centre_px[1])),
        ("rlnAutopickFigureOfMerit", |row| Number(row.pick.score.unwrap_or(0.0))),
        ("rlnImageName", |row| Value::Path(&row.image)),
        ("rlnMicrographName", |row| Value::Path(&row.of.micrograph.micrograph)),
        ("rlnDefocusU", |row| Number(row.of.micrograph.defocus_u_a)),
        ("rlnDefocusV", |row| Number(row.of.micrograph.defocus_v_a)),
        ("rlnDefocusAngle", |row| Number(row.of.micrograph.defocus_angle_deg)),
        ("rlnPhaseShift", |row| Number(row.of.micrograph.phase_shift_deg)),
        ("rlnCtfFigureOfMerit", |row| Number(row.of.micrograph.figure_of_merit)),
        ("rlnCtfMaxResolution", |row| Number(row.of.micrograph.max_resolution_a)),
    ];
    write_list(
        path,
        "particles",
        &rows,
        |Row { of, .. }| (&of.micrograph.optics, Sampling::Particles { pixel_size_a: of.pixel_size_a, side: of.side }),
        columns,
    )
}

/// A label, and how to get its value from a row.
type Field<Row> = (&'static str, fn(&Row) -> Value<'_>);

type Group<'a> = (&'a OpticsGroup, Sampling);

/// What each kind of list adds to the optics.
#[derive(Clone, Copy, PartialEq)]
enum Sampling {
    Movies,
    Micrographs { pixel_size_a: f64 },
    Particles { pixel_size_a: f64, side: usize },
}

impl Sampling {
    fn items(self) -> Vec<(&'static str, Value<'static>)> {
        match self {
            Self::Movies => Vec::new(),
            Self::Micrographs { pixel_size_a } => vec![("rlnMicrographPixelSize", Number(pixel_size_a))],
            Self::Particles { pixel_size_a, side } => vec![
                ("rlnImagePixelSize", Number(pixel_size_a)),
                ("rlnImageSize", Count(side)),
                ("rlnImageDimensionality", Count(2)),
            ],
        }
    }
}

fn write_list<Row>(
    path: &Path,
    name: &str,
    rows: &[Row],
    group_of: fn(&Row) -> Group<'_>,
    columns: &[Field<Row>],
) -> Result<()> {
    let mut groups = Vec::new();
    let numbers: Vec<_> = rows.iter().map(|row| number_in(&mut groups, group_of(row))).collect();
    let labels: Vec<_> = columns.iter().map(|&(label, _)| label).chain(["rlnOpticsGroup"]).collect();
    let values = rows
        .iter()
        .zip(numbers)
        .map(|(row, number)| columns.iter().map(|(_, value)| value(row)).chain([Count(number)]).collect::<Vec<_>>());
    let mut star = StarWriter::new(path);
    write_optics(&mut star, &groups)?;
    star.table(name, &labels, values)?;
    star.finish()
}

/// The group's number, from 1 in order of first use.
fn number_in<'a>(groups: &mut Vec<Group<'a>>, group: Group<'a>) -> usize {
    if let Some(index) = groups.iter().position(|known| *known == group) {
        return index + 1;
    }
    groups.push(group);
    groups.len()
}

fn write_optics(star: &mut StarWriter, groups: &[Group]) -> Result<()> {
    let mut labels = vec![
        "rlnOpticsGroupName",
        "rlnOpticsGroup",
        "rlnMicrographOriginalPixelSize",
        "rlnVoltage",
        "rlnSphericalAberration",
        "rlnAmplitudeContrast",
    ];
    labels.extend(groups.iter().take(1).flat_map(|(_, sampling)| sampling.items()).map(|(label, _)| label));
    let names = unique_names(groups);
    let rows = groups.iter().zip(&names).enumerate().map(|(index, (&(optics, sampling), name))| {
        let numbers = [optics.original_pixel_size_a, optics.voltage_kv, optics.cs_mm, optics.amplitude_contrast];
        let numbers = numbers.into_iter().map(Number).chain(sampling.items().into_iter().map(|(_, value)| value));
        [Value::Text(name), Count(index + 1)].into_iter().chain(numbers).collect::<Vec<_>>()
    });
    star.table("optics", &labels, rows)
}

/// RELION merges groups of the same name when it joins files, so a repeated name gains its group's number.
fn unique_names(groups: &[Group]) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |(number, (optics, _)): (usize, &Group)| {
        let mut name = optics.name.clone().unwrap_or_else(|| format!("opticsGroup{number}"));
        while !taken.insert(name.clone()) {
            name += &format!("_{number}");
        }
        name
    };
    (1..).zip(groups).map(name).collect()
}
