//! Point groups, on RELION's axes.

use std::f64::consts::TAU;
use std::fmt;
use std::str::FromStr;

use nalgebra::{Matrix3, Rotation3, Unit, Vector3};
use serde::{Deserialize, Serialize};

/// No ring that has been solved has more subunits than this.
pub const MAX_FOLD: usize = 99;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Symmetry {
    Cyclic(usize),
    Dihedral(usize),
    Tetrahedral,
    Octahedral,
    /// This is RELION's I, which it also calls I2.
    Icosahedral,
    /// This is the same group turned by 90° about z, which RELION calls I1.
    IcosahedralI1,
}

impl Symmetry {
    pub const C1: Self = Self::Cyclic(1);

    /// Returns the number of rotations in the group.
    pub fn order(self) -> usize {
        match self {
            Self::Cyclic(fold) => fold,
            Self::Dihedral(fold) => 2 * fold,
            Self::Tetrahedral => 12,
            Self::Octahedral => 24,
            Self::Icosahedral | Self::IcosahedralI1 => 60,
        }
    }

    /// Returns the fold of the axis along z.
    pub fn fold_along_z(self) -> usize {
        self.axes()[0].0
    }

    /// Returns every rotation of the group, the identity first.
    pub fn rotations(self) -> Vec<Matrix3<f32>> {
        let turn = |(fold, axis): (usize, [f64; 3])| {
            Rotation3::from_axis_angle(&Unit::new_normalize(Vector3::from(axis)), TAU / fold as f64).into_inner()
        };
        let (generators, mut all): (Vec<_>, _) =
            (self.axes().into_iter().map(turn).collect(), vec![Matrix3::identity()]);
        for next in 0..self.order() {
            for generator in &generators {
                let product = generator * all[next];
                if all.iter().all(|known| (known - product).norm() > 1e-3) {
                    all.push(product);
                }
            }
        }
        all.into_iter().map(Matrix3::cast).collect()
    }

    /// Returns the folds and axes of rotations that generate the group, the one along z first.
    fn axes(self) -> Vec<(usize, [f64; 3])> {
        let (z, golden) = ([0.0, 0.0, 1.0], (1.0 + 5f64.sqrt()) / 2.0);
        match self {
            Self::Cyclic(fold) => vec![(fold, z)],
            Self::Dihedral(fold) => vec![(fold, z), (2, [1.0, 0.0, 0.0])],
            Self::Tetrahedral => vec![(3, z), (2, [0.0, 2f64.sqrt(), 1.0])],
            Self::Octahedral => vec![(4, z), (3, [1.0; 3])],
            Self::Icosahedral => vec![(2, z), (5, [1.0, 0.0, golden]), (3, [1.0; 3])],
            Self::IcosahedralI1 => vec![(2, z), (5, [0.0, 1.0, golden]), (3, [1.0; 3])],
        }
    }
}

impl fmt::Display for Symmetry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cyclic(fold) => write!(formatter, "C{fold}"),
            Self::Dihedral(fold) => write!(formatter, "D{fold}"),
            Self::Tetrahedral => formatter.write_str("T"),
            Self::Octahedral => formatter.write_str("O"),
            Self::Icosahedral => formatter.write_str("I"),
            Self::IcosahedralI1 => formatter.write_str("I1"),
        }
    }
}

impl FromStr for Symmetry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_uppercase();
        let fold = |letter, least| {
            let digits = name.strip_prefix(letter).filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()))?;
            digits.parse().ok().filter(|fold| (least..=MAX_FOLD).contains(fold))
        };
        let found = match name.as_str() {
            "T" => Some(Self::Tetrahedral),
            "O" => Some(Self::Octahedral),
            "I" | "I2" => Some(Self::Icosahedral),
            "I1" => Some(Self::IcosahedralI1),
            _ => fold('C', 1).map(Self::Cyclic).or(fold('D', 2).map(Self::Dihedral)),
        };
        found
            .ok_or_else(|| format!("\"{text}\" is not one of C1 to C{MAX_FOLD}, D2 to D{MAX_FOLD}, T, O, I, I1 and I2"))
    }
}

impl From<Symmetry> for String {
    fn from(symmetry: Symmetry) -> Self {
        symmetry.to_string()
    }
}

impl TryFrom<String> for Symmetry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_parsed_strictly_and_give_groups_of_the_right_order() {
        for (name, order) in
            [("C1", 1), ("C10", 10), ("c12", 12), ("d7", 14), ("T", 12), ("O", 24), ("I", 60), ("i1", 60)]
        {
            let symmetry: Symmetry = name.parse().unwrap();
            assert_eq!((symmetry.order(), symmetry.rotations().len()), (order, order), "{name}");
            assert_eq!(symmetry.to_string(), name.to_uppercase());
        }
        for name in ["", "C", "C0", "D1", "C+3", "C3v", "C100", "Oh", "I3", "7"] {
            assert!(name.parse::<Symmetry>().is_err(), "{name}");
        }
    }
}
