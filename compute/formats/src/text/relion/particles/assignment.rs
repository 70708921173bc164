//! The columns in which a list gives each particle's class and pose.

use serde::{Deserialize, Serialize};

use super::ORIGIN_A;
use crate::Result;
use crate::text::star::Value::{self, Count, Number};
use crate::text::star::{Block, Column};

const CLASS: &str = "rlnClassNumber";
const PSI: &str = "rlnAnglePsi";
pub(super) const PROBABILITY: &str = "rlnMaxValueProbDistribution";
pub(super) const LABELS: [&str; 7] = [CLASS, PSI, ORIGIN_A[0], ORIGIN_A[1], "rlnAngleRot", "rlnAngleTilt", PROBABILITY];

/// A particle's class and pose are as RELION means them: it is shifted by the origin, then turned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// Classes count from 0.
    pub class: usize,
    pub psi_deg: f32,
    pub origin_a: [f32; 2],
    /// The particle belongs to its class with this probability.
    pub probability: f32,
}

/// Gives the values under [`LABELS`]. As in RELION, a particle with no class has the class number 0.
pub(super) fn values<'a>(assignment: Option<Assignment>) -> [Value<'a>; 7] {
    let class = Count(assignment.map_or(0, |it| it.class + 1));
    let pose = assignment.map(|it| [it.psi_deg, it.origin_a[0], it.origin_a[1], it.probability]);
    let [psi, x, y, probability] = pose.unwrap_or_default().map(|value| Number(value.into()));
    [class, psi, x, y, Number(0.0), Number(0.0), probability]
}

/// Reads the assignments of some of these rows, each of which is given with its origin.
pub(super) fn read(rows: &Block, origins_a: impl Iterator<Item = (usize, [f32; 2])>) -> Result<Vec<Assignment>> {
    let [class, psi, probability] = columns(rows)?;
    let assignment = |(row, origin_a)| {
        let number = usize::try_from(class.integer(row)? - 1);
        Ok(Assignment {
            class: number.map_err(|_| class.error(row, "classes count from 1"))?,
            psi_deg: psi.number(row)? as f32,
            origin_a,
            probability: probability.number(row)? as f32,
        })
    };
    origins_a.map(assignment).collect()
}

pub(super) fn columns(rows: &Block) -> Result<[Column<'_>; 3]> {
    Ok([rows.required_column(CLASS)?, rows.required_column(PSI)?, rows.required_column(PROBABILITY)?])
}
