//! Writes a list of particles again, with their classes or only some of them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::optics::ROW_OPTICS;
use super::{ListedParticle, ParticleOptics, ParticleTable};
use crate::Result;
use crate::text::star::Value::{self, Count, Number, Text};
use crate::text::star::{Block, Column, StarWriter};

const GROUP: &str = "rlnOpticsGroup";
const ASSIGNED: [&str; 8] = [
    "rlnClassNumber",
    "rlnAnglePsi",
    "rlnOriginXAngst",
    "rlnOriginYAngst",
    "rlnAngleRot",
    "rlnAngleTilt",
    "rlnMaxValueProbDistribution",
    GROUP,
];
/// Columns that describe an earlier alignment.
const OUTDATED: [&str; 4] = ["rlnOriginX", "rlnOriginY", "rlnLogLikeliContribution", "rlnNrOfSignificantSamples"];

/// A particle's class and pose, as RELION means them: it is shifted by the origin, then turned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// From 0.
    pub class: usize,
    pub psi_deg: f32,
    pub origin_a: [f32; 2],
    /// Of the class.
    pub probability: f32,
}

impl ParticleTable {
    /// Writes the particles of the classes that are `wanted`, in the form of RELION 3.1, with every column that still holds.
    /// [`Self::optics`] must give each group's pixel size and box.
    pub fn write_classified(&self, path: &Path, assignments: &[Assignment], wanted: &[bool]) -> Result<()> {
        let mut star = StarWriter::new(path);
        let groups = self.write_optics(&mut star)?;
        let moved: &[_] = if self.optics_block().is_some() { &[] } else { &ROW_OPTICS };
        let (mut labels, columns) = columns_except(self.list(), &[&ASSIGNED[..], &OUTDATED, moved].concat());
        labels.extend(ASSIGNED);
        let row = |(row, assignment): (usize, &Assignment)| {
            let Assignment { class, psi_deg, origin_a: [x, y], probability } = *assignment;
            let pose = [psi_deg, x, y, 0.0, 0.0, probability].map(|value| Number(value.into()));
            let assigned = [Count(class + 1)].into_iter().chain(pose);
            texts(&columns, row).chain(assigned).chain([groups[self.particles[row].optics]]).collect::<Vec<_>>()
        };
        star.table(
            "particles",
            &labels,
            assignments.iter().enumerate().filter(|(_, it)| wanted.get(it.class) == Some(&true)).map(row),
        )?;
        star.finish()
    }

    /// What [`Self::write_classified`] wrote.
    pub fn assignments(&self) -> Result<Vec<Assignment>> {
        let column = |index: usize| self.list().required_column(ASSIGNED[index]);
        let (class, psi, probability) = (column(0)?, column(1)?, column(6)?);
        let assignment = |(row, particle): (usize, &ListedParticle)| {
            let number = usize::try_from(class.integer(row)? - 1);
            Ok(Assignment {
                class: number.map_err(|_| class.error(row, "classes count from 1"))?,
                psi_deg: psi.number(row)? as f32,
                origin_a: particle.origin_a,
                probability: probability.number(row)? as f32,
            })
        };
        self.particles.iter().enumerate().map(assignment).collect()
    }

    /// The file's own optics, and what it left unsaid. Gives each group's number.
    fn write_optics(&self, star: &mut StarWriter) -> Result<Vec<Value<'_>>> {
        type Field = (&'static str, fn(&ParticleOptics) -> Option<Value<'static>>);
        let fields: [Field; 7] = [
            ("rlnVoltage", |it| it.voltage_kv.map(Number)),
            ("rlnSphericalAberration", |it| it.cs_mm.map(Number)),
            ("rlnAmplitudeContrast", |it| it.amplitude_contrast.map(Number)),
            ("rlnImagePixelSize", |it| it.pixel_size_a.map(Number)),
            ("rlnImageSize", |it| it.box_px.map(Count)),
            ("rlnImageDimensionality", |_| Some(Count(2))),
            ("rlnCtfDataArePhaseFlipped", |it| it.is_phase_flipped.then_some(Count(1))),
        ];
        let (count, block) = (self.optics.len(), self.optics_block());
        let names: Vec<_> = (1..=count).map(|number| format!("opticsGroup{number}")).collect();
        let own_numbers = block.and_then(|block| block.column(GROUP));
        let numbers: Vec<_> =
            (0..count).map(|row| own_numbers.map_or(Count(row + 1), |it| Text(it.text(row)))).collect();
        let mut added =
            vec![("rlnOpticsGroupName", names.iter().map(|name| Text(name)).collect()), (GROUP, numbers.clone())];
        for (label, value) in fields {
            added.extend(self.optics.iter().map(value).collect::<Option<Vec<_>>>().map(|values| (label, values)));
        }
        added.retain(|(label, _)| block.and_then(|block| block.column(label)).is_none());
        let (mut labels, columns) = block.map(|block| columns_except(block, &[])).unwrap_or_default();
        labels.extend(added.iter().map(|(label, _)| label));
        let row = |row| texts(&columns, row).chain(added.iter().map(|(_, values)| values[row])).collect::<Vec<_>>();
        star.table("optics", &labels, (0..count).map(row))?;
        Ok(numbers)
    }
}

fn columns_except<'a>(block: &'a Block, dropped: &[&str]) -> (Vec<&'a str>, Vec<Column<'a>>) {
    let kept = block.labels().iter().filter(|label| !dropped.iter().any(|it| it.eq_ignore_ascii_case(label)));
    kept.filter_map(|label| Some((label.as_str(), block.column(label)?))).unzip()
}

fn texts<'a>(columns: &[Column<'a>], row: usize) -> impl Iterator<Item = Value<'a>> {
    columns.iter().map(move |column| Text(column.text(row)))
}
