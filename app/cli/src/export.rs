//! `nilas export`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::ValueEnum;
use nilas_session::{Export, Ledger, ResultsFolder};

use crate::output::{complain, print};

/// Write the accepted set for RELION and for cryoSPARC, and a CSV of all figures, into DIR/exports
///
/// Each export gets a new number, and replaces nothing. The README.txt in it says which job takes which file.
#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write only these [default: all]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', ignore_case = true)]
    only: Vec<Export>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let folder = ResultsFolder::open(&self.folder)?;
        let (ledger, mut warned) = (Ledger::read(&folder)?, HashSet::new());
        for export in Export::value_variants().iter().filter(|it| self.only.is_empty() || self.only.contains(it)) {
            let exported = export.write(&folder, &ledger)?;
            print(&format!("Wrote {}", exported.path.display()))?;
            for text in exported.warnings.into_iter().filter(|text| warned.insert(text.clone())) {
                complain(&format!("warning: {text}"));
            }
        }
        Ok(())
    }
}
