//! How each figure of a micrograph is named and written.

use crate::{Bound, Figure};

pub struct Look {
    pub title: &'static str,
    pub meaning: &'static str,
    pub unit: &'static str,
    /// From the session's unit to ours.
    pub scale: f64,
    pub decimals: usize,
    /// The limits that are offered.
    pub bounds: &'static [Bound],
    /// A plot spans at least this much, in our unit, so that differences which mean nothing look small.
    pub least_span: f64,
}

/// In the order of the plots and the table's columns, with whether each has a plot from the start.
pub const SHOWN: [(Figure, bool); 9] = [
    (Figure::CtfFit, true),
    (Figure::Defocus, true),
    (Figure::Astigmatism, true),
    (Figure::Drift, true),
    (Figure::Ice, true),
    (Figure::Particles, true),
    (Figure::PhaseShift, true),
    (Figure::Bending, false),
    (Figure::CtfScore, false),
];

pub fn look(figure: Figure) -> Look {
    let plain = |title, unit, decimals, least_span, meaning| {
        let bounds = &[Bound::Upper];
        Look { title, meaning, unit, scale: 1.0, decimals, bounds, least_span }
    };
    let both = &[Bound::Lower, Bound::Upper];
    match figure {
        Figure::CtfFit => plain("CTF fit", " Å", 1, 2.0, "How far out the Thon rings follow the fit. Lower is better."),
        Figure::Defocus => {
            Look { scale: 1e-4, bounds: both, ..plain("Defocus", " µm", 2, 0.5, "The mean of the two axes.") }
        }
        Figure::Astigmatism => plain("Astigmatism", " Å", 0, 300.0, "The difference in defocus between the two axes."),
        Figure::Drift => plain("Drift", " Å", 1, 10.0, "The length of the whole frame's path."),
        Figure::Bending => plain("Bending", " Å", 1, 2.0, "The local motion, as a root mean square."),
        Figure::Ice => plain("Ice", "", 2, 0.3, "The strength of the ring of crystalline ice. 1 is none."),
        Figure::PhaseShift => Look { bounds: both, ..plain("Phase shift", "°", 0, 20.0, "Of the phase plate.") },
        Figure::Particles => Look { bounds: both, ..plain("Particles", "", 0, 20.0, "How many were extracted.") },
        Figure::CtfScore => {
            Look { bounds: &[Bound::Lower], ..plain("CTF score", "", 2, 0.2, "How well the fit follows the rings.") }
        }
    }
}

impl Look {
    pub fn show(&self, value: f64) -> String {
        format!("{:.*}{}", self.decimals, value * self.scale, self.unit)
    }

    pub fn show_or_dash(&self, value: Option<f64>) -> String {
        value.map_or("–".to_owned(), |value| self.show(value))
    }

    /// From our unit to the session's, with only the digits that we show.
    pub fn stored(&self, shown: f64) -> f64 {
        let steps = 10_f64.powi(self.decimals as i32);
        (shown * steps).round() * self.scale.recip().round() / steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dragged_limit_is_stored_as_it_reads() {
        assert_eq!(look(Figure::Defocus).stored(2.3049), 23_000.0);
        assert_eq!(look(Figure::CtfFit).stored(6.0999), 6.1);
        assert!(Figure::ALL.iter().all(|figure| SHOWN.iter().any(|(shown, _)| shown == figure)));
    }
}
