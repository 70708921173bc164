//! The STAR files of simulated stacks: the list that a user would have, and the one with the true poses.

use std::path::Path;

use nilas_formats::Result;
use nilas_formats::text::star::StarWriter;
use nilas_formats::text::star::Value::{self, Count, Number, Text};

use super::Recipe;
use crate::optics::Defocus;
use crate::pose::Pose;

const LABELS: [&str; 6] =
    ["rlnImageName", "rlnDefocusU", "rlnDefocusV", "rlnDefocusAngle", "rlnPhaseShift", "rlnOpticsGroup"];
const TRUE_LABELS: [&str; 6] =
    ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi", "rlnOriginXAngst", "rlnOriginYAngst", "rlnRandomSubset"];

pub(super) struct ListedBox {
    pub name: String,
    pub defocus: Defocus,
    /// Junk has no pose.
    pub pose: Option<Pose>,
}

impl ListedBox {
    fn values(&self) -> [Value<'_>; 6] {
        let Defocus { u_a, v_a, angle_deg, phase_shift_deg } = self.defocus;
        [Text(&self.name), Number(u_a), Number(v_a), Number(angle_deg), Number(phase_shift_deg), Count(1)]
    }
}

pub(super) fn write_list(path: &Path, recipe: &Recipe, boxes: &[ListedBox]) -> Result<()> {
    let mut star = with_optics(path, recipe)?;
    star.table("particles", &LABELS, boxes.iter().map(ListedBox::values))?;
    star.finish()
}

/// Lists the boxes that hold a molecule. They go to the two halves in turn.
pub(super) fn write_true_list(path: &Path, recipe: &Recipe, boxes: &[ListedBox]) -> Result<()> {
    let posed = boxes.iter().filter_map(|listed| Some((listed, listed.pose?)));
    let rows = posed.enumerate().map(|(row, (listed, pose))| {
        let numbers = pose.euler_deg().into_iter().chain(pose.origin_a).map(|it| Number(it.into()));
        Vec::from_iter(listed.values().into_iter().chain(numbers).chain([Count(row % 2 + 1)]))
    });
    let mut star = with_optics(path, recipe)?;
    star.table("particles", &[LABELS, TRUE_LABELS].concat(), rows)?;
    star.finish()
}

fn with_optics(path: &Path, recipe: &Recipe) -> Result<StarWriter> {
    let mut star = StarWriter::new(path);
    let optics = [
        ("rlnOpticsGroupName", Text("opticsGroup1")),
        ("rlnOpticsGroup", Count(1)),
        ("rlnVoltage", Number(recipe.optics.voltage_kv)),
        ("rlnSphericalAberration", Number(recipe.optics.cs_mm)),
        ("rlnAmplitudeContrast", Number(recipe.optics.amplitude_contrast)),
        ("rlnImagePixelSize", Number(recipe.pixel_size_a)),
        ("rlnImageSize", Count(recipe.size.width)),
        ("rlnImageDimensionality", Count(2)),
    ];
    star.table("optics", &optics.map(|(label, _)| label), [optics.map(|(_, value)| value)]).map(|()| star)
}
