//! `nilas select`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nilas_session::{Ledger, Record, Results, ResultsFolder, Rule, Selection};

use crate::output::print;

/// Set the limits of a results folder, or reject and keep single micrographs; the lists follow
///
/// With no flags it shows what is set. A NAME is a micrograph's name or its input, as `nilas status --json` gives them.
#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace the rules, as for `nilas run`; "all" drops them
    #[arg(long, value_name = "RULE", num_args = 1..)]
    accept: Option<Vec<Rule>>,
    /// Reject these, whatever the rules say
    #[arg(long, value_name = "NAME", num_args = 1..)]
    reject: Vec<String>,
    /// Keep these, whatever the rules say
    #[arg(long, value_name = "NAME", num_args = 1..)]
    keep: Vec<String>,
    /// Leave these to the rules again
    #[arg(long, value_name = "NAME", num_args = 1..)]
    forget: Vec<String>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let folder = ResultsFolder::open(&self.folder)?;
        let ledger = Ledger::read(&folder)?;
        let mut selection = ledger.selection.clone();
        selection.accept = self.accept.unwrap_or(selection.accept);
        let known = by_name_and_input(&ledger);
        let find = |name: &String| {
            let unknown =
                || format!("{name}: no micrograph that is done has this name; `nilas status --json` lists them");
            known.get(Path::new(name.strip_prefix("./").unwrap_or(name))).copied().with_context(unknown)
        };
        for name in self.forget.iter().chain(&self.keep).chain(&self.reject) {
            selection.forget(&find(name)?.0.name);
        }
        for name in &self.reject {
            selection.reject.insert(find(name)?.0.name.clone());
        }
        for name in &self.keep {
            let (record, results) = find(name)?;
            ensure!(!selection.reject.contains(&record.name), "{name}: give it to --keep or to --reject, not both");
            ensure!(Selection::can_accept(results), "{name}: it has no signal or no CTF fit, and cannot be kept");
            selection.keep.insert(record.name.clone());
        }
        if selection != ledger.selection {
            selection.store(&folder)?;
        }
        print(&describe(&ledger, &selection))
    }
}

/// Where one input's path is another's name, as with `a.mrc` and `a.mrc.tif`, the name wins.
fn by_name_and_input(ledger: &Ledger) -> HashMap<&Path, (&Record, &Results)> {
    let by_input = ledger.done().map(|done| (done.0.input.as_path(), done));
    by_input.chain(ledger.done().map(|done| (Path::new(&done.0.name), done))).collect()
}

fn describe(ledger: &Ledger, selection: &Selection) -> String {
    let rules: Vec<_> = selection.accept.iter().map(Rule::to_string).collect();
    let accepted = ledger.done().filter(|(record, results)| selection.accepts(&record.name, results)).count();
    format!(
        "Rules: {}. By hand: {} rejected, {} kept.\n{accepted} of {} accepted.",
        if rules.is_empty() { "none".to_owned() } else { rules.join(", ") },
        selection.reject.len(),
        selection.keep.len(),
        ledger.done().count()
    )
}
