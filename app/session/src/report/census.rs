//! Every input with its verdict, and the statistics that the sections share.

use crate::{Figure, Item, ItemStatus, Ledger, Progress, Results, Selection, State};

pub(super) struct Census<'a> {
    /// By name.
    pub inputs: Vec<ItemStatus>,
    /// Those with results, pending or not, in the order in which their files were written.
    pub measured: Vec<Measured<'a>>,
    pub selection: &'a Selection,
}

pub(super) struct Measured<'a> {
    pub name: &'a str,
    pub results: &'a Results,
    pub rejection: Option<String>,
    pub is_pending: bool,
}

impl<'a> Census<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let (items, selection) = (ledger.items(), &ledger.selection);
        let inputs: Vec<_> = items.iter().map(|&item| ItemStatus::new(item, selection)).collect();
        let measure = |(item, status): (&Item<'a>, &ItemStatus)| {
            let State::Done(results) = item.state else { return None };
            let (rejection, is_pending) = (status.reason.clone(), status.state == Progress::Pending);
            Some(Measured { name: item.name, results, rejection, is_pending })
        };
        let mut measured: Vec<_> = items.iter().zip(&inputs).filter_map(measure).collect();
        measured.sort_by_key(|it| it.results.survey.stamp.modified_unix_us);
        Self { inputs, measured, selection }
    }

    pub fn count(&self, state: Progress) -> usize {
        self.inputs.iter().filter(|input| input.state == state).count()
    }

    pub fn accepted(&self) -> impl Iterator<Item = &Measured<'a>> + Clone {
        self.measured.iter().filter(|it| it.is_accepted())
    }

    /// The accepted ones, and the pending ones that nothing has rejected so far.
    pub fn passing(&self) -> impl Iterator<Item = &Measured<'a>> + Clone {
        self.measured.iter().filter(|it| it.rejection.is_none())
    }

    pub fn results(&self) -> impl Iterator<Item = &'a Results> + Clone {
        self.measured.iter().map(|it| it.results)
    }

    /// In the accepted micrographs. `None` if none has been picked.
    pub fn particles(&self) -> Option<usize> {
        self.accepted().filter_map(|it| it.figure(Figure::Particles)).reduce(|a, b| a + b).map(|sum| sum as usize)
    }

    /// The plural for what came in.
    pub fn noun(&self) -> &'static str {
        match self.results().filter(|results| results.survey.is_movie()).count() {
            movies if movies == self.measured.len() => "movie",
            0 => "micrograph",
            _ => "input",
        }
    }
}

impl Measured<'_> {
    pub fn is_accepted(&self) -> bool {
        self.rejection.is_none() && !self.is_pending
    }

    pub fn figure(&self, figure: Figure) -> Option<f64> {
        figure.of(self.results).filter(|value| value.is_finite())
    }
}

/// At least one value, in rising order.
pub(super) struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn of<'a>(among: impl IntoIterator<Item = &'a Measured<'a>>, figure: Figure) -> Option<Self> {
        Self::new(among.into_iter().filter_map(|it| it.figure(figure)))
    }

    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.0.len() - 1) as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|rank| self.0[rank as usize]);
        below + place.fract() * (above - below)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

/// "0.83", or "0.83 to 1.1" where the values differ within these decimals.
pub(super) fn span(values: impl IntoIterator<Item = f64>, decimals: i32) -> Option<String> {
    let (sorted, steps) = (Sorted::new(values)?, 10_f64.powi(decimals));
    let [least, most] = [0.0, 1.0].map(|share| (sorted.quantile(share) * steps).round() / steps);
    Some(if least == most { least.to_string() } else { format!("{least} to {most}") })
}

/// Only none is 0%, and only all is 100%.
pub(super) fn percent(part: usize, whole: usize) -> String {
    match (100.0 * part as f64 / whole.max(1) as f64).round() {
        0.0 if part > 0 => "<1%".to_owned(),
        100.0 if part < whole => ">99%".to_owned(),
        rounded => format!("{rounded}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_hide_neither_a_spread_nor_a_rare_case() {
        assert_eq!([[0.83, 0.830_001], [1.1, 0.83]].map(|it| span(it, 3).unwrap()), ["0.83", "0.83 to 1.1"]);
        assert_eq!([0, 1, 500, 999, 1000].map(|part| percent(part, 1000)), ["0%", "<1%", "50%", ">99%", "100%"]);
        assert_eq!(Sorted::new([4.0, 1.0, 2.0, 9.0]).unwrap().median(), 3.0);
    }
}
